"""Reads Excel and OpenDocument workbooks. Each sheet is read like a file of a folder."""

import io
import json
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.readers.fields import plain
from sentilare.readers.formats import table, totals
from sentilare.readers.formats.table import RECORDS_TO_SEARCH, Record
from sentilare.readers.messages import REPEATED_HEADER, BadRow, printable, show, show_all
from sentilare.readers.row_file import RowFile, Rows
from sentilare.readers.skipping import skip

_WORKBOOK = re.compile(rb"PK\x03\x04.{26}(xl/|mimetype[\w/.]{0,50}spreadsheet)", re.DOTALL)
_BASE_MEMORY, _MEMORY_PER_BYTE = 128 << 20, 24


def has_signature(file: RowFile) -> object:
    return file.source.head.startswith(b"PK\x03\x04") and _WORKBOOK.search(file.source.head)


def sheets(book: RowFile) -> Iterator[RowFile]:
    """Yield the sheet that the user named, or else the visible ones that may hold the rows."""
    filled, found = _filled_sheets(book), []
    if not filled:
        book.note("is empty")
    for name, content in filled.items():
        source = replace(book.source, stream=io.BytesIO(content), sheet=name)
        if len(filled) > 1:
            source = replace(source, name=f"{book.name}/{printable(name)}", named=False)
        sheet = replace(book, source=source)
        header = table.find_header(sheet, _first_records(sheet))
        found.append((sheet, tuple(header.names) if header else ()))

    def merit(columns: tuple[str, ...]) -> tuple[bool, int]:
        return bool(book.rating_column(columns)), min(2, book.count_known(columns))

    best = set(map(plain, max((columns for _, columns in found), key=merit, default=())))
    for sheet, columns in found:
        # A sheet of remarks or replies may be headed Comments, but it has no ratings.
        texts = set(map(plain, filter(book.is_text_column, columns)))
        if not columns or texts & best or book.rating_column(columns):
            yield sheet
        else:
            rows = [row[1] for row in islice(read(sheet), RECORDS_TO_SEARCH) if type(row) is tuple]
            skip(sheet, "has other columns than the sheet with the reviews", rows)


def read(sheet: RowFile) -> Rows:
    header = table.choose_header(sheet, _first_records(sheet))
    return totals.without_totals(sheet, _rows_below(sheet, header))


def _rows_below(sheet: RowFile, header: Record) -> Rows:
    for line in sheet.source.stream:
        start, number, cells = json.loads(line)
        if start < header.end:
            continue
        if table.repeats_header(sheet, number, cells):
            yield sheet.rejected(number, BadRow(REPEATED_HEADER))
        elif any(map(str.strip, cells[: len(sheet.columns)])):
            yield number, dict(zip(sheet.columns, cells, strict=False))
        else:
            sheet.leave_out("row beside the table", f"left out row {number}, beside the table")


def _first_records(sheet: RowFile) -> list[Record]:
    records = [Record(*json.loads(line)) for line in islice(sheet.source.stream, RECORDS_TO_SEARCH)]
    sheet.source.stream.seek(0)
    return records


def _filled_sheets(book: RowFile) -> dict[str, bytes]:
    """Return each sheet's rows as JSON lines, by its name. Hidden sheets are only counted."""
    filled, names, wanted = {}, [], book.source.sheet
    for part in _printed_cells(book).replace(b"\r", b"").split(b"\n\n")[:-1]:
        about, _, content = part.partition(b"\n")
        name, is_read = json.loads(about)
        names.append(name)
        if content:
            filled[name] = content
        elif not is_read and not wanted:
            place = f"{book.name}/{printable(name)}"
            book.notes.say(f"skipped {place}: is hidden; name it to read it")
            book.notes.leave_out("sheet hidden from view", place)
    if wanted and wanted not in names:
        raise SentilareError(f"{book.name}: has no sheet {show(wanted)} among {show_all(names)}")
    return filled


def _printed_cells(book: RowFile) -> bytes:
    """Run calamine in a process of its own, with memory in proportion to the file's contents."""
    size = len(content := book.source.stream.read())
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    script = Path(__file__).with_name("workbook_process.py")
    arguments = (str(_BASE_MEMORY + _MEMORY_PER_BYTE * size), book.source.sheet)
    done = subprocess.run(
        [sys.executable, "-P", script, *arguments], input=content, capture_output=True, check=False
    )
    if not done.returncode:
        return done.stdout
    said = done.stderr.decode(errors="replace").strip()
    if re.search("memory allocation|MemoryError|Cell limit", said):
        raise SentilareError(
            f"{book.name}: a sheet has a cell far outside its table, which would take too much "
            "memory. Delete that cell (Ctrl+End leads towards it), or copy the table to a new file"
        )
    cause = printable(said.rpartition("\n")[2].split(": ", 1)[-1])
    cure = "save it as .xlsx or CSV, with no password"
    raise SentilareError(f"{book.name}: cannot be opened as a workbook ({cause}); {cure}")
