"""From bytes to lines of bounded length, and what the readers of every form share."""

import codecs
import io
from collections.abc import Iterator
from typing import Any, TextIO

from sentilare.errors import SentilareError
from sentilare.readers.sources import Source
from sentilare.records import Rejected

Fields = dict[str, Any]
Row = tuple[int, Fields]
"""The line on which a row starts, and its values by name. A plain tuple, for speed."""
Rows = Iterator[Row | Rejected]

MAX_TEXT_BYTES = 1_000_000
MAX_ROW_CHARS = 4 * MAX_TEXT_BYTES
"""Leaves room for a text of the greatest size with every letter written as a JSON escape."""

TOO_LONG = "the text or row is over 1 MB"
CUT_OFF = "the file ends in the middle of this row"

UNDECODABLE = "\udcff"
"""Stands for bad bytes, so that their line can be named. No valid input decodes to it."""
codecs.register_error("sentilare.mark", lambda error: (UNDECODABLE, error.end))


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise SentilareError(
            f"--encoding {encoding}: no such encoding; try utf-8, cp1252 or utf-16"
        ) from error


def decode(stream: Any, encoding: str) -> TextIO:
    """Open bytes as text, without a byte-order mark and with line ends left as they are."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, codec, errors="sentilare.mark", newline="")


def head_lines(source: Source, encoding: str) -> list[str]:
    """The first lines of a source, the last perhaps incomplete, without consuming them."""
    try:
        return decode(io.BytesIO(source.head), encoding).readlines()
    except UnicodeError as error:  # UTF-16 without its byte-order mark.
        raise encoding_error(source.name, 1, encoding) from error


def read_lines(source: Source, encoding: str) -> Iterator[str]:
    """Yield every line with its ending, but only the start of one that is over MAX_ROW_CHARS."""
    readline = decode(source.stream, encoding).readline
    while line := readline(MAX_ROW_CHARS + 1):
        if len(line) > MAX_ROW_CHARS:
            rest = line
            while rest and rest[-1] not in "\r\n":
                rest = readline(MAX_ROW_CHARS)
        yield line


def plain_rows(source: Source, encoding: str, *, keep_blank: bool = False) -> Rows:
    """Read one text a line."""
    for number, line in enumerate(read_lines(source, encoding), 1):
        if UNDECODABLE in line:
            yield undecodable_row(source.name, number, line, encoding)
        elif len(line) > MAX_ROW_CHARS:
            yield Rejected(file=source.name, line=number, cause=TOO_LONG)
        elif keep_blank or not line.isspace():
            yield number, {"text": line.rstrip("\r\n")}


def undecodable_row(file: str, number: int, line: str, encoding: str) -> Rejected:
    """Reject a last line that stops inside a character. Other bad bytes mean a wrong encoding."""
    if line.index(UNDECODABLE) < len(line) - 1:
        raise encoding_error(file, number, encoding)
    return Rejected(file=file, line=number, cause=encoding_cause(encoding), detail=CUT_OFF)


def encoding_cause(encoding: str) -> str:
    return f"not valid {encoding}; name the file's encoding with --encoding (cp1252, utf-16, ...)"


def encoding_error(file: str, line: int, encoding: str) -> SentilareError:
    return SentilareError(f"{file}, line {line}: {encoding_cause(encoding)}")
