"""Tells two stray quotes that have paired up across rows from a valid cell of several lines."""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise

from sentilare.readers.formats.table import Record
from sentilare.readers.values import to_rating

# A date, a time or an id: it has a digit, and no word of prose.
_CODE = re.compile(r"(?=.*\d)(?:[\w./:+-]{4,}|(?:[\d./:, +-]|[A-Z][a-z]++|[AP]M|UTC|GMT)+)")


class StrayQuotes:
    """A cell has swallowed rows if the other columns' values stand around its line breaks."""

    def __init__(self, first_lines: Sequence[str], header: Record) -> None:
        self._separator = header.separator + " " * header.padded
        rows = csv.reader(first_lines, delimiter=header.separator, skipinitialspace=header.padded)
        self._seen = {pair for row in rows for pair in enumerate(row) if pair[1].strip()}

    def join_rows(self, cells: Sequence[str]) -> bool:
        """Say whether a row that took several lines is better read as several rows."""
        for at, cell in enumerate(cells):
            # Only a real CSV writer doubles the quotes inside a cell.
            if self._separator in cell and '"' not in cell:
                lines = re.split("\r*\n|\r", cell)
                borders = sum(self._is_border(*pair, cells, at) for pair in pairwise(lines))
                if borders and 2 * borders >= len(lines) - 1 and not self._is_list(lines):
                    return True
        return False

    def _is_border(self, above: str, below: str, cells: Sequence[str], at: int) -> bool:
        """Say whether a line of the cell `at` ends as a row does, and the next starts as one."""
        text_above, *ends = above.rsplit(self._separator, len(cells) - at - 1)
        *starts, text_below = below.split(self._separator, at)
        if len(starts) + len(ends) < len(cells) - 1 or not (above and below):
            return False
        if starts and text_below.startswith(" "):  # In prose, a space follows a comma.
            return False
        if self._separator == "," and len(starts) + len(ends) == 1:
            around = text_above[-1:] + ends[0][:1] if ends else starts[0][-1:] + text_below[:1]
            if re.fullmatch(r"\d\d", around):  # The comma of 1,200 or 4,5.
                return False
        others = [*enumerate(starts), *enumerate(ends, at + 1)]
        is_alike = self._separator == "\t"
        for column, other in others:
            kinds = _kind(cells[column]), _kind(other)
            if kinds == ("number", "words") or (kinds == ("code", "words") and " " in other):
                return False
            is_as_long = abs(len(cells[column]) - len(other)) < 3
            is_alike |= kinds == ("code", "code") or (kinds == ("number", "number") and is_as_long)
            is_alike |= (column, other) in self._seen or other == cells[column] != ""
        return is_alike

    def _is_list(self, lines: list[str]) -> bool:
        numbers = [line.partition(self._separator)[0] for line in lines[1:]]
        counts = numbers == [str(number) for number in range(1, len(lines))]
        return counts and (lines[0].rstrip().endswith(":") or len(numbers) > 2)


def _kind(cell: str) -> str:
    if not cell.strip():
        return "blank"
    if len(cell) > 40 or cell.startswith(" "):
        return "words"
    if re.search("[\\d★]", cell) and to_rating(cell)[0] is not None:
        return "number"
    return "code" if _CODE.fullmatch(cell) else "words"
