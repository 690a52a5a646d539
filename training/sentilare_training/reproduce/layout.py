"""Defines the parts of a table: rows of models, columns of benchmarks, and the paper's figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Start:
    """The model that a row fine-tunes, and what must be true of it."""

    name: str
    """Its name for --base."""
    backbone: str | None
    """The hub name of the plain model that the paper began with. None leaves it to the user."""
    recipe: tuple[str, ...] = ()
    """The commands that make it. Empty where the backbone itself is fine-tuned."""
    variant: str | None = None
    """How it was pretrained. None if it was not."""
    task: str | None = None
    """The task that it was already fine-tuned for."""
    knowledge: str | None = None
    """Where its polarities came from, as named in sentilare_rows.py. None allows any."""
    any_model: bool = False
    """Whether the row is about the head, and so takes any encoder."""


@dataclass(frozen=True)
class TableRow:
    name: str
    title: str
    start: Start | None = None
    """None for other people's systems, whose figures are only quoted."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of FinetuneConfig."""
    needs_glove: bool = False
    on_request: bool = False
    """Not in the paper, so run only when --rows names it."""
    note: str | None = None
    """Printed under a table that shows this row."""


@dataclass(frozen=True)
class Measure:
    key: str
    """Its name in the scores."""
    title: str
    in_paper: bool = True


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    dataset: str
    task: str
    measures: tuple[Measure, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Fields of FinetuneConfig."""
    most_seeds: int | None = None
    """For a column whose runs are long."""


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    columns: tuple[Column, ...]
    lines: tuple[tuple[TableRow, str], ...]
    """Each row with its figures as the paper prints them. A dash is a figure that it lacks."""
    baselines: Mapping[str, str]
    """By row name, the row that it is tested against."""
    notes: tuple[str, ...] = ()
    questions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By question, the two rows that answer it with the gain of the first over the second."""
    pools: Mapping[str, tuple[Column, ...]] = field(default_factory=dict)
    """By title, the columns over all of whose measures such a gain is averaged."""

    @property
    def rows(self) -> tuple[TableRow, ...]:
        return tuple(row for row, _ in self.lines)

    def figures(self) -> dict[tuple[str, str, str], str]:
        """Map the row's name, the column's name and the measure's key to the paper's figure."""
        places = [(c.name, m.key) for c in self.columns for m in c.measures if m.in_paper]
        return {
            (row.name, *place): figure
            for row, line in self.lines
            for place, figure in zip(places, line.split(), strict=True)
            if figure != "-"
        }
