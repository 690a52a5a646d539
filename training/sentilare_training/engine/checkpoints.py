"""Saves and loads what a run resumes from. A checkpoint is a folder that appears whole."""

import json
import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from sentilare.errors import SentilareError
from sentilare.files import folder_digests, verify_digests
from sentilare.stored.formats import Format
from sentilare.stored.output import OwnedFolder, claim
from sentilare_training.engine.deepspeed_engine import EngineState

logger = logging.getLogger(__name__)

FORMAT, VERSION = "sentilare checkpoint", 1
_HEADER = "checkpoint.json"
_TENSORS = ("weights.safetensors", "moments.safetensors", "best.safetensors")
_STEP = re.compile(r"step-\d{9}")


@dataclass(kw_only=True)
class Best:
    """The best evaluation of a fine-tuning run so far, with its weights."""

    facts: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    step: int
    engine: EngineState
    best: Best


class Checkpoints:
    """A run's checkpoints. Only the first rank uses them, so other nodes need no shared disk."""

    def __init__(self, folder: Path, keep: int) -> None:
        self.folder, self._keep = folder, keep

    def save(self, checkpoint: Checkpoint) -> None:
        path = self.folder / f"step-{checkpoint.step:09d}"
        try:
            with claim(self.folder.parent) as out, out.whole_folder(self._name(path)) as stage:
                _write(checkpoint, stage)
        except (OSError, SafetensorError) as error:
            raise SentilareError(
                f"Cannot write {path}: {error}. Put that right and run the command again: "
                "earlier checkpoints are kept."
            ) from error
        self._remove(self._paths()[: -self._keep])

    def newest(self) -> Checkpoint | None:
        """Load the newest checkpoint that is whole, and delete damaged ones after it."""
        damaged: list[Path] = []
        for path in reversed(self._paths()):
            if checkpoint := _read(path):
                for bad in damaged:
                    logger.warning("%s is damaged. Going back to %s.", bad, path.name)
                self._remove(damaged)
                return checkpoint
            damaged.append(path)
        if damaged:
            raise SentilareError(
                f"Every checkpoint in {self.folder} is damaged. Restore one, or add --restart."
            )
        return None

    def count(self) -> int:
        return len(self._paths())

    def clear(self) -> None:
        self._remove(self._paths())

    def names_to_keep_free(self) -> list[str]:
        """List the files that a save would write in the step folders that are already there."""
        steps = (path for path in self.folder.glob("*") if _STEP.fullmatch(path.name))
        return [f"{self._name(step)}/{name}" for step in steps for name in (_HEADER, *_TENSORS)]

    def _name(self, step: Path) -> str:
        return f"{self.folder.name}/{step.name}"

    def _paths(self) -> list[Path]:
        out = self.folder.parent
        files = (out / name for name in OwnedFolder(out).listed(self.folder.name))
        steps = {file.parent for file in files if file.exists()}
        return sorted(step for step in steps if _STEP.fullmatch(step.name))

    def _remove(self, steps: list[Path]) -> None:
        with claim(self.folder.parent) as out:
            for step in steps:
                out.remove(self._name(step))


def _write(checkpoint: Checkpoint, folder: Path) -> None:
    tensors = (checkpoint.engine.weights, checkpoint.engine.moments, checkpoint.best.weights)
    for name, content in zip(_TENSORS, tensors, strict=True):
        save_file(content, folder / name)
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
    """Load a checkpoint, or return None if it is damaged. A newer release's is an error."""
    try:
        content = (folder / _HEADER).read_bytes()
        verify_digests(folder, json.loads(content)["files"], "")
    except (FileNotFoundError, ValueError, KeyError, SentilareError):
        return None
    header = Format(FORMAT, VERSION, dict).read(content, folder)
    weights, moments, best = (load_file(folder / name) for name in _TENSORS)
    return Checkpoint(
        step=header["step"],
        engine=EngineState(weights=weights, moments=moments, counters=header["counters"]),
        best=Best(facts=header["best"], weights=best),
    )
