"""Excel and OpenDocument workbooks: the sheet that is named, or the first with a text column."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from sentilare.errors import SentilareError
from sentilare.readers.formats import table
from sentilare.readers.formats.table import RECORDS_TO_SEARCH, Record
from sentilare.readers.messages import Unusable, printable, show, show_all
from sentilare.readers.row_file import RowFile, Rows
from sentilare.readers.sources import seekable

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_WORKBOOK = re.compile(rb"PK\x03\x04.{26}(xl/|mimetype[\w/.]*spreadsheet)", re.DOTALL)


def has_signature(file: RowFile) -> object:
    return file.source.head.startswith(b"PK\x03\x04") and _WORKBOOK.search(file.source.head)


def read(file: RowFile) -> Rows:
    if (sheet := _choose_sheet(file)) is None:
        return file.note("is empty")
    records = _first_records(sheet)
    header = table.choose_header(file, records, records[0])
    last: tuple[int, list[str]] = (0, [])
    for last in _filled_rows(sheet):
        if last[0] > header.end:
            yield last[0], dict(zip(file.columns, last[1], strict=False))
    table.note_totals(file, *last)


def _choose_sheet(file: RowFile) -> "CalamineSheet | None":
    import python_calamine as calamine

    wanted = file.source.sheet
    try:
        with seekable(file.source.stream) as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        if wanted and wanted not in book.sheet_names:
            raise Unusable(f"has no sheet {show(wanted)} among {show_all(book.sheet_names)}")
        visible = calamine.SheetVisibleEnum.Visible
        listed = sorted(book.sheets_metadata, key=lambda sheet: sheet.visible != visible)
        names = [s.name for s in listed if s.typ == calamine.SheetTypeEnum.WorkSheet]
        heads = {
            name: _first_records(book.get_sheet_by_name(name))
            for name in ([wanted] if wanted else names)
        }
        if not (filled := [name for name, records in heads.items() if records]):
            return None
        chosen = max(filled, key=lambda name: _known_columns(file, heads[name]))
        if others := [name for name in filled if name != chosen]:
            cure = f"name another as {file.name}/SHEET"
            file.note(f"read the sheet {show(chosen)}, and not {show_all(others)}; {cure}")
        return book.get_sheet_by_name(chosen)
    except calamine.CalamineError as error:
        raise SentilareError(
            f"{file.name}: cannot be opened as a workbook ({printable(error)}); "
            "save it as .xlsx or CSV, with no password"
        ) from error


def _known_columns(file: RowFile, records: list[Record]) -> int:
    """A sheet of remarks may be headed Comments, so a text and a rating count for more."""
    header = table.find_header(file, records)
    return min(2, file.count_known(header.names)) if header else 0


def _first_records(sheet: "CalamineSheet") -> list[Record]:
    rows = islice(_filled_rows(sheet), RECORDS_TO_SEARCH)
    return [Record(number - 1, number, cells) for number, cells in rows]


def _filled_rows(sheet: "CalamineSheet") -> Iterator[tuple[int, list[str]]]:
    for number, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = list(map(_as_in_csv, values))
        if any(map(str.strip, cells)):
            yield number, cells


def _as_in_csv(value: Any) -> str:
    """A workbook gives the same rows, and so the same ids, as its sheet saved as CSV."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
