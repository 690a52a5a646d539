"""A command's result on stdout, for people or as one JSON object."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import tyro

logger = logging.getLogger(__name__)

Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]

# Too long for a glance. `--json` has them.
_DETAILS = {"settings", "data_digest"}
_TABLES = {"per_class", "held_out_stars", "commonest_terms"}


@dataclass(frozen=True, kw_only=True)
class Reporting:
    json: Switch = False
    """Print the result as one JSON object."""

    def report(self, result: Mapping[str, Any]) -> None:
        if is_first_rank():
            print(json.dumps(result) if self.json else "\n".join(_lines(result, "")), flush=True)


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def warn_of_unreadable(rows: int) -> None:
    if rows:
        logger.warning("%d rows could not be read. Their results name the cause.", rows)


def _lines(result: Mapping[str, Any], indent: str) -> Iterator[str]:
    shown = {k: v for k, v in result.items() if k not in _DETAILS and v is not None and v != {}}
    width = max((len(name) for name in shown), default=0)
    for name, value in shown.items():
        if name == "confusion":
            yield f"{indent}confusion (a row for each true label)"
            rows = [
                [label, *row] for label, row in zip(value["labels"], value["matrix"], strict=True)
            ]
            yield from _table([["", *value["labels"]], *rows], indent + "  ")
        elif name in _TABLES:
            yield f"{indent}{name}"
            rows = [[label, *figures.values()] for label, figures in value.items()]
            yield from _table([["", *next(iter(value.values()))], *rows], indent + "  ")
        elif isinstance(value, Mapping):
            yield f"{indent}{name}"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{name:<{width}}  {_text(value)}"


def _table(rows: list[list[Any]], indent: str) -> Iterator[str]:
    cells = [list(map(_text, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield indent + "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if type(value) is int else "-" if value is None else str(value)
