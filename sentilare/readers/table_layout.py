"""How a CSV or TSV file is laid out: its separator, its header, and what stands above that."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from sentilare.readers.fields import ID, LABEL, RATING, TEXT, plain, to_number, vocabulary

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_ROWS_TO_SEARCH = 30
_TEXT_NAMES, _OTHER_NAMES = vocabulary(TEXT), vocabulary(RATING, ID, LABEL)
_STS_ROW = re.compile(r"main-\w+\t[^\t]+\t[^\t]+\t\d+\t[\d.]+\t")
_STS_COLUMNS = ("genre", "file", "year", "number", "score", "sentence1", "sentence2")
_ZHANG_ROW = re.compile(r'"?[1-5]"?,"')
_ZHANG_CLASSES = ("1", "2", "3", "4", "5")
_ZHANG_COLUMNS = {2: ("rating", "text"), 3: ("rating", "title", "text")}


@dataclass(frozen=True, kw_only=True)
class Layout:
    separator: str
    columns: tuple[str, ...]
    spare_cells: int = 0
    """How many empty cells may follow the last column."""
    title_lines: int = 0
    """Lines above the header."""
    header_lines: int = 0
    """Lines above the first row, titles included."""
    padded: bool = False
    """Whether a space follows each separator."""
    literal: bool = False
    """Whether quotes are ordinary characters, and further cells mere remarks, as in STS-B."""
    escaped: bool = False
    """Whether the text has Zhang et al.'s backslash escapes."""


def find_layout(head: list[str], is_known: Callable[[str], bool], *, sure: bool) -> Layout | None:
    """Find a table in a file's first lines. Unless `sure` of one, ask for good evidence."""
    if _STS_ROW.match(head[0]):
        return Layout(separator="\t", columns=_STS_COLUMNS, literal=True)
    if (sure or _ZHANG_ROW.match(head[0])) and (layout := _zhang_layout(head)):
        return layout

    def merit(layout: Layout) -> tuple[int, int, int]:
        known = sum(map(is_known, layout.columns))
        return known, len(layout.columns) if known else -layout.title_lines, -layout.title_lines

    layouts = [
        layout
        for mark in _SEPARATORS
        for layout in _possible_headers(head, mark)
        if not (_is_title(layout, head, is_known) or _is_data(layout, head, is_known))
    ]
    if not layouts:
        return None
    best = max(layouts, key=lambda layout: (merit(layout), len(layout.columns)))
    known = merit(best)[0]
    # "Overall, fine" is a sentence, though it starts with the name of a column.
    evident = known > 1 or (known == 1 and not best.padded and _fits_next_row(best, head))
    return best if sure or evident else None


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the first records that aren't blank, each with the range of its lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in islice(reader, _ROWS_TO_SEARCH):
        if any(cell.strip() for cell in cells):
            yield start, reader.line_num, cells
        start = reader.line_num


def _possible_headers(head: list[str], separator: str) -> Iterator[Layout]:
    for start, end, cells in _records(head, separator):
        columns = [cell.strip() for cell in cells]
        while not columns[-1]:
            columns.pop()
        yield Layout(
            # A lone column needs no quotes around its commas.
            separator=separator if len(cells) > 1 else _NO_SEPARATOR,
            columns=tuple(columns),
            spare_cells=len(cells) - len(columns),
            title_lines=start,
            header_lines=end,
            padded=head[start].count(f"{separator} ") >= len(cells) - 1 > 0,
        )


def _is_title(layout: Layout, head: list[str], is_known: Callable[[str], bool]) -> bool:
    """A lone "Reviews" can stand above a wider table, or above the real lone header."""
    if len(layout.columns) > 1 or not is_known(layout.columns[0]):
        return False
    below = head[layout.header_lines :]
    first = plain(next((line for line in below if not line.isspace()), ""))
    if first in _TEXT_NAMES - {plain(layout.columns[0])}:
        return True
    for separator in _SEPARATORS:
        rows = [(below[start], cells) for start, _, cells in _records(below, separator)]
        widths = {len(cells) for _, cells in rows}
        # Prose puts a space after its commas, and a lone column leaves spare cells empty.
        is_prose = any(f"{separator} " in line or not cells[-1] for line, cells in rows[:1])
        if len(rows) > 1 and len(widths) == 1 and widths != {1} and not is_prose:
            return True
    return False


def _is_data(layout: Layout, head: list[str], is_known: Callable[[str], bool]) -> bool:
    """A row can hold a column's name: in "Overall, fine", or as the value of a column `type`."""
    known = {index: name for index, name in enumerate(layout.columns) if is_known(name)}
    if not layout.title_lines or len(known) != 1 or len(layout.columns) == 1:
        return False
    ((index, name),) = known.items()
    if layout.padded and plain(name) in _OTHER_NAMES:
        return True
    rows = {tuple(map(str.strip, cells)) for _, _, cells in _records(head, layout.separator)}
    full = [row for row in rows if all(row[: len(layout.columns)]) and len(row) > max(1, index)]
    return sum(row[index] == name for row in full) > 1


def _fits_next_row(layout: Layout, head: list[str]) -> bool:
    _, _, cells = next(_records(head[layout.header_lines :], layout.separator), (0, 0, []))
    return len(cells) == len(layout.columns) > 1


def _zhang_layout(head: list[str]) -> Layout | None:
    """Zhang et al.'s files have no header: a class from 1 to 5, perhaps a title, and the text."""
    rows = [cells for _, _, cells in _records(head, ",")]
    if any(cells[0].isdigit() and cells[0] not in _ZHANG_CLASSES for cells in rows):
        return None  # These count rows, not stars.
    fits = [
        len(cells) == len(rows[0])
        and cells[0] in _ZHANG_CLASSES
        and all(to_number(cell) is None for cell in cells[1:])
        for cells in rows
    ]
    if fits and fits[0] and len(rows[0]) in _ZHANG_COLUMNS and 2 * sum(fits) >= len(fits):
        return Layout(separator=",", columns=_ZHANG_COLUMNS[len(rows[0])], escaped=True)
    return None
