"""The commands that take a finished model."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from sentilare.readers.options import LabelOptions
from sentilare_cli.results import Reporting, Switch


@dataclass(frozen=True, kw_only=True)
class ModelAndFile(LabelOptions):
    model: tyro.conf.Positional[Path]
    """The --out of finetune."""
    file: tyro.conf.Positional[str]
    """A file in any form that finetune reads. `-` is standard input."""
    int8: Switch = False
    """Run the model in 8 bits on the CPU, which is faster and nearly as accurate."""


@dataclass(frozen=True, kw_only=True)
class Evaluate(Reporting, ModelAndFile):
    """Score a model, or a folder of aspect models, on labelled data."""

    def run(self) -> None:
        from sentilare_eval.gold import read_gold

        gold = read_gold(self.model, self.file, self)  # Before torch, which is slow to import.
        from sentilare_eval.evaluation import evaluate

        self.report(evaluate(self.model, self.file, self, int8=self.int8, gold=gold))


@dataclass(frozen=True, kw_only=True)
class Predict(ModelAndFile):
    """Print a JSON line for each input, in order."""

    def run(self) -> None:
        from sentilare.readers.examples import stream_examples
        from sentilare.readers.rows import read_ahead
        from sentilare.stored.header import read_header

        task = read_header(self.model)[0].task  # If it has none, Predictor names the cure.
        rows = read_ahead(stream_examples(self.file, task, self)) if task else ()
        from sentilare.inference.predictor import Predictor
        from sentilare_cli.prediction_lines import print_predictions

        print_predictions(Predictor(self.model, int8=self.int8), rows)


@dataclass(frozen=True, kw_only=True)
class Explain:
    """Draw how a sentiment model's answer changes word by word."""

    text: tyro.conf.Positional[str]
    """The text, in quotes."""
    model: tuple[Path, ...]
    """One sentiment model, or two to set side by side."""
    out: Path = Path("explanation.png")
    """A .png, .svg or .pdf file."""

    def run(self) -> None:
        from sentilare_eval.plots.prefixes import explain_prefixes

        explain_prefixes(self.text, self.model, self.out)
        print(self.out)


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model as a stock transformers model, and as ONNX."""

    model: tyro.conf.Positional[Path]
    """The --out of pretrain or finetune."""
    out: Path
    """A new folder."""
    onnx: Switch = False
    """Also write model.onnx."""

    def run(self) -> None:
        from sentilare.stored.export import export_model

        export_model(self.model, self.out, onnx=self.onnx)
        print(self.out)


@dataclass(frozen=True, kw_only=True)
class ImportOriginal:
    """Turn the checkpoint that SentiLARE's authors released into a model folder."""

    folder: tyro.conf.Positional[Path]
    """It holds pytorch_model.bin, config.json, vocab.json and merges.txt."""
    out: Path = Path("runs/original")
    """A new folder, to pass to `finetune --base`."""

    def run(self) -> None:
        from sentilare.stored.original import import_original

        import_original(self.folder, self.out)
        print(self.out)
