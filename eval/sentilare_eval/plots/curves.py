"""Draws a training run's curves in one picture."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sentilare.files import staged

Points = list[tuple[float, float]]

_COLUMNS = 3
_PANEL_WIDTH, _PANEL_HEIGHT = 3.8, 2.6
_TRAIN_COLOR = "#1f6fb2"
_OTHER_COLORS = ("#d2600f", "#00866b", "#a5508b", "#555555")
_MOST_MARKERS = 40


def draw_curves(records: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Write a PNG from records such as {"step": 10, "train/loss": 3.1}."""
    with staged(path) as temporary:
        curves_figure(records).savefig(temporary, format="png", dpi=110)


def curves_figure(records: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw a panel for each name after the slash, with a line for each split."""
    panels = _panels(records)
    columns = min(len(panels), _COLUMNS) or 1
    rows = math.ceil(len(panels) / columns) or 1
    figure = Figure(figsize=(columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT))
    if not panels:
        figure.text(0.5, 0.5, "Nothing was logged.", ha="center")
    others = sorted({split for lines in panels.values() for split in lines} - {"train"})
    colors = dict(zip(others, cycle(_OTHER_COLORS)), train=_TRAIN_COLOR)
    # Fixed margins: a layout engine would draw everything twice.
    grid = figure.add_gridspec(rows, columns, wspace=0.28, hspace=0.52)
    grid.update(left=0.18 / columns, right=0.98, bottom=0.19 / rows, top=1 - 0.16 / rows)
    for number, (name, lines) in enumerate(panels.items()):
        _draw_panel(figure.add_subplot(grid[number]), name, lines, colors)
    return figure


def _panels(records: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Points]]:
    panels: dict[str, dict[str, Points]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for key, value in record.items():
            split, _, name = key.partition("/")
            if name and isinstance(value, int | float):
                # NaN and infinity stay: they leave a gap in the line where the run diverged.
                panels[name][split].append((record["step"], value))
    return panels


def _draw_panel(axes: Axes, name: str, lines: dict[str, Points], colors: dict[str, str]) -> None:
    for split, points in lines.items():
        # Where a resumed run logged a step again, the later value counts.
        steps, values = zip(*sorted(dict(points).items()), strict=True)
        axes.plot(
            steps,
            values,
            label=split.replace("_", " "),
            color=colors[split],
            linestyle="-" if split == "train" else "--",
            linewidth=1.3,
            marker="o" if len(steps) <= _MOST_MARKERS else "",
            markersize=3,
        )
    axes.set_title(name.replace("_", " "), fontsize=10, fontweight="bold", y=1.05)
    axes.set_xlabel("step", fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.ticklabel_format(axis="y", scilimits=(-3, 5), useOffset=False)
    axes.yaxis.get_offset_text().set_fontsize(8)
    axes.tick_params(labelsize=8)
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, frameon=False)
