"""CSV and TSV, by Python's `csv`. Only a row that it refuses is read in any other way."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from sentilare.readers.fields import RATING, find_column
from sentilare.readers.formats import table
from sentilare.readers.formats.table import RECORDS_TO_SEARCH, Record
from sentilare.readers.messages import CUT_OFF, WRONG_WIDTH, BadRow
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows
from sentilare.readers.values import is_blank, to_number, to_rating
from sentilare.records import Rejected

_SEPARATORS = ",\t;|"
_BAD_QUOTE = "a quote is unclosed or misplaced"
_RUNAWAY = "a quote is unclosed, or its text is over 1 MB"
_MAX_REREADS = 2
_RATED_COLUMNS = {2: ["rating", "text"], 3: ["rating", "title", "text"]}


def read(file: RowFile, quoting: int = csv.QUOTE_MINIMAL) -> Rows:
    if not (records := _first_records(file)):
        return iter(())
    if not table.names_positions(file) and (header := rated_rows_header(file)):
        file.note(f"has no header; read as {', '.join(header.names)}")
    else:
        header = table.choose_header(file, records, _first_row(file))
    return read_below(file, header, quoting)


def read_unquoted(file: RowFile) -> Rows:
    return read(file, csv.QUOTE_NONE)


def read_below(file: RowFile, header: Record, quoting: int = csv.QUOTE_MINIMAL) -> Rows:
    file.columns = tuple(header.names)
    return _Table(file, header, quoting).rows()


def has_header(file: RowFile) -> bool:
    """Whether a file that nothing declares is a table. Prose has commas and such words too."""
    if not (records := _first_records(file)):
        return False
    if table.names_positions(file) or (file.head[0][1:3] == ',"' and rated_rows_header(file)):
        return True
    header = table.find_header(file, records) or records[0]
    known, is_first = file.count_known(header.names), header is records[0]
    if len(header.cells) == 1:
        return is_first and bool(file.options.text_fields) and file.is_text_column(header.cells[0])
    if known > 1 and any(map(file.is_text_column, header.names)):
        return is_first + header.heads_rows + (not header.padded) > 1
    return known > 0 and header.heads_rows and not header.padded


def rated_rows_header(file: RowFile, *, may_count: bool = False) -> Record | None:
    """The header that a file lacks, if its rows are a rating from 1 to 5, perhaps a title, and a
    text. A first column of 1, 2, 3 and so on may only count the rows."""
    first = _first_row(file)
    firsts = [cells[0] for _, cells in _records(file.head, first.separator) if cells[0].isdigit()]
    counts = len(firsts) > 1 and firsts == [str(number + 1) for number in range(len(firsts))]
    if (counts and not may_count) or not {first.cells[0], *firsts} <= set("12345"):
        return None
    names = _RATED_COLUMNS.get(len(first.cells))
    if not names or any(to_number(cell) is not None for cell in first.cells[1:]):
        return None
    return first._replace(end=0, cells=names)


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the first records that aren't blank, each with the number of lines read by then."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in islice(reader, RECORDS_TO_SEARCH):
        if any(map(str.strip, cells)):
            yield reader.line_num, cells


def _record_at(lines: list[str], start: int, separator: str) -> Record:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, end = next(reader), start + reader.line_num
    except csv.Error:
        cells, end = next(csv.reader([lines[start]], delimiter=separator)), start + 1
    padded = lines[start].count(f"{separator} ") >= len(cells) - 1 > 0
    below = [len(row) == len(cells) for _, row in _records(lines[end:], separator)]
    return Record(start, end, cells, separator, padded, 2 * sum(below) > len(below))


def _first_records(file: RowFile) -> list[Record]:
    """Each is split by the separator that shows the most known names, or else the most cells."""
    records: list[Record] = []
    start = 0
    while start < min(len(file.head), RECORDS_TO_SEARCH):
        splits = [_record_at(file.head, start, separator) for separator in _SEPARATORS]
        best = max(splits, key=lambda split: (file.count_known(split.names), len(split.cells)))
        records += [best] if best.names else []
        start = best.end
    return records


def _first_row(file: RowFile) -> Record:
    """Without a header, the separator is the one that gives the rows one width."""
    start = next((index for index, line in enumerate(file.head) if not line.isspace()), 0)
    splits = [_record_at(file.head, start, separator) for separator in _SEPARATORS]
    return max(splits, key=lambda split: (len(split.cells) > 1, split.heads_rows))


class _Line(NamedTuple):
    number: int
    text: str
    rereads: int = 0


class _Table:
    """Feeds lines to `csv`, and keeps those of the current row in case it is refused."""

    def __init__(self, file: RowFile, header: Record, quoting: int) -> None:
        self._file, self._header, self._columns = file, header, header.names
        self._unread = enumerate(file.lines(), 1)
        self._again: deque[_Line] = deque()
        self._lines: list[_Line] = []
        self._size = 0
        self._rating = None
        with suppress(BadRow):  # A tie is for the caller to refuse, if it needs ratings.
            self._rating = find_column(file.columns, RATING, file.options.rating_field)
        # A lone column needs no quotes around its commas, so it gets a separator that no text has.
        self._separator = header.separator if len(header.cells) > 1 else UNDECODABLE
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
        self._reader = csv.reader(
            self,
            delimiter=self._separator,
            quoting=quoting,  # type: ignore[arg-type]
            skipinitialspace=header.padded,
            strict=True,
        )

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else _Line(*next(self._unread))
        self._lines.append(line)
        self._size += len(line.text)
        self._file.check_line(line.number, line.text)
        if self._size > MAX_ROW_CHARS:
            raise BadRow(_RUNAWAY)
        if line.rereads >= _MAX_REREADS and len(self._lines) > 1:
            raise BadRow(_BAD_QUOTE)  # Or every row of a file could read on to its end.
        return line.text

    def rows(self) -> Rows:
        for number, line in islice(self._unread, self._header.end):
            if UNDECODABLE in line:
                raise self._file.encoding_error(number)
        broken: Rejected | None = None  # Held back until it is clear where that row ends.
        last: tuple[int, list[str]] = (0, [])
        for number, cells in self._records():
            if broken and not self._starts_a_row(cells, last[1]):
                runs_on = BadRow(broken.cause, f"it runs to line {number}")
                broken = self._file.rejected(broken.line, runs_on)
                continue
            if broken:
                yield broken
                broken = None
            if isinstance(cells, list):
                last = number, cells
                yield number, dict(zip(self._columns, cells, strict=False))
            elif cells.cause in (_BAD_QUOTE, _RUNAWAY) or self._size > MAX_ROW_CHARS:
                broken = self._file.rejected(number, cells)
            else:
                yield self._file.rejected(number, cells)
        if broken:
            yield broken
        table.note_totals(self._file, *last)

    def _records(self) -> Iterator[tuple[int, list[str] | BadRow]]:
        """Yield each row's line with its cells or its fault, and pass over empty rows."""
        while True:
            self._lines, self._size = [], 0
            cells: list[str] | BadRow
            try:
                cells = next(self._reader)
            except StopIteration:
                return
            except (csv.Error, BadRow) as error:
                cells = self._recover(error)
            else:
                # "" is how a lone column writes an empty text.
                if not any(map(str.strip, cells)) and not len(self._columns) == 1 == len(cells):
                    continue
                if self._lines[0].text.isspace():
                    continue
                cells = self._checked(cells)
            yield self._lines[0].number, cells

    def _checked(self, cells: list[str]) -> list[str] | BadRow:
        lines = self._lines
        if not self._fits(cells):
            if len(lines) > 1 and self._is_whole_row(lines[1].text):
                return self._recover(BadRow(_BAD_QUOTE))
            ends_short = len(cells) < len(self._columns) and lines[-1].text[-1] not in "\r\n"
            detail = f"{len(cells)} for {len(self._columns)} columns"
            return BadRow(CUT_OFF if ends_short else WRONG_WIDTH, detail)
        if len(cells) > 1 and cells == self._columns and self._header.end:
            return BadRow("the header is repeated")
        if len(lines) > 1 and self._separator == "\t":
            self._note_swallowed_rows()
        return cells

    def _note_swallowed_rows(self) -> None:
        if all(self._fits(self._split(line.text)) for line in self._lines):
            self._file.note(
                f"lines {self._lines[0].number} to {self._lines[-1].number} are one row, by their "
                "quotes; if this file quotes nothing, give --format tsv-unquoted"
            )

    def _recover(self, error: Exception) -> list[str] | BadRow:
        """Give up the first line of a refused row, and read its other lines again."""
        first, *others = self._lines
        self._again.extendleft(line._replace(rereads=line.rereads + 1) for line in others[::-1])
        fault = error if isinstance(error, BadRow) else BadRow(_BAD_QUOTE)
        if "end of data" in str(error) and first.text[-1] not in "\r\n":
            return BadRow(CUT_OFF)
        if others and fault.cause not in (_BAD_QUOTE, _RUNAWAY):
            fault = BadRow(_RUNAWAY if self._size > MAX_ROW_CHARS else CUT_OFF)
        # Many TSV files quote nothing, so there a stray quote is part of the text.
        texts = [line.text for line in self._lines[:2] if not line.text.isspace()]
        unquoted = self._separator == "\t" and all(self._fits(self._split(t)) for t in texts)
        return self._split(first.text) if unquoted and (others or error is not fault) else fault

    def _starts_a_row(self, cells: list[str] | BadRow, previous: list[str]) -> bool:
        """Whether a line is a row of its own, and no more of the broken one before it."""
        text = self._lines[0].text
        if isinstance(cells, BadRow):
            return '"' in text and len(self._split(text)) >= len(self._columns) > 1
        closes_a_quote = text.count('"') % 2 and any(c.endswith('"') for c in self._split(text))
        if closes_a_quote and len(self._lines) == 1 and self._separator != "\t":
            return False
        # Where the ratings are unreadable anyway, waiting for one would skip the whole file.
        return self._has_sound_rating(cells) or bool(
            previous and not self._has_sound_rating(previous)
        )

    def _is_whole_row(self, line: str) -> bool:
        cells = self._split(line)
        return self._fits(cells) and self._has_sound_rating(cells)

    def _has_sound_rating(self, cells: list[str]) -> bool:
        rating = self._rating and cells[self._columns.index(self._rating)]
        return is_blank(rating) or to_rating(rating)[0] is not None

    def _split(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self._separator)

    def _fits(self, cells: list[str]) -> bool:
        return len(self._columns) <= len(cells) <= len(self._header.cells)
