"""JSON lines: one object a line. A bad line costs only itself."""

import json
import re
from typing import Any

from sentilare.readers.fields import Fields
from sentilare.readers.messages import CUT_OFF, TOO_LONG, BadRow
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows

INVALID = "not valid JSON"
TOO_DEEP = "the JSON is nested too deeply"
DECODER = json.JSONDecoder(strict=False)  # Lets a raw tab stand in a string.

_ISOLATED_BAD_LINES = 10
_OBJECT = re.compile(r'\{\s*"')


def has_signature(file: RowFile) -> object:
    return _OBJECT.match(file.first_lines[0])


def fills_first_lines(file: RowFile) -> bool:
    """Whether a file is JSON lines below a broken first line or a comment."""
    lines = file.first_lines[:10]
    return 2 * sum(bool(_OBJECT.match(line)) for line in lines) >= len(lines)


def read(file: RowFile) -> Rows:
    parse = DECODER.raw_decode
    undecodable = decodable = 0
    for number, line in enumerate(file.lines(), 1):
        if not line.isascii():
            if UNDECODABLE in line:
                undecodable += 1
                if undecodable > max(_ISOLATED_BAD_LINES, decodable):
                    raise file.encoding_error(number)
                yield file.rejected(number, BadRow(file.encoding_cause))
                continue
            decodable += 1
        try:
            value, end = parse(line)
        except (ValueError, RecursionError):
            value = None
        if type(value) is dict and line[end:] in ("\n", "\r\n"):
            yield number, value
        elif not line.isspace():
            try:
                yield number, _irregular_line(line)
            except BadRow as fault:
                yield file.rejected(number, fault)


def _irregular_line(line: str) -> Fields:
    if len(line) > MAX_ROW_CHARS:
        raise BadRow(TOO_LONG)
    try:
        # Files that were joined with `cat` keep their byte order marks.
        return as_object(DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(",")))
    except RecursionError:
        raise BadRow(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        cause = CUT_OFF if line[-1] not in "\r\n" and stops_short(error) else INVALID
        raise BadRow(cause, f"{error.msg.removesuffix(' at')} at column {error.colno}") from None
    except ValueError:
        raise BadRow(INVALID, "a number is too long") from None


def as_object(value: Any) -> Fields:
    if not isinstance(value, dict):
        raise BadRow("not a JSON object")
    return value


def stops_short(error: json.JSONDecodeError) -> bool:
    """Whether the text ends too soon, perhaps inside a token as long as a pair of escapes."""
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos <= 12
