"""Streams JSON that is laid out freely: an array of objects, or one object after another."""

import json
import re
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.formats.json_lines import as_object, fault_of, stops_short
from sentilare.readers.messages import CUT_OFF, BadRow
from sentilare.readers.row_file import UNDECODABLE, RowFile, Rows
from sentilare.readers.sources import HEAD_BYTES

_MAX_OBJECT_CHARS = 250_000_000
_CHUNK_CHARS = 1 << 16
_START = re.compile(r'\s*(\[\s*(\{\s*["}]|\]\s*$)|\{[ \t]*[\r\n]\s*")')
_CONTENT = re.compile(r"[^\s,]")
_ROW_BORDER = re.compile(r"\}[ \t]*,[ \t]*\{")
# A number too long for `int` is the fault of its row alone.
_DECODER = json.JSONDecoder(strict=False, parse_int=lambda n: int(n) if len(n) < 600 else n)


def has_signature(file: RowFile) -> object:
    """Say whether a file starts as an array, or as an object of several lines.

    A very long first line with objects inside it may hold all of a file's rows.
    """
    start = "".join(file.head)
    if len(file.source.head) == HEAD_BYTES and len(file.head) == 1 and start.startswith("{"):
        return file.source.path.suffix != ".jsonl" and re.search(r'"\s*:\s*[\[{]', start)
    return _START.match(start)


def read(file: RowFile) -> Rows:
    window, in_array = _Window(file), False
    while character := window.next_character():
        line = window.line
        try:
            if character == ("]" if in_array else "["):
                in_array = not in_array
                window.advance(window.start + 1)
            else:
                yield line, as_object(window.decode())
        except BadRow as fault:
            yield file.rejected(line, fault)
            if fault.cause == CUT_OFF:
                return
    if in_array:
        yield file.rejected(window.line, BadRow(CUT_OFF, "no closing ]"))


class _Window:
    """A moving view of a text, which knows the line and column that it starts on."""

    def __init__(self, file: RowFile) -> None:
        self._file, self._stream = file, file.text()
        self.text, self.start, self.line, self._column = "", 0, 1, 0

    def advance(self, end: int) -> None:
        self.line += self.text.count("\n", self.start, end)
        newline = self.text.rfind("\n", self.start, end)
        self._column = end - newline - 1 if newline >= 0 else self._column + end - self.start
        self.start = end

    def next_character(self) -> str:
        """Move past spaces and commas, and return what follows: nothing at the end."""
        while not (found := _CONTENT.search(self.text, self.start)):
            self.advance(len(self.text))
            if not self._extend():
                return ""
        self.advance(found.start())
        return found[0]

    def decode(self) -> Any:
        """Move past the next value, and return it."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.start)
            except (json.JSONDecodeError, RecursionError) as error:
                if not stops_short(error):
                    raise self._skip_row(error) from None
                if not self._extend():
                    raise BadRow(CUT_OFF) from None
            else:
                self.advance(end)
                return value

    def _skip_row(self, error: Exception) -> BadRow:
        """Move past an invalid row, and return its fault.

        The next row starts a line, and is indented no deeper. Without one, reading stops.
        """
        fault = BadRow(fault_of(error).cause, getattr(error, "msg", ""))
        line = self.line + self.text.count("\n", self.start, getattr(error, "pos", 0))
        next_row = re.compile(rf"\n[ \t]{{0,{self._column}}}[^\s}}\"]")
        while not (found := next_row.search(self.text, self.start)) and self._extend():
            pass
        if not found or _ROW_BORDER.search(self.text, self.start, found.start()):
            raise SentilareError(f"{self._file.name}, line {line}: {fault}")
        self.advance(found.end() - 1)
        return fault

    def _extend(self) -> bool:
        """Read more, and say whether there was any. Doubling keeps the time linear."""
        if (size := len(self.text) - self.start) > _MAX_OBJECT_CHARS:
            raise SentilareError(
                f"{self._file.name}, line {self.line}: a JSON object of over {_MAX_OBJECT_CHARS:,} "
                "characters is too large to read whole; save its rows as JSON lines"
            )
        more = self._stream.read(max(_CHUNK_CHARS, min(size, _MAX_OBJECT_CHARS - size)))
        self.text, self.start = self.text[self.start :] + more, 0
        if UNDECODABLE in more[:-1] or (UNDECODABLE in more and self._stream.read(1)):
            self.advance(self.text.index(UNDECODABLE))
            raise self._file.encoding_error(self.line)
        return bool(more)
