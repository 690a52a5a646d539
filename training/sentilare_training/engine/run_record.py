"""Reads `checkpoints/run.json`, which says what a run began with, without importing torch."""

from dataclasses import dataclass
from typing import Any

from sentilare.inference.spec import CHECKPOINTS
from sentilare.stored.formats import Format
from sentilare.stored.migrations import runs
from sentilare_training.config import TrainingConfig

RECORD = f"{CHECKPOINTS}/run.json"


@dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`."""

    identity: dict[str, Any]
    """Everything that decides the run's result, by the names that users know."""


RUN = Format("sentilare run", 2, RunRecord, runs.lift)


def begun_identity(config: TrainingConfig) -> dict[str, Any] | None:
    """Give the identity of the run that this config continues, or None if it begins a new one.

    Only the first rank is sure to see the folder, so call it through `Ranks.on_first`.
    """
    record = config.out / RECORD
    if config.restart or not record.is_file() or not any(record.parent.glob("step-*")):
        return None
    return RUN.read(record.read_bytes(), record, "Add --restart to begin again.").identity
