"""Reads PyABSA's three lines for an aspect: a sentence with $T$ in it, the term, its class."""

from itertools import islice

from sentilare.errors import SentilareError
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Rejected

_MARK = "$T$"


def has_signature(file: RowFile) -> bool:
    marked = [_MARK in line for line in file.first_lines[:4]]
    return marked in ([True, False, False], [True, False, False, True])


def read(file: RowFile) -> Rows:
    rows = file.parse_lines(lambda line: {"text": line.strip()})
    while three := list(islice(rows, 3)):
        number = three[0].line if isinstance(three[0], Rejected) else three[0][0]
        lines = [row[1]["text"] for row in three if not isinstance(row, Rejected)]
        if [_MARK in line for line in lines] != [True, False, False]:
            expected = f"three lines: a sentence with {_MARK}, its term, and its polarity"
            raise SentilareError(f"{file.name}, line {number}: expected {expected}")
        sentence, term, label = lines
        span = {"term": term, "start": (at := sentence.index(_MARK)), "end": at + len(term)}
        yield number, {"text": sentence.replace(_MARK, term), **span, "label": label.lower()}
