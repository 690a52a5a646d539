"""Reads IMDB, where a file is a review, its folder the class, and its name has the rating."""

import re

from sentilare.readers.messages import Unusable
from sentilare.readers.row_file import MAX_ROW_CHARS, UNDECODABLE, RowFile, Rows

INDEX = re.compile(r"urls_(pos|neg|unsup)\.txt|imdber\.txt|imdb\.vocab|\w+bow\.feat")
"""The files beside the reviews, in lower case."""
UNLABELLED = re.compile(r"/unsup/\d+_0\.txt$")

_REVIEW = re.compile(r"(?:^|/)((?:(?:train|test)/)?(pos|neg|unsup)/\d+_(\d+))\.txt$")
_CLASSES = {"neg": "negative", "pos": "positive"}


def has_signature(file: RowFile) -> object:
    return _REVIEW.search(file.name)


def read(file: RowFile) -> Rows:
    if not (name := _REVIEW.search(file.name)):
        raise Unusable("is not named as IMDB's reviews are, like pos/12_9.txt")
    text = file.text().read(MAX_ROW_CHARS)
    if UNDECODABLE in text:
        raise file.encoding_error(1)
    label = _CLASSES.get(name[2])
    rating = int(name[3]) if label else None
    yield 1, {"id": name[1], "text": text.replace("<br />", "\n"), "label": label, "rating": rating}
