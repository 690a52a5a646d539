"""Reads CSV and TSV with Python's `csv`. Only a row that it refuses is read in another way."""

import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from sentilare.errors import SentilareError
from sentilare.readers.formats import table, totals
from sentilare.readers.formats.stray_quotes import StrayQuotes
from sentilare.readers.formats.table import RECORDS_TO_SEARCH, Record
from sentilare.readers.messages import CUT_OFF, REPEATED_HEADER, TOO_LONG, WRONG_WIDTH, BadRow
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows
from sentilare.readers.values import is_blank, to_number, to_rating
from sentilare.records import Rejected

_SEPARATORS = "\t,;|"
_BAD_QUOTE = "a quote is unclosed or misplaced"
_RUNAWAY = "a quote is unclosed, or its text is over 1 MB"
_RATED_COLUMNS = {2: ["rating", "text"], 3: ["rating", "title", "text"]}
Quoting = Literal["checked", "trusted", "none"]
"""Whether a cell of several lines is checked for swallowed rows, or no quote is special."""
_Parsed = tuple[int, str, list[str] | BadRow]
"""A row's first line, as a number and as text, and its cells or its fault."""


def read(file: RowFile, separators: str = _SEPARATORS, quoting: Quoting = "checked") -> Rows:
    if not (records := _first_records(file, separators)):
        return iter(())
    if not table.names_positions(file) and (header := rated_rows_header(file)):
        hint = "; --format zhang undoes escapes" if "\\n" in "".join(file.head) else ""
        file.note(f"has no header; read as {', '.join(header.names)}{hint}")
        file.columns = tuple(header.names)
    else:
        header = table.choose_header(file, records)
    return totals.without_totals(file, read_below(file, header, quoting))


def has_header(file: RowFile) -> bool:
    """Say whether a file of no declared format is a table. Prose has commas and such words too."""
    if not (records := _first_records(file)):
        return False
    if table.names_positions(file) or (',"' in file.head[0][:5] and rated_rows_header(file)):
        return True
    header = table.find_header(file, records) or records[0]
    known, is_first = file.count_known(header.names), header is records[0]
    if len(header.cells) == 1:
        return is_first and bool(file.options.text_fields) and file.is_text_column(header.cells[0])
    if known > 1 and any(map(file.is_text_column, header.names)):
        return is_first + header.heads_rows + (not header.padded) > 1
    return known > 0 and header.heads_rows and not header.padded


def has_column_of_numbers(file: RowFile) -> bool:
    """Say whether lines with no known header are evidently a table, and not prose.

    Lines with tabs below a first line of words are left to the reader of plain text.
    """
    records = _first_records(file)[:10]
    if len(records) < 3 or not all(row.heads_rows and not row.padded for row in records[:-1]):
        return False
    rows = (row.cells for row in records[records[0].separator != "\t" :])
    return any(None not in map(to_number, column) for column in zip(*rows, strict=False))


def _first_records(file: RowFile, separators: str = _SEPARATORS) -> list[Record]:
    """Return the first rows that are not blank.

    Each is split by the separator that shows the most known names, or else the next row's.
    """
    splits: dict[int, list[Record]] = {}
    for separator in separators:
        reader, start = csv.reader(file.head, delimiter=separator, skipinitialspace=True), 0
        found = []
        for cells in islice(reader, RECORDS_TO_SEARCH):
            padded = file.head[start].count(f"{separator} ") >= len(cells) - 1 > 0
            found.append(Record(start, reader.line_num, cells, separator, padded))
            start = reader.line_num
        found = [record for record in found if record.names]
        for record, below in zip(found, [*found[1:], None], strict=False):
            heads_rows = below is not None and len(below.cells) == len(record.cells) > 1
            splits.setdefault(record.start, []).append(record._replace(heads_rows=heads_rows))
    return [
        max(ways, key=lambda way: (file.count_known(way.names), way.heads_rows, len(way.cells) > 1))
        for _, ways in sorted(splits.items())
        if len(ways) == len(separators)  # Or it is an empty row, or part of a quoted cell.
    ]


def rated_rows_header(file: RowFile, *, may_count: bool = False) -> Record | None:
    """Return a header for a file whose rows are a rating, perhaps a title, and a text.

    The ratings run from 1 to 5. A first column of 1, 2, 3 and so on may only count the rows.
    """
    if not (records := _first_records(file, ",")):
        return None
    first, numbers = records[0], [row.cells[0] for row in records if row.cells[0].isdigit()]
    counts = len(numbers) > 1 and numbers == [str(at + 1) for at in range(len(numbers))]
    if (counts and not may_count) or not {first.cells[0], *numbers} <= set("12345"):
        return None
    names = _RATED_COLUMNS.get(len(first.cells))
    has_texts = all(to_number(cell) is None for cell in first.cells[1:])
    return first._replace(end=0, cells=names, padded=False) if names and has_texts else None


def read_below(file: RowFile, header: Record, quoting: Quoting = "checked") -> Rows:
    """Yield the rows below a header.

    After a broken quote, the lines up to the next sound row count as part of that row.
    """
    file.columns = columns = tuple(header.names)
    rating = file.rating_column(columns)
    broken: Rejected | None = None
    last: list[str] = []

    def is_rated(cells: list[str]) -> bool:
        value = dict(zip(columns, cells, strict=False)).get(rating) if rating else None
        return is_blank(value) or to_rating(value)[0] is not None

    for number, line, cells in _parse(file, header, quoting):
        opens = isinstance(cells, BadRow) and cells.cause in (_BAD_QUOTE, _RUNAWAY, TOO_LONG)
        if broken:
            if isinstance(cells, BadRow):
                is_new = opens and line.count(header.separator) >= len(columns) - 1 > 0
            else:  # Where the ratings are unreadable anyway, waiting for one would skip them all.
                is_new = is_rated(cells) or not is_rated(last)
            if not is_new:
                broken = replace(broken, detail=f"it runs to line {number}")
                continue
            yield broken
            broken = None
        if not isinstance(cells, BadRow):
            last = cells
            yield number, dict(zip(columns, cells, strict=False))
        elif opens:
            broken = file.rejected(number, cells)
        else:
            yield file.rejected(number, cells)
    if broken:
        yield broken


def _parse(file: RowFile, header: Record, quoting: Quoting) -> Iterator[_Parsed]:
    """Yield each row's cells, or its fault.

    Of a row that `csv` refuses, only the first line is given up. The others are read again.
    """
    names, widths = header.names, range(len(header.names), len(header.cells) + 1)
    # A lone column needs no quotes around its commas, so it gets a separator that no text has.
    separator = header.separator if len(header.cells) > 1 else UNDECODABLE
    unread = ((number, line, 0) for number, line in enumerate(file.lines(), 1))
    for number, line, _ in islice(unread, header.end):
        file.check_line(number, line)
    again: deque[tuple[int, str, int]] = deque()
    taken: list[tuple[int, str, int]] = []
    size = 0

    def next_line() -> str:
        nonlocal size
        number, line, rereads = item = again.popleft() if again else next(unread)
        size = len(line) + (size if taken else 0)
        taken.append(item)
        file.check_line(number, line)
        if size > MAX_ROW_CHARS:
            raise BadRow(_RUNAWAY)
        if rereads > 1 and len(taken) > 1:
            raise BadRow(_BAD_QUOTE)  # Or each row of a file could read on to its end.
        return line

    def split(line: str) -> list[str]:
        return line.rstrip("\r\n").split(separator)

    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": header.padded}
    dialect["quoting"] = csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL
    is_checked = quoting == "checked" and len(header.cells) > 1
    stray_quotes = StrayQuotes(file.head, header)
    while True:
        try:
            for cells in csv.reader(iter(next_line, None), strict=True, **dialect):
                number, line, _ = taken[0]
                if not any(map(str.strip, cells)) and (len(names) > 1 or '"' not in line):
                    pass  # An empty row. But "" is how a lone column writes an empty text.
                elif len(cells) not in widths:
                    if len(taken) > 1 and len(split(taken[1][1])) in widths:
                        raise BadRow(_BAD_QUOTE)
                    ends_short = len(cells) < len(names) and taken[-1][1][-1] not in "\r\n"
                    detail = f"{len(cells)} for {len(names)} columns"
                    yield number, line, BadRow(CUT_OFF if ends_short else WRONG_WIDTH, detail)
                elif table.repeats_header(file, number, cells):
                    yield number, line, BadRow(REPEATED_HEADER)
                elif len(taken) > 1 and is_checked and stray_quotes.join_rows(cells):
                    kind = "tsv" if separator == "\t" else "csv"
                    raise SentilareError(
                        f"{file.name}, lines {number} to {taken[-1][0]}: two quotes join what look "
                        f"like several rows. If they are, delete the first quote, or give --format "
                        f"{kind}-unquoted; if they are one text, give --format csv-quoted"
                    )
                else:
                    yield number, line, cells
                taken.clear()
            return
        except (csv.Error, BadRow) as error:
            (number, line, _), *others = taken
            again.extendleft((at, text, rereads + 1) for at, text, rereads in reversed(others))
            fault = error if isinstance(error, BadRow) else BadRow(_BAD_QUOTE)
            # Many TSV files quote nothing, so there a stray quote is part of the text.
            fit = (len(split(text)) in widths or text.isspace() for _, text, _ in taken[:2])
            if separator == "\t" and (others or fault is not error) and all(fit):
                yield number, line, split(line)
            elif "end of data" in str(error) and line[-1] not in "\r\n":
                yield number, line, BadRow(CUT_OFF)
            else:
                yield number, line, fault
            taken.clear()
