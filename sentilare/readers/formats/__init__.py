"""The table of formats, and how a file's format is chosen.

`--format` declares it. Failing that, a strict signature does: what only that format begins with.
Then the file's extension, and last whether its first lines hold a header.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields
from sentilare.readers.formats import (
    delimited,
    doccano,
    excel,
    imdb,
    json_document,
    json_lines,
    labelstudio,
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
    text,
    zhang,
)
from sentilare.readers.messages import Unusable, show
from sentilare.readers.options import ReadOptions
from sentilare.readers.row_file import UNDECODABLE, RowFile, Rows
from sentilare.readers.sources import WORKBOOK_SUFFIXES


class Format(NamedTuple):
    """A way to store rows."""

    read: Callable[[RowFile], Rows]
    has_signature: Callable[[RowFile], object] = lambda file: False
    suffixes: tuple[str, ...] = ()


class Convention(NamedTuple):
    """A tool's or a benchmark's own columns, in any of the formats."""

    convert: Callable[[RowFile, Fields], Fields]
    """Gives a row our columns."""
    has_signature: Callable[[RowFile, Fields], object]
    """Asked of each of the first rows."""


FORMATS = {
    "parquet": Format(parquet.read, parquet.has_signature, (".parquet",)),
    "xlsx": Format(excel.read, excel.has_signature, WORKBOOK_SUFFIXES),
    "semeval": Format(semeval.read, semeval.has_signature, (".xml",)),
    "imdb": Format(imdb.read, imdb.has_signature),
    "mr": Format(mr.read, mr.has_signature),
    "sst": Format(sst.read, sst.has_signature),
    "newpos": Format(newpos.read, newpos.has_signature),
    "stsb": Format(stsb.read, stsb.has_signature),
    "zhang": Format(zhang.read, zhang.has_signature),
    "pyabsa": Format(pyabsa.read, pyabsa.has_signature),
    "json": Format(json_document.read, json_document.has_signature),
    "jsonl": Format(json_lines.read, json_lines.has_signature, (".jsonl", ".ndjson")),
    "csv": Format(delimited.read, suffixes=(".csv",)),
    "tsv": Format(delimited.read, suffixes=(".tsv", ".tab")),
    "tsv-unquoted": Format(delimited.read_unquoted),
    "text": Format(text.read),
}
CONVENTIONS = {
    "labelstudio": Convention(labelstudio.convert, labelstudio.has_signature),
    "doccano": Convention(doccano.convert, doccano.has_signature),
    "setfit": Convention(setfit.convert, setfit.has_signature),
    "sentihood": Convention(sentihood.convert, sentihood.has_signature),
    "storycloze": Convention(storycloze.convert, storycloze.has_signature),
}
_SYNONYMS = {"txt": "text", "excel": "xlsx", "yelp2": "zhang", "yelp5": "zhang", "sick": "tsv"}
_TEXT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".tab", ".txt")


def check_options(options: ReadOptions) -> None:
    if options.format and _declared(options) not in FORMATS | CONVENTIONS:
        names = ", ".join(FORMATS | CONVENTIONS)
        raise SentilareError(
            f"--format {show(options.format)}: no such format; choose from {names}"
        )
    try:
        "a".encode(options.encoding)
    except LookupError as error:
        raise SentilareError(
            f"--encoding {show(options.encoding)}: no such encoding; try utf-8, cp1252 or utf-16"
        ) from error


def reader_of(file: RowFile) -> Callable[[RowFile], Rows]:
    suffix = file.source.path.suffix
    chosen = FORMATS.get(_declared(file.options))
    chosen = chosen or next((one for one in FORMATS.values() if one.has_signature(file)), None)
    if chosen and chosen.read in (parquet.read, excel.read, semeval.read, imdb.read, mr.read):
        return chosen.read  # These don't begin with lines of text in the user's encoding.
    if not file.source.head:
        file.note("is empty")
        return text.read
    chosen = chosen or next((one for one in FORMATS.values() if suffix in one.suffixes), None)
    if suffix not in (".parquet", *WORKBOOK_SUFFIXES) and _is_binary(file):
        if suffix in _TEXT_SUFFIXES or file.name == "<stdin>":
            raise file.encoding_error(1)
        raise Unusable("is not JSON, CSV, Excel, Parquet or text; save it as one of them")
    if chosen:
        return chosen.read
    if delimited.has_header(file):
        return delimited.read
    if suffix == ".json" or json_lines.fills_first_lines(file):
        return json_lines.read
    if file.source.named or suffix == ".txt":
        return text.read
    raise Unusable("is not JSON, CSV, Excel, Parquet or a .txt file")


def convention_of(
    file: RowFile, first_rows: list[Fields]
) -> Callable[[RowFile, Fields], Fields] | None:
    if declared := CONVENTIONS.get(_declared(file.options)):
        return declared.convert
    for convention in CONVENTIONS.values():
        if any(convention.has_signature(file, row) for row in first_rows):
            return convention.convert
    return None


def _declared(options: ReadOptions) -> str:
    name = (options.format or "").lower()
    return _SYNONYMS.get(name, name)


def _is_binary(file: RowFile) -> bool:
    """A stray NUL may pad a text. Several that stand apart are UTF-16, or no text at all."""
    start = "".join(file.head)[:1024]
    if start.startswith(("%PDF-", "PK\x03\x04", UNDECODABLE * 2)):
        return True
    return len(re.findall("\0+", start)) > max(3, len(start) // 10)
