"""Labelled sentences that are easy to read and correct: `- The [screen]- cracked.`"""

import re
from collections.abc import Sequence

from sentilare.readers.fields import Fields
from sentilare.readers.messages import BadRow, show
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Aspect, Rejected

SIGNS = {"+": "positive", "-": "negative", "=": "neutral", "?": None}
_TEXT = r"(?:[^\[\]\\]|\\.)"
_PART = re.compile(rf"({_TEXT}++)|\[({_TEXT}++)\]([-+=?])|(.)")


def read(file: RowFile) -> Rows:
    return (row for row in file.parse_lines(_parse) if isinstance(row, Rejected) or row[1])


def line_of(text: str, sentiment: str | None, aspects: Sequence[Aspect]) -> str:
    """Write a text of one line in the markup. Its aspects must be in order and apart."""
    signs = {name: sign for sign, name in SIGNS.items()}
    parts, done = [signs[sentiment], " "], 0
    for aspect in aspects:
        before, term = text[done : aspect.start], text[aspect.start : aspect.end]
        parts += _escaped(before), f"[{_escaped(term)}]{signs[aspect.polarity]}"
        done = aspect.end
    return "".join([*parts, _escaped(text[done:])])


def _escaped(text: str) -> str:
    return re.sub(r"[\[\]\\]", r"\\\g<0>", text)


def _parse(line: str) -> Fields:
    if (line := line.strip()).startswith("#"):
        return {}
    if line[0] not in SIGNS or not line[1:2].isspace():
        raise BadRow("a line must start with +, -, = or ?, and a space", show(line))
    texts, aspects, length = [], [], 0
    for found in _PART.finditer(marked := line[2:].lstrip()):
        plain, term, sign, stray = found.groups()
        if stray:
            cause = r"a term must be [in brackets] and end in +, -, = or ?; write \[ for a bracket"
            raise BadRow(cause, show(marked[found.start() :]))
        texts.append(re.sub(r"\\([\[\]\\])", r"\1", plain or term))
        start, length = length, length + len(texts[-1])
        if term:
            place = {"start": start, "end": length}
            aspects.append({"term": texts[-1], **place, "polarity": SIGNS[sign]})
    return {"text": "".join(texts), "label": SIGNS[line[0]], "aspects": aspects}
