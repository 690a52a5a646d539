"""Lays analyses out as one flat table, for pandas, DuckDB or a spreadsheet."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

import pyarrow as pa

from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.records import Analysis, Aspect

_CONTEXT_LENGTH, _LONGEST_SENTENCE = 130, 500
_SCHEMA = pa.schema(
    {
        "row": pa.int64(),
        **dict.fromkeys(("id", "date"), pa.string()),
        "rating": pa.float64(),
        **dict.fromkeys(("group", "term", "polarity"), pa.string()),
        "confidence": pa.float64(),
        **dict.fromkeys(("start", "end"), pa.int64()),
        "sentence": pa.string(),
    }
)


def mention_table(analyses: Iterable[Analysis]) -> pa.Table:
    """Give a row for each term of each analysis, with its review's details and kept columns."""
    if not isinstance(analyses, Iterable) or isinstance(analyses, str):
        raise _not_analyses(analyses)
    rows = (row for pair in enumerate(analyses, 1) for row in _mentions(*pair))
    parts = [_SCHEMA.empty_table()]
    for chunk in chunks(rows, 4096):
        kept = dict.fromkeys(name for row in chunk for name in row if name not in _SCHEMA.names)
        schema = pa.schema([*_SCHEMA, *((name, pa.string()) for name in kept)])
        parts.append(pa.Table.from_pylist(chunk, schema))
    return pa.concat_tables(parts, promote_options="default")


def enclosing_sentence(review: Analysis, aspect: Aspect) -> tuple[int, int] | None:
    """Give the offsets of a term's sentence, or None if the analysis has none for it."""
    if not (index := bisect_right(review.sentences, aspect.start, key=attrgetter("start"))):
        return None
    sentence = review.sentences[index - 1]
    return sentence.start, max(sentence.end, aspect.end)


def sentence_of(text: str, start: int, end: int, first: int, last: int) -> str:
    """Quote the sentence from `first` to `last` or, if it is long, the stretch around a mention."""
    if last - first <= _LONGEST_SENTENCE:
        return text[first:last]
    opening = max(first, start - _CONTEXT_LENGTH)
    closing = min(last, end + _CONTEXT_LENGTH, opening + _LONGEST_SENTENCE)
    return "…" * (opening > first) + text[opening:closing] + "…" * (closing < last)


def _not_analyses(given: object) -> SentilareError:
    return SentilareError(
        f"`to_table` takes what `analyze` gives without `out`, not a {type(given).__name__}."
    )


def _mentions(number: int, review: Analysis) -> Iterator[dict[str, Any]]:
    if not isinstance(review, Analysis):
        raise _not_analyses(review)
    about = {name: getattr(review, name) for name in ("id", "date", "rating", "group")}
    about |= {f"kept_{k}" if k in _SCHEMA.names else k: v for k, v in review.kept.items()}
    for aspect in review.aspects:
        first, last = enclosing_sentence(review, aspect) or (0, len(review.text))
        own = {k: getattr(aspect, k) for k in ("term", "polarity", "confidence", "start", "end")}
        sentence = sentence_of(review.text, aspect.start, aspect.end, first, last)
        yield {"row": review.row or number, **about, **own, "sentence": sentence}
