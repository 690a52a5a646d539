"""Reads the table that `suggest` writes, whose cells are escaped so as not to be formulas."""

from sentilare.readers.fields import OCCURRENCE, SENTENCE_SENTIMENT, TERM, Fields, has
from sentilare.readers.row_file import RowFile
from sentilare.spreadsheet import unescape_formula


def has_signature(row: Fields) -> bool:
    return has(row, TERM) and has(row, OCCURRENCE, SENTENCE_SENTIMENT)


def convert(file: RowFile, row: Fields) -> Fields:
    return {key: unescape_formula(cell) if type(cell) is str else cell for key, cell in row.items()}
