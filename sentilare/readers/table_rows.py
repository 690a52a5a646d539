"""Rows from CSV and TSV, read so that a broken row takes no other with it."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

from sentilare.readers.fields import BadRow, is_blank, to_number
from sentilare.readers.lines import (
    CUT_OFF,
    MAX_ROW_CHARS,
    TOO_LONG,
    UNDECODABLE,
    Rows,
    encoding_error,
    read_lines,
    undecodable_row,
)
from sentilare.readers.sources import Source
from sentilare.readers.table_layout import Layout
from sentilare.records import Rejected

_BAD_QUOTE = "a quote is unclosed or misplaced"
_RUNAWAY = "a quote is unclosed, or its text is over 1 MB"
_SWALLOWED = "a quoted cell seems to hold other rows"
_WRONG_WIDTH = "the row has too few or too many cells"
_TOTALS = {"Total", "TOTAL", "Total:", "Totals", "Grand Total", "Subtotal", "Sum"}
_ZHANG_ESCAPES = re.compile(r'(?:\\(?:[nrt"\\]|u[0-9a-fA-F]{4}))+')


def table_rows(source: Source, encoding: str, layout: Layout, rating: str | None) -> Rows:
    """Read the rows below the header. The numbers in the column `rating` tell rows from prose."""
    table = _Table(_Feed(source, encoding, layout.header_lines), layout, rating)
    while True:
        try:
            cells = table.next_cells()
        except StopIteration:
            return
        except BadRow as fault:
            line, detail = table.feed.first_line, fault.detail
            may_run_on = fault.cause in (_BAD_QUOTE, _RUNAWAY, TOO_LONG)
            if may_run_on and (end := table.skip_broken_row()) > line:
                detail = f"it runs to line {end}"
            yield Rejected(file=source.name, line=line, cause=fault.cause, detail=detail)
            continue
        if cells:
            if layout.escaped:
                cells[-1] = _ZHANG_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), cells[-1])
            yield table.feed.first_line, dict(zip(layout.columns, cells, strict=False))


class _Feed:
    """Hands lines to the csv module, and keeps those of the current row to be read again."""

    def __init__(self, source: Source, encoding: str, skip: int) -> None:
        self._file, self._encoding = source.name, encoding
        self._unread = read_lines(source, encoding)
        self._again: deque[str] = deque()
        self._size = 0
        self.first_line = 1
        self.lines = list(islice(self._unread, skip))
        for number, line in enumerate(self.lines, 1):
            if UNDECODABLE in line:
                raise encoding_error(source.name, number, encoding)

    def start_row(self) -> None:
        self.first_line += len(self.lines)
        self.lines, self._size = [], 0

    def keep_only(self, count: int) -> None:
        """Give back all but the first lines of the current row."""
        self._again.extendleft(reversed(self.lines[count:]))
        del self.lines[count:]

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._unread)
        self.lines.append(line)
        self._size += len(line)
        if UNDECODABLE in line:
            number = self.first_line + len(self.lines) - 1
            rejected = undecodable_row(self._file, number, line, self._encoding)
            raise BadRow(rejected.cause, rejected.detail)
        if self._size > MAX_ROW_CHARS:
            raise BadRow(TOO_LONG if len(line) > MAX_ROW_CHARS else _RUNAWAY)
        return line


class _Table:
    def __init__(self, feed: _Feed, layout: Layout, rating: str | None) -> None:
        self.feed, self._layout, self._width = feed, layout, len(layout.columns)
        self._rating = layout.columns.index(rating) if rating else None
        self._last_rating_was_sound = True
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
        self._reader = csv.reader(
            feed,
            delimiter=layout.separator,
            quoting=csv.QUOTE_NONE if layout.literal else csv.QUOTE_MINIMAL,
            skipinitialspace=layout.padded,
            strict=True,
        )

    def next_cells(self) -> list[str]:
        """Return the next row's cells, or none for an empty row."""
        self.feed.start_row()
        cells = self._parse()
        if self._width == 1 and cells == [""]:  # How a lone column writes an empty text.
            return cells
        if not any(map(str.strip, cells)):
            return []
        if not self._fits(cells):
            if len(self.feed.lines) > 1 and self._looks_like_a_row(self.feed.lines[1]):
                raise BadRow(_BAD_QUOTE)
            cause = CUT_OFF if len(cells) < self._width and self._ends_short() else _WRONG_WIDTH
            raise BadRow(cause, f"{len(cells)} for {self._width} columns")
        if self._width > 1 and tuple(cells) == self._layout.columns:
            raise BadRow("the header is repeated")
        if cells[0] in _TOTALS and self._width > 1 and all(map(_is_number_or_blank, cells[1:])):
            raise BadRow("the row seems to be a spreadsheet's totals; delete it")
        self._last_rating_was_sound = self._has_sound_rating(cells)
        return cells

    def skip_broken_row(self) -> int:
        """Resume at the next line that starts a sound row. Return the number of the one before."""
        # Where ratings are written as "4 stars", waiting for a number would skip the whole file.
        needs_number = self._last_rating_was_sound
        while True:
            self.feed.keep_only(1)
            end = self.feed.first_line
            try:
                cells = self.next_cells()
            except StopIteration:
                return end
            except BadRow:
                continue
            if cells and (self._has_sound_rating(cells) or not needs_number):
                self.feed.keep_only(0)
                return end

    def _parse(self) -> list[str]:
        try:
            cells = next(self._reader)
        except BadRow as fault:
            if fault.cause != _RUNAWAY:
                raise
            return self._without_quoting(fault)
        except csv.Error as error:
            if len(self.feed.lines) == 1 and self._ends_short() and "end of data" in str(error):
                raise BadRow(CUT_OFF) from error
            return self._without_quoting(BadRow(_BAD_QUOTE))
        lines = self.feed.lines
        if len(lines) > 1 and self._look_like_rows(lines):
            last = self.feed.first_line + len(lines) - 1
            return self._without_quoting(BadRow(_SWALLOWED, f"it runs to line {last}"))
        return cells

    def _without_quoting(self, fault: BadRow) -> list[str]:
        """Many TSV files quote nothing, so there a stray quote is part of the text."""
        lines = self.feed.lines
        cells = self._split(lines[0])
        if self._layout.separator != "\t" or not self._fits(cells):
            raise fault
        if len(lines) > 1 and not (lines[1].isspace() or self._fits(self._split(lines[1]))):
            raise fault
        self.feed.keep_only(1)
        return cells

    def _look_like_rows(self, lines: list[str]) -> bool:
        """Between two rated rows, empty lines and unrated rows count too."""
        first, *between, last = lines
        if self._rating is None:
            return all(map(self._looks_like_a_row, lines))
        inner = (self._split(line) for line in between if not line.isspace())
        return all(map(self._looks_like_a_row, (first, last))) and all(
            self._fits(cells) and self._has_sound_rating(cells) for cells in inner
        )

    def _has_sound_rating(self, cells: list[str]) -> bool:
        return self._rating is None or _is_number_or_blank(cells[self._rating])

    def _looks_like_a_row(self, line: str) -> bool:
        cells = self._split(line)
        if not self._fits(cells):
            return False
        # Prose has commas too, so ask for more than the right number of them.
        if self._rating is not None:
            return to_number(cells[self._rating]) is not None
        return self._width > 1 and f"{self._layout.separator} " not in line

    def _split(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self._layout.separator)

    def _fits(self, cells: list[str]) -> bool:
        spare = len(cells) - self._width
        if spare <= 0 or self._layout.literal:
            return spare >= 0
        return spare <= self._layout.spare_cells and not any(map(str.strip, cells[self._width :]))

    def _ends_short(self) -> bool:
        return self.feed.lines[-1][-1] not in "\r\n"


def _is_number_or_blank(cell: str) -> bool:
    return is_blank(cell) or to_number(cell) is not None
