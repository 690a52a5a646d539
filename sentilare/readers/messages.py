"""Defines the faults of rows and files, and the notes on what the readers left out."""

import logging
import re
import reprlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

logger = logging.getLogger(__name__)

TOO_LONG = "the text or row is over 1 MB"
CUT_OFF = "the file ends in the middle of this row"
REPEATED_HEADER = "the header is repeated"
WRONG_WIDTH = "the row has too few or too many cells"

_MAX_NOTES, _MAX_PLACES = 50, 30
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT = reprlib.Repr()
_SHORT.maxstring = 50


class BadRow(Exception):
    """A row's fault. Whoever knows its place turns it into a Rejected."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause} ({detail})" if detail else cause)
        self.cause, self.detail = cause, detail


class Unusable(Exception):
    """A file holds no texts to read. In a folder it is skipped, and by name it is an error."""


class Notes:
    """A line about each thing that was skipped or mended, logged unless `quiet`."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.lines: list[str] = []
        self.left_out: Counter[str] = Counter()
        """The files, sheets, rows and columns that were not read, by cause. A report shows them."""
        self._quiet = quiet
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def say(self, line: str) -> None:
        """Log a line at once, since a run may have hours to go."""
        if len(self.lines) <= _MAX_NOTES and line not in self.lines:
            self._log(line if len(self.lines) < _MAX_NOTES else "and more of the like")

    def count(self, line: str, first: str = "", times: int = 1) -> None:
        """Count towards a line that `finish` logs, with the total in place of its `{}`."""
        if times:
            self._counts[line] += times
            self._first.setdefault(line, first and f" (first in {first})")

    def leave_out(self, cause: str, place: str, times: int = 1) -> None:
        """Count something that was not read. Past some dozens of places, only its cause is kept."""
        key = f"{cause} ({place})"
        is_named = key in self.left_out or len(self.left_out) < _MAX_PLACES
        self.left_out[key if is_named else cause] += times

    def finish(self) -> None:
        for line, total in self._counts.items():
            self._log(line.format(f"{total:,}") + self._first[line])
        self._counts.clear()

    def _log(self, line: str) -> None:
        self.lines.append(line)
        if not self._quiet:
            logger.warning("%s", line)


def printable(text: object) -> str:
    """Escape the control characters that a terminal would obey, as in a file's name."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def show(value: Any) -> str:
    """Format a value for a message: short, on one line, and safe to print."""
    return _SHORT.repr(value)


def show_all(values: Iterable[str]) -> str:
    shown = list(map(show, values))
    return ", ".join(shown[:20]) + (", ..." if len(shown) > 20 else "")
