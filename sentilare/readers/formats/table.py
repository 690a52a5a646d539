"""What CSV and workbooks share: finding the header below any title, and naming the cells."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from sentilare.readers.fields import plain
from sentilare.readers.messages import BadRow, Unusable, show, show_all
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import to_number

RECORDS_TO_SEARCH = 30

_POSITION = re.compile(r"column\d+")
_TITLES = ("reviews", "comments", "feedback")


class Record(NamedTuple):
    """One of a table's first rows that aren't blank."""

    start: int
    """The number of lines above it."""
    end: int
    cells: list[str]
    separator: str = ""
    padded: bool = False
    """Whether a space follows each separator, as in prose."""
    heads_rows: bool = True
    """Whether most of the rows below it have as many cells."""

    @property
    def names(self) -> list[str]:
        """The cells, stripped, without the empty ones at the end."""
        names = [cell.strip() for cell in self.cells]
        return names[: len(names) - len(list(takewhile(lambda name: not name, names[::-1])))]


def find_header(file: RowFile, records: Sequence[Record]) -> Record | None:
    """The first row that names a text column. No row of a valid table can take its place."""
    header = None
    for index, record in enumerate(records):
        if not any(map(file.is_text_column, record.names)):
            continue
        if file.count_known(record.names) > 1:
            if header is None or _outranks(record, header):
                return record
        elif header is None and _starts_the_table(file, records, index):
            header = record
    return header


def _outranks(record: Record, header: Record) -> bool:
    """A line such as `Comment,exported in May` can stand above a wider table."""
    lone = len(header.names) == 1 and record.heads_rows and not record.padded
    return len(record.names) > len(header.names) and (lone or record.separator == header.separator)


def _starts_the_table(file: RowFile, records: Sequence[Record], index: int) -> bool:
    """One known name is weak evidence: it may be a title, or the value of a column `type`."""
    record, above, below = records[index], records[:index], records[index + 1 :]
    if below and len(record.names) == 1 and plain(record.names[0]) in _TITLES:
        is_table = len(below[0].names) > 1 and below[0].heads_rows and not below[0].padded
        if is_table or plain(below[0].cells[0]) in file.text_names - {plain(record.names[0])}:
            return False
    if not above or record.start > above[-1].end or (index == 1 == len(above[0].names)):
        return True
    return all(title.padded or len(title.names) < len(record.names) for title in above)


def names_positions(file: RowFile) -> bool:
    """Whether the user has named the text as `column2` or the like: there is then no header."""
    return any(_POSITION.fullmatch(plain(name)) for name in file.options.text_fields)


def choose_header(file: RowFile, records: Sequence[Record], first: Record) -> Record:
    """Set the file's columns. A header that the file lacks takes no lines, and is made from its
    `first` row."""
    if header := find_header(file, records):
        if header.start > records[0].start:
            file.note(f"skipped what is above the header, on line {header.start + 1}")
    elif names_positions(file):
        names = [f"column{number + 1}" for number in range(len(first.cells))]
        header = first._replace(end=0, cells=names, padded=False)
    elif to_number(first.cells[0]) is not None:
        raise Unusable(
            f"has no header, and no text column among {show_all(first.names)}. What is the first "
            "column? If it only numbers the rows, give --text-field column2; if it holds "
            "ratings, add --rating-field column1"
        )
    else:  # The caller lists its columns, and asks which one holds the text.
        header = next((record for record in records if len(record.names) > 1), records[0])
    file.columns = tuple(header.names)
    for column in file.columns:
        if plain(column) in file.known_names and file.columns.count(column) > 1:
            raise BadRow(f"two columns are named {show(column)}; rename one")
    return header


def note_totals(file: RowFile, line: int, cells: Sequence[str]) -> None:
    """Called with the last row, which is read like any other."""
    first, *others = [cell.strip() for cell in cells if cell.strip()] or [""]
    if re.fullmatch(r"((grand |sub)?totals?|sum):?", first.lower()) and others:
        file.note(f"line {line} is read as a row; if it holds a spreadsheet's totals, delete it")
