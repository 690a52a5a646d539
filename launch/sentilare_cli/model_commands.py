"""The commands that take a finished model."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tyro

from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.readers.options import ReadOptions
from sentilare.records import Example, Prediction, Rejected
from sentilare.tasks import POLARITY_TASKS
from sentilare_cli.results import Reporting, Switch, warn_of_unreadable

logger = logging.getLogger(__name__)

_MOST_WORDS_TO_EXPLAIN = 120


@dataclass(frozen=True, kw_only=True)
class ModelAndFile(ReadOptions):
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
        from sentilare_eval.evaluation import evaluate

        self.report(evaluate(self.model, self.file, self, int8=self.int8))


@dataclass(frozen=True, kw_only=True)
class Predict(ModelAndFile):
    """Print a JSON line for each input, in order."""

    def run(self) -> None:
        from sentilare.predictor import EXAMPLES_AT_ONCE, Predictor
        from sentilare.readers.examples import stream_examples

        model, unreadable, bare = Predictor(self.model, int8=self.int8), 0, 0
        for rows in chunks(stream_examples(self.file, model.task, self), EXAMPLES_AT_ONCE):
            examples = (row for row in rows if isinstance(row, Example))
            answers = iter(model.answers([e for e in examples if not _is_bare(e, model.task)]))
            for row in rows:
                if isinstance(row, Rejected):
                    line = _line(row, row, model.task)
                elif _is_bare(row, model.task):
                    line, bare = {"id": row.id, "label": None}, bare + 1
                else:
                    line = _line(row, next(answers), model.task)
                unreadable += "error" in line
                print(json.dumps(line))
        if bare:
            logger.warning("%d rows name no aspect to judge. `analyze` finds them itself.", bare)
        warn_of_unreadable(unreadable)


def _is_bare(example: Example, task: str) -> bool:
    return task in POLARITY_TASKS and not (example.span or example.category)


def _line(row: Example | Rejected, answer: object, task: str) -> dict[str, Any]:
    if isinstance(row, Rejected) or not isinstance(answer, Prediction):
        return {"id": row.id, "error": str(answer)}
    line: dict[str, Any] = {"id": row.id}
    if task == "aspect-extraction":
        return {**line, "aspects": [asdict(aspect) for aspect in answer.aspects]}
    if row.span:
        line |= {"term": row.text[row.span.start : row.span.end], **asdict(row.span)}
    label = sorted(answer.label) if isinstance(answer.label, frozenset) else answer.label
    line |= {"category": row.category, "target": row.target, "label": label}
    line |= {"confidence": answer.confidence, "probabilities": answer.probabilities or None}
    return {name: value for name, value in line.items() if value is not None or name == "id"}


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
        from sentilare.knowledge.annotator import Annotator
        from sentilare.predictor import Predictor
        from sentilare_eval.prefix_plot import draw_prefixes, picture_format

        picture_format(self.out)  # Before the models are loaded.
        if len(set(self.model)) not in (1, 2):
            raise SentilareError("--model takes one model or two.")
        count = len(Annotator().tag([self.text]).pos)
        if not 0 < count <= _MOST_WORDS_TO_EXPLAIN:
            raise SentilareError(
                f"The text needs 1 to {_MOST_WORDS_TO_EXPLAIN} words, not {count}."
            )
        models = {str(folder): Predictor(folder) for folder in self.model}
        if others := [name for name, model in models.items() if model.task != "sentiment"]:
            raise SentilareError(f"{others[0]} is not a sentiment model.")
        knowing = (model.annotator for model in models.values() if model.spec.polarity)
        words = next(next(knowing, Annotator()).annotate([self.text]).annotations()).words
        prefixes = [self.text[: word.end] for word in words]
        probabilities = {
            name: [prediction.probabilities for prediction in model.predict(prefixes)]
            for name, model in models.items()
        }
        draw_prefixes(words, probabilities, self.out)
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
        from sentilare.models.export import export_model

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
        from sentilare.models.original import import_original

        import_original(self.folder, self.out)
        print(self.out)
