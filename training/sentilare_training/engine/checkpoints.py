"""Resume state. A checkpoint is a folder that appears whole, under a name used only once."""

import json
import logging
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from sentilare.errors import SentilareError
from sentilare.files import folder_digests, parse_header, staged, verify_digests
from sentilare_training.engine.deepspeed_engine import EngineState

logger = logging.getLogger(__name__)

FORMAT, VERSION = "sentilare checkpoint", 1
_HEADER = "checkpoint.json"


@dataclass(kw_only=True)
class Best:
    """In fine-tuning, the best evaluation so far."""

    facts: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    step: int
    engine: EngineState
    best: Best


class Checkpoints:
    """Only the first rank uses this, so the other nodes need no shared disk."""

    def __init__(self, folder: Path, keep: int) -> None:
        self.folder, self._keep = folder, keep

    def save(self, checkpoint: Checkpoint) -> None:
        path = self.folder / f"step-{checkpoint.step:09d}"
        try:
            with staged(path) as stage:
                stage.mkdir()
                _write(checkpoint, stage)
        except (OSError, SafetensorError) as error:
            raise SentilareError(
                f"Cannot write {path}: {error}. Put that right and run the command again: "
                "earlier checkpoints are kept."
            ) from error
        for old in self._paths()[: -self._keep]:
            # Renamed first, so that a kill leaves no half of a checkpoint under its name.
            shutil.rmtree(old.rename(old.with_name(f".tmp-{old.name}")))

    def newest(self) -> Checkpoint | None:
        for leftover in self.folder.glob(".tmp-*"):
            shutil.rmtree(leftover)
        damaged: list[Path] = []
        for path in reversed(self._paths()):
            if checkpoint := _read(path):
                for bad in damaged:
                    logger.warning("%s is damaged. Going back to %s.", bad, path.name)
                    shutil.rmtree(bad)
                return checkpoint
            damaged.append(path)
        if damaged:
            raise SentilareError(
                f"Every checkpoint in {self.folder} is damaged. Restore one, or add --restart."
            )
        return None

    def count(self) -> int:
        return len(self._paths())

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob("step-" + "[0-9]" * 9))


def _write(checkpoint: Checkpoint, folder: Path) -> None:
    save_file(checkpoint.engine.weights, folder / "weights.safetensors")
    save_file(checkpoint.engine.moments, folder / "moments.safetensors")
    save_file(checkpoint.best.weights, folder / "best.safetensors")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "step": checkpoint.step,
        "counters": checkpoint.engine.counters,
        "best": checkpoint.best.facts,
        "files": folder_digests(folder),
    }
    (folder / _HEADER).write_text(json.dumps(header))
    for path in folder.iterdir():  # On the disk before an older checkpoint is deleted.
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _read(folder: Path) -> Checkpoint | None:
    """None if it is damaged. One from a newer release is an error, and is never passed over."""
    try:
        content = (folder / _HEADER).read_bytes()
        verify_digests(folder, json.loads(content)["files"], "")
    except (FileNotFoundError, ValueError, KeyError, SentilareError):
        return None
    header = parse_header(content, folder, FORMAT, VERSION)
    weights, moments, best = (
        load_file(folder / f"{name}.safetensors") for name in ("weights", "moments", "best")
    )
    return Checkpoint(
        step=header["step"],
        engine=EngineState(weights=weights, moments=moments, counters=header["counters"]),
        best=Best(facts=header["best"], weights=best),
    )
