"""Reads a model folder's header. That needs no torch, so commands can do it first."""

from dataclasses import dataclass
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.inference.spec import HEADER, ModelSpec
from sentilare.stored.formats import Format
from sentilare.stored.migrations import models
from sentilare.tasks import joint_tasks


@dataclass(frozen=True)
class ModelHeader:
    """The content of `sentilare.json`."""

    model: ModelSpec
    files: dict[str, str]
    """The digest of each other file."""


MODEL = Format("sentilare model", 3, ModelHeader, models.lift)


def read_header(folder: Path) -> tuple[ModelSpec, dict[str, str]]:
    """Read what a model is, and the digests of its files."""
    path = folder / HEADER
    if not path.is_file():
        raise SentilareError(
            f"{folder} is not a model folder: it has no {HEADER}. "
            "Give the --out of a training run that has finished."
        )
    header = MODEL.read(path.read_bytes(), path, "Copy the model again.")
    return header.model, header.files


def model_folders(place: Path) -> list[Path]:
    """List a model's folder itself, or those that `finetune --task aspects` put into a folder."""
    members = [place / task for task in joint_tasks() if (place / task).is_dir()]
    return members if members and not (place / HEADER).exists() else [place]
