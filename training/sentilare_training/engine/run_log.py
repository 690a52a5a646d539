"""Logs a run's figures: on stderr, as JSON lines, in TensorBoard, and at the end as a picture."""

import json
import logging
import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog  # type: ignore[import-untyped]
from tensorboard.compat.proto.summary_pb2 import Summary  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]

from sentilare.stored.output import claim
from sentilare_eval.plots.curves import draw_curves

logger = logging.getLogger(__name__)


class RunLog:
    """Records figures in place of DeepSpeed's monitor, which waits for the GPU at every step."""

    def __init__(self, folder: Path | None, resumed_from: int, steps: int) -> None:
        """Open the logs in `folder`. Ranks after the first have none, and keep quiet."""
        self._folder, self._steps = folder, steps
        self.records: list[dict[str, Any]] = []
        if folder is None:
            return
        self._open = ExitStack()
        self._out = self._open.enter_context(claim(folder.parent))
        self._path = folder / "metrics.jsonl"
        if resumed_from and self._path.exists():
            with suppress(ValueError):  # A kill can cut the last line.
                for line in self._path.read_text().splitlines():
                    self.records.append(json.loads(line))
        # Steps past the checkpoint are about to be taken again.
        self.records = [record for record in self.records if record["step"] <= resumed_from]
        self._out.in_place(f"{folder.name}/{self._path.name}")
        self._path.write_text("".join(json.dumps(record) + "\n" for record in self.records))
        board = f"{folder.name}/tensorboard"
        if not resumed_from:
            self._out.remove(board)
        # Torch's writer would choose the file's name itself, too late for it to be listed first.
        events = self._out.in_place(f"{board}/events.out.tfevents.{time.time():.6f}")
        self._board = RecordWriter(self._open.enter_context(events.open("wb", buffering=0)))
        self._add_event(file_version="brain.Event:2")
        # This makes TensorBoard drop the steps that are taken again.
        first = resumed_from + 1 if resumed_from else 0
        self._add_event(step=first, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, split: str, figures: Mapping[str, float], remark: str = "") -> None:
        if self._folder is None:
            return
        named = {f"{split}/{name}": v if math.isfinite(v) else None for name, v in figures.items()}
        self.records.append({"step": step, **named})
        with self._path.open("a") as file:
            file.write(json.dumps(self.records[-1]) + "\n")
        values = [Summary.Value(tag=f"{split}/{k}", simple_value=v) for k, v in figures.items()]
        self._add_event(step=step, summary=Summary(value=values))
        shown = "  ".join(f"{name} {_short(value)}" for name, value in figures.items())
        logger.info("step %d/%d %s: %s%s", step, self._steps, split, shown, remark)

    def figures(self, split: str) -> list[dict[str, float]]:
        """Return each record of a split, without the split in its names."""
        prefix = f"{split}/"
        found = (
            {k.removeprefix(prefix): v for k, v in record.items() if k.startswith(prefix)}
            for record in self.records
        )
        return [figures for figures in found if figures]

    def draw(self) -> None:
        if self._folder:
            with self._out.staging() as stage:
                draw_curves(self.records, stage / self._folder.name / "curves.png")

    def close(self) -> None:
        if self._folder:
            self._open.close()

    def _add_event(self, **fields: object) -> None:
        self._board.write(Event(wall_time=time.time(), **fields).SerializeToString())


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
