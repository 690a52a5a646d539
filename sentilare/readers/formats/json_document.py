"""JSON laid out freely: an array of objects, which is streamed, or one object after another."""

import json
import re

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields
from sentilare.readers.formats.json_lines import DECODER, INVALID, TOO_DEEP, as_object, stops_short
from sentilare.readers.messages import CUT_OFF, TOO_LONG, BadRow
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows
from sentilare.readers.sources import HEAD_BYTES

_MAX_OBJECT_CHARS = 250_000_000
_CHUNK_CHARS = 1 << 18
_START = re.compile(r'\s*(\[\s*(\{\s*["}]|\]\s*$)|\{[ \t]*[\r\n]\s*")')
_HOLDS_OBJECTS = re.compile(r'"\s*:\s*[\[{]')
_CONTENT = re.compile(r"[^\s,]")
_ROW_ON_A_LINE = re.compile(r"\{.*\}(?=[ \t,]*\r?\n\s*[{\]])")
_ROW_BORDER = re.compile(r"\}\s*,\s*\{")
_STRUCTURE = re.compile(r'[^\\"\[\]{}]*(\\.?|"|[\[{]+|[\]}]+|\Z)', re.DOTALL)


def has_signature(file: RowFile) -> object:
    first = file.first_lines[0]
    is_one_long_line = len(file.source.head) == HEAD_BYTES and len(file.head) == 1
    if is_one_long_line and first.startswith("{") and _HOLDS_OBJECTS.search(first):
        return file.source.path.suffix not in (".jsonl", ".ndjson")
    return _START.match("".join(file.head))


def read(file: RowFile) -> Rows:
    window, in_array = _Window(file), False
    while character := window.next_character():
        if character == ("]" if in_array else "["):
            in_array = not in_array
            window.advance(window.start + 1)
            continue
        line = window.line
        try:
            yield line, _next_object(file, window, in_array)
        except BadRow as fault:
            yield file.rejected(line, fault)
            if fault.cause == CUT_OFF:
                return
    if in_array:
        yield file.rejected(window.line, BadRow(CUT_OFF, "no closing ]"))


class _Window:
    """A moving view of a text, which knows the line that it starts on."""

    def __init__(self, file: RowFile) -> None:
        self._file, self._stream = file, file.text()
        self.text, self.start, self.line = "", 0, 1

    @property
    def size(self) -> int:
        return len(self.text) - self.start

    def extend(self, chars: int = 0) -> bool:
        """Read more, and say whether there was any."""
        more = self._stream.read(max(chars, _CHUNK_CHARS))
        self.text, self.start = self.text[self.start :] + more, 0
        if UNDECODABLE in more[:-1] or (UNDECODABLE in more and self._stream.read(1)):
            self.advance(self.text.index(UNDECODABLE))
            raise self._file.encoding_error(self.line)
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


def _next_object(file: RowFile, window: _Window, in_array: bool) -> Fields:
    """An object outside an array may hold all the file's rows, and is read whole."""
    limit, cause = MAX_ROW_CHARS if in_array else _MAX_OBJECT_CHARS, TOO_LONG
    while True:
        try:
            value, end = DECODER.raw_decode(window.text, window.start)
        except json.JSONDecodeError as error:
            if not stops_short(error):
                raise _skip_invalid_row(file, window, error) from None
            if window.size > limit and in_array:
                break
            if window.size > limit:
                raise SentilareError(
                    f"{file.name}, line {window.line}: a JSON object of over {limit:,} characters "
                    "is too large to read whole; save its rows as JSON lines"
                ) from None
            # Doubling keeps the time linear.
            if not window.extend(min(window.size, limit + 1 - window.size)):
                raise BadRow(CUT_OFF) from None
        except (RecursionError, ValueError) as error:
            cause = INVALID if isinstance(error, ValueError) else TOO_DEEP
            break
        else:
            window.advance(end)
            return as_object(value)
    raise BadRow(cause if window.skip_value() else CUT_OFF)


def _skip_invalid_row(file: RowFile, window: _Window, error: json.JSONDecodeError) -> BadRow:
    """Skip the row if it is clear where the next one starts, and else stop."""
    offset = error.pos - window.start
    if error.msg.startswith("Invalid \\") and offset < _CHUNK_CHARS and window.skip_value():
        return BadRow(INVALID, error.msg)  # A bad escape hides no quote.
    if window.size < _CHUNK_CHARS:
        window.extend()
    whole_line = _ROW_ON_A_LINE.match(window.text, window.start)
    if whole_line and offset < len(whole_line[0]) and not _ROW_BORDER.search(whole_line[0]):
        window.advance(whole_line.end())
        return BadRow(INVALID, error.msg)
    window.advance(window.start + offset)
    raise SentilareError(f"{file.name}, line {window.line}: {INVALID} ({error.msg})") from error
