"""Reads JSON lines, which have one object a line. A bad line costs only itself."""

import json
import re
from dataclasses import dataclass
from typing import Any

from sentilare.readers.fields import Fields
from sentilare.readers.messages import CUT_OFF, TOO_LONG, BadRow
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows

_DECODER = json.JSONDecoder(strict=False)  # Lets a raw tab stand in a string.
_ISOLATED_BAD_LINES = 10
_LAST_TOKEN = re.compile(r"[^]}]{0,12}")
_OBJECT = re.compile(r'\{\s*"')


@dataclass
class Position:
    """The lines read so far. Many that cannot be decoded mean a wrong encoding."""

    lines: int = 0
    undecodable: int = 0
    decodable: int = 0
    """Counts only those that are not ASCII."""


def has_signature(file: RowFile) -> object:
    return _OBJECT.match(file.first_lines[0])


def fills_first_lines(file: RowFile) -> bool:
    """Say whether a file is JSON lines below a broken first line or a comment."""
    lines = file.first_lines[:10]
    return 2 * sum(bool(_OBJECT.match(line)) for line in lines) >= len(lines)


def read(file: RowFile, position: Position | None = None) -> Rows:
    """Yield a row for each line.

    With a `position`, the file is a later part of one, and the position moves on.
    """
    at, file.one_row_a_line = position or Position(), True
    for line in file.lines():
        number = at.lines = at.lines + 1
        try:
            if UNDECODABLE in line:
                at.undecodable += 1
                if at.undecodable > max(_ISOLATED_BAD_LINES, at.decodable):
                    raise file.encoding_error(number)
                raise BadRow(file.encoding_cause)
            if len(line) > MAX_ROW_CHARS:
                raise BadRow(TOO_LONG)
            at.decodable += not line.isascii()
            # Files that were joined with `cat` keep their byte order marks.
            if content := line.lstrip("\ufeff").strip():
                value, end = _DECODER.raw_decode(content)
                if content[end:].strip(" ,"):
                    raise json.JSONDecodeError("Extra data", content, end)
                yield number, as_object(value)
        except (BadRow, ValueError, RecursionError) as error:
            is_cut = line[-1] not in "\r\n" and stops_short(error)
            yield file.rejected(number, BadRow(CUT_OFF) if is_cut else fault_of(error))


def as_object(value: Any) -> Fields:
    if not isinstance(value, dict):
        raise BadRow("not a JSON object")
    return value


def fault_of(error: Exception) -> BadRow:
    if isinstance(error, json.JSONDecodeError):
        return BadRow("not valid JSON", f"{error.msg.removesuffix(' at')} at column {error.colno}")
    if isinstance(error, RecursionError):
        return BadRow("the JSON is nested too deeply")
    return error if isinstance(error, BadRow) else BadRow("not valid JSON", "a number is too long")


def stops_short(error: Exception) -> bool:
    """Say whether the text ends too soon, perhaps inside a token as long as a pair of escapes."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or bool(_LAST_TOKEN.fullmatch(error.doc, error.pos))
