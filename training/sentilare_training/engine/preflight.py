"""Checks, before a run's first step, what it will need only later."""

import os
import shutil
from math import ceil

from torch import nn

from sentilare.errors import SentilareError
from sentilare_training.config import TrainingConfig
from sentilare_training.engine.checkpoints import Checkpoints

_LOG_BYTES = 1 << 20


def check_disk(
    config: TrainingConfig,
    model: nn.Module,
    checkpoints: Checkpoints,
    *,
    steps_left: int,
    keeps_best: bool,
    model_extras: int,
) -> None:
    """Refuse a run that would fill its disk. `model_extras` counts bytes beside the weights."""
    weights = 4 * sum(parameter.numel() for parameter in model.parameters())
    moments = 8 * sum(p.numel() for p in model.parameters() if p.requires_grad)
    checkpoint, finished = weights * (1 + keeps_best) + moments, weights + model_extras
    present = checkpoints.count()
    total = present + ceil(steps_left / config.save_every)
    # An old checkpoint goes only once the new one is whole.
    while_saving = (min(total, config.keep + 1) - present) * checkpoint
    at_the_end = (min(total, config.keep) - present) * checkpoint + finished
    needed = max(while_saving, at_the_end) + _LOG_BYTES
    if needed > (free := shutil.disk_usage(checkpoints.folder).free):
        raise SentilareError(
            f"The disk of {config.out} has {_size(free)} of free space, and this run needs "
            f"{_size(needed)}: {_size(checkpoint)} a checkpoint, and {_size(finished)} for the "
            "model.\nFree some, lower --keep, or choose another --out."
        )


def check_compiler(config: TrainingConfig) -> None:
    names = (os.environ.get("CXX") or "g++", "clang++")
    if config.compile and not any(map(shutil.which, names)):
        raise SentilareError("--compile needs a C++ compiler. Install g++, or leave the flag out.")


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
