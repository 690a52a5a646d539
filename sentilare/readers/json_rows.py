"""Rows from JSON: one object a line, or an array or series of objects laid out freely."""

import json
import re
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.lines import (
    CUT_OFF,
    MAX_ROW_CHARS,
    TOO_LONG,
    UNDECODABLE,
    Row,
    Rows,
    decode,
    encoding_cause,
    encoding_error,
    read_lines,
)
from sentilare.readers.sources import Source
from sentilare.records import Rejected

_INVALID = "not valid JSON"
_NOT_AN_OBJECT = "not a JSON object"
_TOO_DEEP = "the JSON is nested too deeply"
_ISOLATED_BAD_LINES = 10
_CHUNK_CHARS = 1 << 18
_DECODER = json.JSONDecoder(strict=False)  # Lets a raw tab stand in a string.
_CONTENT = re.compile(r"[^\s,]")
_ROW_ON_A_LINE = re.compile(r"\{.*\}(?=[ \t,]*\r?\n\s*[{\]])")
_ROW_BORDER = re.compile(r"\}\s*,\s*\{")
_STRUCTURE = re.compile(r'[^\\"\[\]{}]*(\\.?|"|[\[{]+|[\]}]+|\Z)', re.DOTALL)


def json_line_rows(source: Source, encoding: str) -> Rows:
    """Read one object a line. A bad line costs only itself."""
    parse = _DECODER.raw_decode
    undecodable = decodable = 0
    for number, line in enumerate(read_lines(source, encoding), 1):
        if not line.isascii():
            if UNDECODABLE in line:
                undecodable += 1
                if undecodable > max(_ISOLATED_BAD_LINES, decodable):
                    raise encoding_error(source.name, number, encoding)
                yield Rejected(file=source.name, line=number, cause=encoding_cause(encoding))
                continue
            decodable += 1
        try:
            value, end = parse(line)
        except (ValueError, RecursionError):
            value = None
        if type(value) is dict and line[end:] in ("\n", "\r\n"):
            yield number, value
        elif not line.isspace():
            yield _irregular_line(source.name, number, line)


def _irregular_line(file: str, number: int, line: str) -> Row | Rejected:
    if len(line) > MAX_ROW_CHARS:
        return Rejected(file=file, line=number, cause=TOO_LONG)
    try:
        # Files that were joined with `cat` keep their byte-order marks.
        value = _DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(","))
    except RecursionError:
        return Rejected(file=file, line=number, cause=_TOO_DEEP)
    except json.JSONDecodeError as error:
        cause = CUT_OFF if line[-1] not in "\r\n" and _wants_more(error) else _INVALID
        return Rejected(file=file, line=number, cause=cause, detail=_describe(error))
    except ValueError:
        return Rejected(file=file, line=number, cause=_INVALID, detail="a number is too long")
    return _as_row(file, number, value)


def json_document_rows(source: Source, encoding: str) -> Rows:
    """Read the objects of an array, or a series of indented objects, one at a time."""
    window = _Window(source, encoding)
    in_array = False
    while character := window.next_character():
        if character == ("]" if in_array else "["):
            in_array = not in_array
            window.advance(window.start + 1)
            continue
        row = _next_row(source.name, window)
        yield row
        if isinstance(row, Rejected) and row.cause == CUT_OFF:
            return
    if in_array:
        yield Rejected(file=source.name, line=window.line, cause=CUT_OFF, detail="no closing ]")


class _Window:
    """A moving view of a text, which knows the line that it starts on."""

    def __init__(self, source: Source, encoding: str) -> None:
        self._file, self._encoding = source.name, encoding
        self._stream = decode(source.stream, encoding)
        self.text, self.start, self.line = "", 0, 1

    def extend(self) -> bool:
        """Read more, and say whether there was any."""
        more = self._stream.read(_CHUNK_CHARS)
        self.text, self.start = self.text[self.start :] + more, 0
        if UNDECODABLE in more[:-1] or (UNDECODABLE in more and self._stream.read(1)):
            self.advance(self.text.index(UNDECODABLE))
            raise encoding_error(self._file, self.line, self._encoding)
        return bool(more)

    def advance(self, end: int) -> None:
        self.line += self.text.count("\n", self.start, end)
        self.start = end

    def next_character(self) -> str:
        """Move past spaces and commas, and return what follows: nothing at the end."""
        while not (found := _CONTENT.search(self.text, self.start)):
            self.advance(len(self.text))
            if not self.extend():
                return ""
        self.advance(found.start())
        return found[0]

    def skip_value(self) -> bool:
        """Move past a value without holding it, and say whether it ended."""
        depth, in_string = 0, False
        while True:
            end = len(self.text)
            for found in _STRUCTURE.finditer(self.text, self.start):
                token = found[1]
                if token == "\\":  # The rest of this escape is in the next chunk.
                    end = found.start(1)
                elif token == '"':
                    in_string = not in_string
                elif not in_string and token.startswith(("[", "{", "]", "}")):
                    depth += len(token) if token[0] in "[{" else -len(token)
                if token and depth <= 0 and not in_string:
                    self.advance(found.end() + depth)
                    return True
            self.advance(end)
            if not self.extend():
                return False


def _next_row(file: str, window: _Window) -> Row | Rejected:
    line, cause = window.line, TOO_LONG
    while len(window.text) - window.start <= MAX_ROW_CHARS + _CHUNK_CHARS:
        try:
            value, end = _DECODER.raw_decode(window.text, window.start)
        except RecursionError:
            cause = _TOO_DEEP
            break
        except json.JSONDecodeError as error:
            if not _wants_more(error):
                return _invalid_row(file, window, error)
            if not window.extend():
                return Rejected(file=file, line=line, cause=CUT_OFF)
        except ValueError:
            cause = _INVALID
            break
        else:
            window.advance(end)
            return _as_row(file, line, value)
    return Rejected(file=file, line=line, cause=cause if window.skip_value() else CUT_OFF)


def _invalid_row(file: str, window: _Window, error: json.JSONDecodeError) -> Rejected:
    """Skip the row if it is clear where the next one starts, and else stop."""
    line, offset = window.line, error.pos - window.start
    rejected = Rejected(file=file, line=line, cause=_INVALID, detail=error.msg)
    if error.msg.startswith("Invalid \\") and window.skip_value():  # A bad escape hides no quote.
        return rejected
    if len(window.text) - window.start < _CHUNK_CHARS:
        window.extend()
    whole_line = _ROW_ON_A_LINE.match(window.text, window.start)
    if whole_line and offset < len(whole_line[0]) and not _ROW_BORDER.search(whole_line[0]):
        window.advance(whole_line.end())
        return rejected
    window.advance(window.start + offset)
    raise SentilareError(f"{file}, line {window.line}: {_INVALID} ({error.msg})") from error


def _wants_more(error: json.JSONDecodeError) -> bool:
    """Whether the text stops short, perhaps inside a token as long as a pair of escapes."""
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos <= 12


def _describe(error: json.JSONDecodeError) -> str:
    return f"{error.msg.removesuffix(' at')} at column {error.colno}"


def _as_row(file: str, line: int, value: Any) -> Row | Rejected:
    if isinstance(value, dict):
        return line, value
    return Rejected(file=file, line=line, cause=_NOT_AN_OBJECT)
