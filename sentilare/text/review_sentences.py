"""Finds where annotator 2's sentences end, from the words' marks and the line breaks.

Stored corpora and models depend on these rules, so a change needs a new annotator.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from sentilare.arrays import Array
from sentilare.text.review_words import HAS_CONTENT, LEVEL_BITS, TRAILS

_LIST_ITEM = re.compile(r"""[^\w\s"'“(\[$£€₹]|\(?\d{1,2}[.)](?!\d)|\(?[a-z]\)""")
# Words that suggest that a sentence continues across a line break.
_NEVER_LAST = {"a", "an", "the", "and", "or", "but", "my", "our", "your", "their", "than", "&"}
_SELDOM_LAST = {
    *("of", "to", "in", "on", "at", "for", "with", "from", "by", "as", "that", "which", "because"),
    *("is", "are", "was", "were", "be", "been", "has", "have", "had", "very", "really", "so"),
    *("i", "we", "they", "not", "if", "when", "would", "could", "will"),
}
_SELDOM_FIRST = {"and", "or", "of", "to", "than", "that", "which", "was", "were", "is", "are"}
_WRAP_WIDTHS = range(30, 133)


def sentence_ends(marks: Array, line_ends: Array, text_bounds: Array) -> Array:
    """Return the index just past each word that ends a sentence, given those at line breaks."""
    opens, ends = marks & (1 << LEVEL_BITS) - 1, (marks & ~HAS_CONTENT) >> LEVEL_BITS
    # A word is judged together with the stops, closing quotes and emoji that follow it.
    leads = np.flatnonzero(opens != TRAILS)
    stops = (
        leads[1:][np.minimum.reduceat(ends, leads)[:-1] <= opens[leads[1:]]]
        if len(leads)
        else leads
    )
    cuts = np.unique(np.concatenate([stops, line_ends, text_bounds]))

    # A list's number or a row of stars is no sentence: it joins the next one, or else the last.
    content = np.concatenate([[0], np.cumsum(marks & HAS_CONTENT > 0)])
    text_end = text_bounds[np.searchsorted(text_bounds, cuts[1:])]
    before, after = np.diff(content[cuts]), content[text_end] - content[cuts[1:]]
    kept: Array = cuts[1:][(before > 0) & (after > 0)]
    return kept


def line_ends(texts: Sequence[str]) -> list[int]:
    """Find the line breaks that end a sentence, as offsets into the texts joined by a space."""
    origins = accumulate((len(text) + 1 for text in texts), initial=0)
    return [
        origin + end for text, origin in zip(texts, origins, strict=False) for end in _breaks(text)
    ]


def _breaks(text: str) -> Iterator[int]:
    whole = text.splitlines(keepends=True)
    if len(whole) < 2:
        return
    lines, ends = [line.strip() for line in whole], list(accumulate(map(len, whole)))
    first = 0
    for index, line in enumerate([*lines, ""]):
        if not line:
            if index - first > 1:
                yield from (ends[first + i] for i in _paragraph_breaks(lines[first:index]))
            if first < index < len(lines):
                yield ends[index - 1]
            first = index + 1


def _paragraph_breaks(lines: list[str]) -> Iterator[int]:
    """Yield the index of each line that its writer ended, and that no program merely wrapped."""
    width = max(map(len, lines))
    firsts = [line.split(maxsplit=1)[0] for line in lines[1:]]
    # The slack allows for fonts in which letters differ in width.
    full = [
        width in _WRAP_WIDTHS and len(line) + 1 + len(first) > 0.85 * width
        for line, first in zip(lines, firsts, strict=False)
    ]
    is_prose = lines[-1].rstrip("\"')”").endswith((".", "!", "?"))
    # One long line shows nothing: some line is always the longest.
    is_wrapped = sum(full) > 1 and any(
        is_full and first[0].islower() for is_full, first in zip(full, firsts, strict=True)
    )
    for index, (line, first) in enumerate(zip(lines, firsts, strict=False)):
        last = line.rsplit(maxsplit=1)[-1]
        if _LIST_ITEM.match(first) or line.endswith(":"):
            goes_on = False
        elif last in _NEVER_LAST or line.endswith(",") or (is_wrapped and full[index]):
            goes_on = True
        elif first[0].islower():
            goes_on = last.lower() in _SELDOM_LAST or first in _SELDOM_FIRST
            goes_on |= is_prose and (full[index] or line.count(" ") > 1)
        else:
            goes_on = is_prose and full[index] and (last in _SELDOM_LAST or first == "I")
        if not goes_on:
            yield index
