"""Excel and OpenDocument workbooks: the sheet that is named, or the first with our columns."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sentilare.readers.formats import table
from sentilare.readers.formats.table import RECORDS_TO_SEARCH, Record
from sentilare.readers.messages import BadRow, printable, show, show_all
from sentilare.readers.row_file import RowFile, Rows
from sentilare.readers.sources import seekable

_WORKBOOK = re.compile(rb"PK\x03\x04.{26}(xl/|mimetype[\w/.]{0,50}spreadsheet)", re.DOTALL)


def has_signature(file: RowFile) -> object:
    return file.source.head.startswith(b"PK\x03\x04") and _WORKBOOK.search(file.source.head)


def read(file: RowFile) -> Rows:
    import python_calamine as calamine

    def merit(name: str) -> int:
        """A sheet of remarks may be headed Comments, so a text and a rating count for more."""
        header = table.find_header(file, heads[name])
        return min(2, file.count_known(header.names)) if header else 0

    try:
        with seekable(file.source.stream) as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        if (wanted := file.source.sheet) and wanted not in book.sheet_names:
            raise BadRow(f"has no sheet {show(wanted)} among {show_all(book.sheet_names)}")
        visible = calamine.SheetVisibleEnum.Visible
        names = (
            [wanted] if wanted else [s.name for s in book.sheets_metadata if s.visible == visible]
        )
        heads = {name: list(islice(_records(book, name), RECORDS_TO_SEARCH)) for name in names}
    except calamine.CalamineError as error:
        cure = "save it as .xlsx or CSV, with no password"
        raise BadRow(f"cannot be opened as a workbook ({printable(error)}); {cure}") from error
    if not (filled := [name for name in names if heads[name]]):
        return file.note("is empty")
    chosen = max(filled, key=merit)
    if others := [name for name in filled if name != chosen]:
        cure = f"name another as {file.name}/SHEET"
        file.note(f"read the sheet {show(chosen)}, and not {show_all(others)}; {cure}")
    header = table.choose_header(file, heads[chosen])
    for record in _records(book, chosen):
        if record.end > header.end:
            yield record.end, dict(zip(file.columns, record.cells, strict=False))
    table.note_totals(file, record.end, record.cells)


def _records(book: Any, name: str) -> Iterator[Record]:
    """Cells are as in CSV, so that a sheet and its CSV give the same rows and ids."""
    sheet = book.get_sheet_by_name(name)
    for at, values in enumerate(sheet.iter_rows() if sheet.height else ()):
        cells = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
        if any(map(str.strip, cells)):
            yield Record(at, at + 1, cells)
