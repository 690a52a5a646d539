"""Reads SetFit's aspect data: a `span`, and the `ordinal` of its occurrence, from 0."""

import re
from itertools import islice

from sentilare.readers.fields import START, TERM, TERMS, TEXT, Fields, get, has
from sentilare.readers.messages import BadRow, show
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import to_index


def has_signature(row: Fields) -> bool:
    return isinstance(get(row, ("span",)), str) and not has(row, TERMS, TERM, START)


def convert(file: RowFile, row: Fields) -> Fields:
    text, term = get(row, TEXT, *file.options.text_fields[:1]), get(row, ("span",))
    ordinal = to_index(get(row, ("ordinal",)), "ordinal")
    if ordinal is None or not (isinstance(text, str) and isinstance(term, str) and term):
        return {**row, "term": term}
    # SetFit counts every occurrence, also inside another word.
    occurrences = re.finditer(f"(?={re.escape(term)})", text)
    if not (found := next(islice(occurrences, min(ordinal, len(text)), None), None)):
        raise BadRow("the span does not occur that often", f"{show(term)}, ordinal {ordinal}")
    return {**row, "term": term, "start": found.start(), "end": found.start() + len(term)}
