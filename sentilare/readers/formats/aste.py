"""ASTE's triplet files: `The soup was cold .####[([1], [3], 'NEG')]`, a sentence a line."""

import ast
import re
from typing import Any

from sentilare.readers.fields import Fields
from sentilare.readers.messages import BadRow, show
from sentilare.readers.row_file import RowFile, Rows

_SEPARATOR = "####"
_SIGNATURE = re.compile(r"#### ?\[(?:\(\[\d|\]\s*$)")
_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def has_signature(file: RowFile) -> object:
    return _SIGNATURE.search(file.first_lines[0]) and not file.first_lines[0].startswith('{"')


def read(file: RowFile) -> Rows:
    return file.parse_lines(_parse)


def _parse(line: str) -> Fields:
    text, _, listed = line.strip().rpartition(_SEPARATOR)
    tokens = [token.span() for token in re.finditer(r"\S+", text)]
    try:
        triplets = [
            (_span(term, tokens), _span(opinion, tokens), _POLARITIES[sign])
            for term, opinion, sign in ast.literal_eval(listed.strip())
        ]
    except (ValueError, TypeError, KeyError, SyntaxError, RecursionError, MemoryError) as error:
        cause = "not a sentence, #### and a list of ([term's words], [opinion's words], 'POS')"
        raise BadRow(cause, show(listed)) from error
    polarities: dict[tuple[int, int], str] = {}
    for term, _, polarity in triplets:
        if polarities.setdefault(term, polarity) != polarity:
            polarities[term] = "conflict"
    terms = sorted(polarities)
    return {
        "text": text,
        "aspects": [{"start": s, "end": e, "polarity": polarities[s, e]} for s, e in terms],
        "opinions": [
            {"start": start, "end": end, "polarity": polarity, "aspects": [terms.index(term)]}
            for term, (start, end), polarity in triplets
        ],
    }


def _span(indexes: Any, tokens: list[tuple[int, int]]) -> tuple[int, int]:
    """Some releases list every word of a span, and others only its first and last."""
    if not (
        indexes and all(type(index) is int and index in range(len(tokens)) for index in indexes)
    ):
        raise BadRow("a triplet names a word that the sentence lacks", show(indexes))
    return tokens[min(indexes)][0], tokens[max(indexes)][1]
