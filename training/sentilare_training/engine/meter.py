"""Adds up losses on the device, and reads them only when a line of the log is due."""

import time
from collections import defaultdict
from datetime import timedelta

import torch
from torch import Tensor

from sentilare.models.batch import Batch, Output
from sentilare_training.engine.ranks import Ranks


class Meter:
    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self.bad_steps = 0
        """How many of the latest steps that were read had a loss that is not finite."""
        self.restart()

    def restart(self) -> None:
        self._steps: dict[int, Tensor | int] = defaultdict(int)
        self._names: list[str] = []
        self._tokens = 0
        self._started = time.perf_counter()

    def add(self, step: int, batch: Batch, output: Output) -> None:
        self._names = ["loss", *output.parts]
        self._steps[step] += torch.stack([output.loss.detach(), *output.parts.values()])
        self._tokens += len(batch.tokens.ids)

    def read(self) -> dict[str, float]:
        """Average the finite steps' figures since the last restart. Every rank must call this."""
        steps = self._ranks.sum(torch.stack([torch.as_tensor(s) for s in self._steps.values()]))
        finite = steps[:, 0].isfinite()
        for good in finite.tolist():
            self.bad_steps = 0 if good else self.bad_steps + 1
        tokens = float(self._ranks.sum(torch.tensor([self._tokens])))
        means = dict(zip(self._names, steps[finite].mean(0).tolist(), strict=True))
        return {**means, "tokens_per_second": tokens / (time.perf_counter() - self._started)}

    def time_for(self, steps: int) -> timedelta:
        pace = (time.perf_counter() - self._started) / len(self._steps)
        return timedelta(seconds=round(pace * steps))
