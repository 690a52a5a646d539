"""Reads the STS benchmark: tabs, no header and no quoting. Cells after the seventh are unused."""

import re

from sentilare.readers.fields import Fields
from sentilare.readers.messages import WRONG_WIDTH, BadRow
from sentilare.readers.row_file import RowFile, Rows

_ROW = re.compile(r"main-\w+\t[^\t]+\t[^\t]+\t\d+\t[\d.]+\t")
_COLUMNS = ("genre", "file", "year", "number", "score", "sentence1", "sentence2")


def has_signature(file: RowFile) -> object:
    return _ROW.match(file.first_lines[0])


def read(file: RowFile) -> Rows:
    return file.parse_lines(_parse)


def _parse(line: str) -> Fields:
    if len(cells := line.split("\t")) < len(_COLUMNS):
        raise BadRow(WRONG_WIDTH, f"{len(cells)} for {len(_COLUMNS)} columns")
    return dict(zip(_COLUMNS, cells, strict=False))
