"""What a model folder says of itself. It needs no torch, so commands can read it first."""

from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.files import parse_header
from sentilare.inference.spec import HEADER, ModelSpec
from sentilare.tasks import ANALYSIS_TASKS

FORMAT, VERSION = "sentilare model", 2


def read_header(folder: Path) -> tuple[ModelSpec, dict[str, str]]:
    """What the model is, and the digests of its files."""
    path = folder / HEADER
    if not path.is_file():
        raise SentilareError(
            f"{folder} is not a model folder: it has no {HEADER}. "
            "Give the --out of a training run that has finished."
        )
    header = parse_header(path.read_bytes(), path, FORMAT, VERSION)
    try:
        return ModelSpec.from_json(header["model"]), dict(header["files"])
    except (KeyError, TypeError, ValueError) as error:
        raise SentilareError(f"{path} is damaged. Copy the model again.") from error


def model_folders(place: Path) -> list[Path]:
    """A model's folder itself, or those that `finetune --task aspects` put into a folder."""
    members = [place / task for task in ANALYSIS_TASKS if (place / task).is_dir()]
    return members if members and not (place / HEADER).exists() else [place]
