"""The commands that run, export or import a finished model. Each imports its work when it runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sentilare.flags import Switch
from sentilare.readers.options import LabelOptions
from sentilare.records import Result


@dataclass(frozen=True, kw_only=True)
class Written(Result):
    """The result of a command that only writes a file or a folder."""

    out: str


@dataclass(frozen=True, kw_only=True)
class PredictConfig:
    reading: LabelOptions
    model: Path
    """The --out of finetune."""
    file: str
    """A file in any form that finetune reads. `-` is standard input."""
    int8: Switch = False
    """Run the model in 8 bits on the CPU, which is faster and nearly as accurate."""


def predict(config: PredictConfig) -> Iterator[dict[str, Any]]:
    """Stream a model's answer for each input of a file, in order."""
    from sentilare.inference.lines import predict_file

    return predict_file(config.model, config.file, config.reading, config.int8)


@dataclass(frozen=True, kw_only=True)
class ExportConfig:
    model: Path
    """The --out of pretrain or finetune."""
    out: Path
    """A new folder."""
    onnx: Switch = False
    """Also write model.onnx."""


def export(config: ExportConfig) -> Written:
    """Write a model as a stock transformers model, and on request as ONNX."""
    from sentilare.stored.export import export_model

    export_model(config.model, config.out, onnx=config.onnx)
    return Written(out=str(config.out))


@dataclass(frozen=True, kw_only=True)
class ImportOriginalConfig:
    folder: Path
    """It holds pytorch_model.bin, config.json, vocab.json and merges.txt."""
    out: Path = Path("runs/original")
    """A new folder, to pass to `finetune --base`."""


def import_original(config: ImportOriginalConfig) -> Written:
    """Turn the checkpoint that SentiLARE's authors released into a model folder."""
    from sentilare.stored import original

    original.import_original(config.folder, config.out)
    return Written(out=str(config.out))
