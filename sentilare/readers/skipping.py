"""Passes over a file or a sheet that has no text column, unless it seems to hold reviews."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields, plain
from sentilare.readers.messages import show
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import is_blank, to_rating
from sentilare.records import Polarity
from sentilare.text.verdicts import plain_verdict

# The names of files, sheets and columns whose prose describes something, and judges nothing.
_DESCRIPTIVE = re.compile(
    r"notes?|about|info\w*|instructions?|legend|cover|(data)?dictionary|codebook|metadata|summary"
    r"|\w*(description|name|title|address)|definition|meaning|questions?|categories|features"
)
_LOWER_CASE_WORD = re.compile(r"[^\W\dA-Z_]+(?:['’]\w+)?[.,;:!?]*")


def skip(file: RowFile, reason: str, first_rows: Sequence[Fields] = ()) -> None:
    """Count the file as left out, or stop the run if its first rows seem to be reviews."""
    if (column := review_column(file, first_rows)) is not None:
        cure = "name only the files to read"
        if file.source.sheet:
            cure = f"name only the sheets to read, as {file.name.rpartition('/')[0]}/SHEET"
        raise SentilareError(
            f"{file.name}: seems to hold reviews under {show(column)}, which would not be read. "
            f"Give --text-field once for each name that the text goes by, or {cure}"
        )
    file.notes.say(f"skipped {file.name}: {reason}")
    kind = "sheet" if file.source.sheet else "file"
    cause = "with no reviews" if first_rows else "of another kind"
    file.notes.leave_out(f"{kind} {cause}", file.name)


def review_column(file: RowFile, rows: Sequence[Fields]) -> str | None:
    """Return the name of a column that seems to hold reviews, at any depth, or None."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for name, value in _leaves("", list(rows)):
        columns[name].append(value)
    if "reviewcount" in map(plain, columns):  # Businesses, products or users, as in Yelp's files.
        return None
    # A product's rating is a mean, and a review's is a whole number.
    ratings = (to_rating(cell)[0] for cell in columns.get(file.rating_column((*columns,)), ()))
    is_rated = {rating % 1 for rating in ratings if rating is not None} == {0}
    has_scores = any(map(_holds_scores, columns.values()))
    for name, values in columns.items():
        texts = [value for value in values if isinstance(value, str) and value.strip()]
        # A catalogue praises too, but it neither complains nor has a score beside each text.
        verdicts = Counter(plain_verdict(text) for text in set(texts) if " " in text)
        judged = verdicts[Polarity.NEGATIVE] + verdicts[Polarity.POSITIVE] * has_scores
        if judged >= max(2, len(texts) / 3):
            return name
        prose = len({text for text in texts if is_prose(text) and _says_something(text)})
        is_descriptive = any(map(_DESCRIPTIVE.fullmatch, map(plain, (name, file.source.path.stem))))
        is_page_of_notes = len(columns) == 1 and is_prose(name) and prose < 10
        is_enough = (
            prose > 0 if is_rated else prose > 1 and not (is_descriptive or is_page_of_notes)
        )
        if is_enough and (4 * prose >= len(texts) or prose >= 10):
            return name
    return None


def _holds_scores(values: Sequence[Any]) -> bool:
    """Tell ratings under any name from row numbers, which do not repeat."""
    scores = [to_rating(value)[0] for value in values if not is_blank(value)]
    return len(set(scores)) < len(scores) and all(score in range(11) for score in scores)


def _says_something(text: str) -> bool:
    """Tell a short review from a caption such as "Dark blue" or "Number of reviews"."""
    return text.count(" ") > 2 or text[-1] in ".!?。！" or bool(plain_verdict(text))


def is_prose(text: str) -> bool:
    """Tell a sentence from a name, an address or a code, which have few words in lower case."""
    words = text[:500].split()
    lower_case = sum(bool(_LOWER_CASE_WORD.fullmatch(word)) for word in words)
    return (len(words) > 1 and 2 * lower_case >= len(words)) or text.endswith(("!", "。", "！"))


def _leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield name, value
    elif depth < 8:
        inner = value.items() if isinstance(value, dict) else ((name, v) for v in value[:200])
        for key, part in inner:
            yield from _leaves(name if key.isdigit() else key, part, depth + 1)
