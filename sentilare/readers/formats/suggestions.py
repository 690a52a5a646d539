"""Reads the table that `suggest` writes, whose cells are escaped so as not to be formulas."""

from sentilare.readers.fields import OCCURRENCE, SENTENCE_SENTIMENT, TERM, Fields, get, has, plain
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import is_blank
from sentilare.spreadsheet import unescape_formula

OPINION_COLUMNS = ("opinion", "opinion_polarity", "opinion_occurrence")
"""A row's opinion is about the row's term, if it has one."""


def has_signature(row: Fields) -> bool:
    return has(row, TERM) and has(row, OCCURRENCE, SENTENCE_SENTIMENT)


def convert(file: RowFile, row: Fields) -> Fields:
    row = {key: unescape_formula(cell) if type(cell) is str else cell for key, cell in row.items()}
    if not all(has(row, (plain(column),)) for column in OPINION_COLUMNS[:2]):
        return row
    text, polarity, occurrence = (get(row, (plain(column),)) for column in OPINION_COLUMNS)
    if is_blank(text) and is_blank(polarity):
        return row | {"opinions": []}
    links = [] if is_blank(get(row, TERM)) else [0]
    opinion = {"text": text, "polarity": polarity, "occurrence": occurrence, "aspects": links}
    return row | {"opinions": [opinion]}
