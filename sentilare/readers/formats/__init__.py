"""The table of formats, and how a file's format is chosen.

`--format` declares it. Failing that, a strict signature does: what only that format begins with,
so that STS-B's "CSV" is not read as CSV. Then its extension, and last whether it has a header.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields
from sentilare.readers.formats import (
    aste,
    delimited,
    doccano,
    excel,
    imdb,
    json_document,
    json_lines,
    labelstudio,
    marked,
    mr,
    newpos,
    parquet,
    pyabsa,
    semeval,
    sentihood,
    setfit,
    sst,
    storycloze,
    stsb,
    suggestions,
    text,
    zhang,
)
from sentilare.readers.messages import BadRow, Unusable, show
from sentilare.readers.row_file import UNDECODABLE, RowFile, Rows
from sentilare.readers.sources import WORKBOOK_SUFFIXES


class FileFormat(NamedTuple):
    """A way to store rows."""

    read: Callable[[RowFile], Rows]
    has_signature: Callable[[RowFile], object] = lambda file: False
    suffixes: tuple[str, ...] = ()


class Layout(NamedTuple):
    """A tool's or a benchmark's own columns, in any format, and how a row gets ours."""

    convert: Callable[[RowFile, Fields], Fields]
    has_signature: Callable[[Fields], object]
    only_labels: bool = True
    """Whether its texts and ratings can be read without converting."""
    tidy: Callable[[RowFile, Rows], Rows] = lambda file, rows: rows
    """What is done to the converted rows as a whole."""


_WORKBOOK = FileFormat(excel.read, excel.has_signature, WORKBOOK_SUFFIXES)
FORMATS: dict[str, FileFormat | Layout] = {
    "parquet": FileFormat(parquet.read, parquet.has_signature, (".parquet",)),
    "xlsx": _WORKBOOK,
    "semeval": FileFormat(semeval.read, semeval.has_signature, (".xml",)),
    "imdb": FileFormat(imdb.read, imdb.has_signature),
    "mr": FileFormat(mr.read, mr.has_signature),
    "sst": FileFormat(sst.read, sst.has_signature),
    "newpos": FileFormat(newpos.read, newpos.has_signature),
    "aste": FileFormat(aste.read, aste.has_signature),
    "stsb": FileFormat(stsb.read, stsb.has_signature),
    "zhang": FileFormat(zhang.read, zhang.has_signature),
    "json": FileFormat(json_document.read, json_document.has_signature),
    "jsonl": FileFormat(json_lines.read, json_lines.has_signature),
    "pyabsa": FileFormat(pyabsa.read, pyabsa.has_signature),
    "csv": FileFormat(delimited.read, suffixes=(".csv", ".tsv", ".tab")),
    "tsv": FileFormat(partial(delimited.read, separators="\t")),
    "csv-quoted": FileFormat(partial(delimited.read, quoting="trusted")),
    "csv-unquoted": FileFormat(partial(delimited.read, quoting="none")),
    "tsv-unquoted": FileFormat(partial(delimited.read, separators="\t", quoting="none")),
    "text": FileFormat(text.read),
    "marked": FileFormat(marked.read, suffixes=(".marked",)),
    "labelstudio": Layout(labelstudio.convert, labelstudio.has_signature, False, labelstudio.tidy),
    "doccano": Layout(doccano.convert, doccano.has_signature),
    "setfit": Layout(setfit.convert, setfit.has_signature),
    "suggestions": Layout(suggestions.convert, suggestions.has_signature, False),
    "sentihood": Layout(sentihood.convert, sentihood.has_signature),
    "storycloze": Layout(storycloze.convert, storycloze.has_signature),
}
_SYNONYMS = {"txt": "text", "excel": "xlsx", "yelp2": "zhang", "yelp5": "zhang", "sick": "tsv"}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def declared(name: str | None) -> FileFormat | Layout | None:
    key = name and _SYNONYMS.get(name.lower(), name.lower())
    if key and key not in FORMATS:
        raise SentilareError(f"--format {show(name)}: no such format; try {', '.join(FORMATS)}")
    return FORMATS[key] if key else None


def _format_of(file: RowFile) -> FileFormat | None:
    if file.source.sheet:
        return _WORKBOOK
    if isinstance(chosen := declared(file.options.format), FileFormat):
        return chosen
    formats = [entry for entry in FORMATS.values() if isinstance(entry, FileFormat)]
    by_suffix = (entry for entry in formats if file.source.path.suffix in entry.suffixes)
    return next((entry for entry in formats if entry.has_signature(file)), next(by_suffix, None))


def tables_in(file: RowFile) -> Iterable[RowFile]:
    """Return the sheets of a workbook, or else the file itself."""
    return excel.sheets(file) if _format_of(file) is _WORKBOOK else [file]


def read(file: RowFile) -> Rows:
    chosen, suffix = _format_of(file), file.source.path.suffix
    if chosen and chosen.read in (parquet.read, excel.read, semeval.read, imdb.read, mr.read):
        return chosen.read(file)  # These aren't lines of text in the user's encoding.
    if not file.source.head:
        file.note("is empty")
    elif _is_binary(file):
        if chosen or suffix in (*_JSON_SUFFIXES, ".txt") or file.name == "<stdin>":
            raise file.encoding_error(1)
        raise Unusable("is not JSON, CSV, Excel, Parquet or text; save it as one of them")
    if chosen:
        return chosen.read(file)
    if delimited.has_header(file):
        return delimited.read(file)
    if suffix in _JSON_SUFFIXES or json_lines.fills_first_lines(file):
        return json_lines.read(file)
    if file.source.named or suffix == ".txt":
        if delimited.has_column_of_numbers(file):
            raise BadRow(
                "looks like a table with no known header. Give --format csv and --text-field, "
                "such as column2, or give --format text if each line is one text"
            )
        return text.read(file)
    raise Unusable("is not JSON, CSV, Excel, Parquet or a .txt file")


def layout_of(file: RowFile, first_rows: list[Fields]) -> Layout | None:
    if isinstance(chosen := declared(file.options.format), Layout):
        return chosen
    layouts = (entry for entry in FORMATS.values() if isinstance(entry, Layout))
    return next((entry for entry in layouts if any(map(entry.has_signature, first_rows))), None)


def _is_binary(file: RowFile) -> bool:
    """Say whether a file is no text in its encoding.

    A stray NUL may pad a text. Several that stand apart are UTF-16, or no text at all.
    """
    start = "".join(file.head)[:1024]
    has_magic = start.startswith(("%PDF-", "PK\x03\x04", UNDECODABLE * 2))
    return has_magic or len(re.findall("\0+", start)) > max(3, len(start) // 10)
