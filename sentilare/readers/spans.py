"""The place of an aspect term in its text, from its offsets, its words, or both."""

import re

from sentilare.readers.fields import END, OCCURRENCE, START, TERM, Fields, get
from sentilare.readers.messages import BadRow, show
from sentilare.readers.values import is_blank, mend, to_index
from sentilare.records import Span

OFFSETS = "offsets"
"""The key by which an aspect says what its offsets count: `utf-16`, or LIKELY_UTF16."""
LIKELY_UTF16 = "likely utf-16"
"""doccano counts UTF-16 units, but scripts write its form with characters."""


def read_span(text: str, fields: Fields, *, utf16: bool) -> Span:
    """Read an aspect's span. It has no space at either end, since no model's answer has."""
    given = get(fields, TERM)
    term = None if is_blank(given) else mend(str(given)).strip()
    start, end = to_index(get(fields, START), "start"), to_index(get(fields, END), "end")
    if term and start is None and end is None:
        return _mention(text, term, to_index(get(fields, OCCURRENCE), "occurrence"))
    if start is None or end is None:
        raise BadRow("an aspect needs its term, or both start and end")
    in_units = _trimmed(text, _from_utf16(text, start), _from_utf16(text, end))
    span = _trimmed(text, start, end)
    if fields.get(OFFSETS) == LIKELY_UTF16 and not utf16:
        fits_units = in_units and _is_whole(text, in_units)
        utf16 = bool(
            fits_units or span != Span(start, end) or not _is_whole(text, Span(start, end))
        )
    if utf16 or fields.get(OFFSETS) == "utf-16":
        span = in_units
    if term:  # It shows what the offsets count.
        for reading in (span, in_units):
            if reading and text[reading.start : reading.end] == term:
                return reading
        detail = f"{start} to {end} is {show(text[start:end])}, not {show(term)}"
        raise BadRow("the offsets disagree with their term", detail)
    is_exact = span and _is_whole(text, span) and span.end - span.start == end - start
    if in_units and in_units != span and _is_whole(text, in_units) and not is_exact:
        words = f"{show(text[in_units.start : in_units.end])}, not {show(text[start:end])}"
        raise BadRow("the offsets seem to count UTF-16 units; give --offsets utf-16", words)
    if not span:
        raise BadRow("the offsets are not a stretch of the text", f"{start} to {end}")
    return span


def _trimmed(text: str, start: int, end: int) -> Span | None:
    words = text[start:end]
    if end > len(text) or not words.strip():
        return None
    return Span(end - len(words.lstrip()), start + len(words.rstrip()))


def _from_utf16(text: str, offset: int) -> int:
    """Turn an offset in UTF-16 units, in which most emoji count as two, into an index."""
    if text.isascii():
        return offset
    units = text[:offset].encode("utf-16-le")[: 2 * offset]
    return len(units.decode("utf-16-le", "ignore")) + offset - len(units) // 2


def _is_whole(text: str, span: Span) -> bool:
    """Whether it starts and ends with a word's first and last letters."""
    before, after = text[max(0, span.start - 1) : span.start], text[span.end : span.end + 1]
    inside = text[span.start].isalnum() and text[span.end - 1].isalnum()
    return inside and not before.isalnum() and not after.isalnum()


def mentions(text: str, term: str) -> list[int]:
    """Find where a term starts. Whole words come first: "rice" is not found in "price"."""
    escaped = re.escape(term)
    whole = rf"(?<!\w)(?={escaped}(?!\w))"
    patterns = (whole, f"(?i){whole}", f"(?={escaped})")
    starts = ([found.start() for found in re.finditer(pattern, text)] for pattern in patterns)
    return next(filter(None, starts), [])


def _mention(text: str, term: str, occurrence: int | None) -> Span:
    if not (starts := mentions(text, term)):
        raise BadRow("the term is not in the text", show(term))
    if occurrence is None and len(starts) > 1:
        cure = "give its start and end, or its occurrence"
        raise BadRow(f"the term occurs more than once; {cure}", show(term))
    if occurrence is not None and not 1 <= occurrence <= len(starts):
        detail = f"{show(term)} has occurrences 1 to {len(starts)}, not {occurrence}"
        raise BadRow("the term has no such occurrence", detail)
    start = starts[(occurrence or 1) - 1]
    return Span(start, start + len(term))
