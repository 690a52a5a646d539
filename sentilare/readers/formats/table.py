"""Finds the header of a CSV file or a sheet, below any title."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers.fields import plain
from sentilare.readers.messages import BadRow, Unusable, show, show_all
from sentilare.readers.row_file import RowFile
from sentilare.readers.skipping import is_prose
from sentilare.readers.values import to_number

RECORDS_TO_SEARCH = 30


class Record(NamedTuple):
    """One of a table's first rows that aren't blank."""

    start: int
    """The number of lines above it."""
    end: int
    cells: list[str]
    separator: str = ""
    padded: bool = False
    """Whether a space follows each separator, as in prose."""
    heads_rows: bool = False
    """Whether it has several cells, and the next row as many."""

    @property
    def names(self) -> list[str]:
        """The cells, stripped, without the empty ones at the end."""
        names = [cell.strip() for cell in self.cells]
        return names[: max((at + 1 for at, name in enumerate(names) if name), default=0)]


def find_header(file: RowFile, records: Sequence[Record]) -> Record | None:
    """Return the first row that names a text column, unless it is a title or a value."""
    for at, record in enumerate(records):
        if not any(map(file.is_text_column, record.names)):
            continue
        # Below other rows, one known name may be the value of a column such as `type`.
        width = max(len(record.names), 2 if at == 1 else 1)
        stands_out = all(row.padded or len(row.names) < width for row in records[:at])
        stands_out = stands_out or record.start > records[at - 1].end
        below = records[at + 1 :]
        is_title = any(_is_title(file, record, row, row is below[0]) for row in below)
        if (stands_out or file.count_known(record.names) > 1) and not is_title:
            return record
    return None


def _is_title(file: RowFile, record: Record, below: Record, is_next: bool) -> bool:
    """Say whether a row is only a title above the real header.

    A wider row of names outranks a line such as `Reviews`. No valid table has a wider row.
    """
    is_lone, is_wider = len(record.names) == 1, len(below.names) > len(record.names)
    if is_lone and plain(record.names[0]) in ("reviews", "comments", "feedback"):
        if any(map(file.is_text_column, below.names)) and not below.padded:
            return is_wider or (is_next and plain(below.names[0]) != plain(record.names[0]))
        if is_next and is_wider and below.heads_rows and not below.padded:
            return True
    is_same_table = is_lone or below.separator == record.separator
    has_names = file.count_known(below.names) > 1 and any(map(file.is_text_column, below.names))
    return is_wider and is_same_table and has_names


def repeats_header(file: RowFile, line: int, cells: Sequence[str]) -> bool:
    """Say whether a row is the header again. In another order, it would swap the rows' values."""
    columns = file.columns
    if len(columns) < 2 or cells[0] not in columns or set(cells[: len(columns)]) != set(columns):
        return False
    if tuple(cells[: len(columns)]) != columns:
        cure = "save the rows below it as a file of their own"
        raise SentilareError(f"{file.name}, line {line}: a header has another order; {cure}")
    return True


def names_positions(file: RowFile) -> bool:
    """Say whether the user has named the text as `column2` or the like."""
    return any(re.fullmatch(r"column\d+", plain(name)) for name in file.options.text_fields)


def choose_header(file: RowFile, records: Sequence[Record]) -> Record:
    """Set the file's columns. A header that the file lacks takes no lines."""
    first = records[0]
    if header := find_header(file, records):
        if header is not first:
            line = f"skipped what is above the header, on line {header.start + 1}"
            file.leave_out("row above the header", line, records.index(header))
    elif names_positions(file):
        names = [f"column{number + 1}" for number in range(len(first.cells))]
        header = first._replace(end=0, cells=names, padded=False)
    elif to_number(first.cells[0]) is not None:
        has_prose = any(is_prose(cell) for record in records for cell in record.cells)
        raise (BadRow if has_prose else Unusable)(
            f"has no header, and no text column among {show_all(first.names)}. What is the first "
            "column? If it only numbers the rows, give --text-field column2; if it holds "
            "ratings, add --rating-field column1"
        )
    else:  # The caller lists its columns, and asks which one holds the text.
        header = next((record for record in records if len(record.names) > 1), first)
    file.columns = tuple(header.names)
    for column in file.columns:
        if file.count_known([column]) and file.columns.count(column) > 1:
            raise BadRow(f"two columns are named {show(column)}; rename one")
    return header
