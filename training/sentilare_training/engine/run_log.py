"""A run's figures: on stderr, as JSON lines, in TensorBoard, and at the end as a picture."""

import json
import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from sentilare_eval.plots.curves import draw_curves

logger = logging.getLogger(__name__)


class RunLog:
    """DeepSpeed's monitor is left off: it would wait for the GPU's loss at every step."""

    def __init__(self, folder: Path | None, resumed_from: int, steps: int) -> None:
        """Ranks after the first have no folder, and keep quiet."""
        self._folder, self._steps = folder, steps
        self.records: list[dict[str, Any]] = []
        if folder is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "metrics.jsonl"
        if resumed_from and self._path.exists():
            with suppress(ValueError):  # A kill can cut the last line.
                for line in self._path.read_text().splitlines():
                    self.records.append(json.loads(line))
        # Steps past the checkpoint are about to be taken again.
        self.records = [record for record in self.records if record["step"] <= resumed_from]
        self._path.write_text("".join(json.dumps(record) + "\n" for record in self.records))
        purge = resumed_from + 1 if resumed_from else 0
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=purge)

    def add(self, step: int, split: str, figures: Mapping[str, float], remark: str = "") -> None:
        if self._folder is None:
            return
        named = {f"{split}/{name}": v if math.isfinite(v) else None for name, v in figures.items()}
        self.records.append({"step": step, **named})
        with self._path.open("a") as file:
            file.write(json.dumps(self.records[-1]) + "\n")
        for name, value in figures.items():
            self._board.add_scalar(f"{split}/{name}", value, step)
        shown = "  ".join(f"{name} {_short(value)}" for name, value in figures.items())
        logger.info("step %d/%d %s: %s%s", step, self._steps, split, shown, remark)

    def figures(self, split: str) -> list[dict[str, float]]:
        """Each record of a split, without the split in its names."""
        prefix = f"{split}/"
        found = (
            {k.removeprefix(prefix): v for k, v in record.items() if k.startswith(prefix)}
            for record in self.records
        )
        return [figures for figures in found if figures]

    def draw(self) -> None:
        if self._folder:
            draw_curves(self.records, self._folder / "curves.png")

    def close(self) -> None:
        if self._folder:
            self._board.close()


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
