"""PyABSA's three lines for an aspect: the sentence with $T$ in its place, the term, its class."""

from sentilare.errors import SentilareError
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Rejected

_MARK = "$T$"


def has_signature(file: RowFile) -> bool:
    marked = [_MARK in line for line in file.first_lines[:4]]
    return marked in ([True, False, False], [True, False, False, True])


def read(file: RowFile) -> Rows:
    lines = file.parse_lines(lambda line: {"line": line.strip()})
    for first in lines:
        three = [first, next(lines, None), next(lines, None)]
        if fault := next((row for row in three if isinstance(row, Rejected)), None):
            raise SentilareError(str(fault))
        (number, *_), texts = zip(*(row for row in three if isinstance(row, tuple)), strict=True)
        if [_MARK in text["line"] for text in texts] != [True, False, False]:
            raise SentilareError(
                f"{file.name}, line {number}: expected three lines: a sentence with {_MARK}, "
                "its term, and its polarity"
            )
        sentence, term, label = (text["line"] for text in texts)
        start = sentence.index(_MARK)
        span = {"term": term, "start": start, "end": start + len(term)}
        yield number, {"text": sentence.replace(_MARK, term), **span, "label": label.lower()}
