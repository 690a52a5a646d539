"""What the Python functions take as reviews: paths, or reviews that the program holds."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.memory import HeldReviews
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Analysis, Rejected, Review

_LOOKS_LIKE_PATH = re.compile(r"s3://.+|[^\s]*(\.[a-z]\w{1,6}|[/*])")


def as_inputs(reviews: Any) -> tuple[Any, ...]:
    """Give a command's `inputs` from a path, a list of paths, a table, or a list of texts."""
    several = [reviews] if isinstance(reviews, str | os.PathLike) else reviews
    if several is not reviews or (isinstance(several, list | tuple) and all(map(is_path, several))):
        return tuple(map(os.fspath, several))
    held = reviews if isinstance(reviews, HeldReviews) else HeldReviews(reviews)
    return (held,)


def as_texts_or_file(reviews: Any) -> Any:
    """For `analyze`, whose lists of strings are always texts, whatever they look like."""
    if isinstance(reviews, str) and not is_path(reviews):
        raise SentilareError("`analyze` takes texts, not one text. Write `analyze([text], ...)`.")
    is_list = isinstance(reviews, list | tuple) and reviews
    names_files = is_list and all(isinstance(given, os.PathLike) for given in reviews)
    return reviews if is_path(reviews) or names_files else HeldReviews(reviews)


def is_path(value: Any) -> bool:
    """Tell a path from a review's text. A mistyped path must still be reported as one."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    return bool(_LOOKS_LIKE_PATH.fullmatch(value)) or os.path.exists(value)  # noqa: PTH110


def blank_analyses(reviews: Iterable[Any]) -> Iterator[Analysis]:
    """Give each review an analysis that holds nothing else as yet."""
    if isinstance(reviews, str | bytes):
        raise SentilareError("`analyze` takes texts, not one text. Write `analyze([text], ...)`.")
    if not isinstance(reviews, ReviewStream):
        reviews = ReviewStream([HeldReviews(reviews)], keep_empty=True, dated=True, strict=False)
    return (blank_analysis(row, number) for number, row in enumerate(reviews, 1))


def blank_analysis(review: Review | Rejected, row: int) -> Analysis:
    if isinstance(review, Rejected):
        return Analysis(id=review.id, text="", error=str(review), row=row)
    return Analysis(
        id=review.id or None,
        text=review.text,
        rating=review.rating,
        group=review.group,
        row=row if review.id else None,  # A bare text comes from no table.
        date=review.date,
        kept=review.kept,
        origin=review.origin,
    )
