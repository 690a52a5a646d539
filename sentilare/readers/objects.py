"""Reviews that a program holds already: texts, dicts, and tables or columns of pandas and Arrow."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from sentilare.errors import SentilareError
from sentilare.readers.fields import RATING, TEXT, find_column, find_id_column, get
from sentilare.readers.messages import BadRow, show_all
from sentilare.readers.values import to_name, to_rating
from sentilare.records import Analysis, Rejected, Review


def blank_analyses(reviews: Iterable[Any]) -> Iterator[Analysis]:
    """For each review, an analysis that holds nothing else as yet."""
    if isinstance(reviews, str | bytes):
        raise SentilareError("`analyze` takes texts, not one text. Write `analyze([text], ...)`.")
    if isinstance(reviews, Mapping):
        raise SentilareError("`analyze` takes several reviews, not one dict. Write `[review]`.")
    if isinstance(reviews, pa.Table | pa.RecordBatch):
        reviews = (row for part in pa.table(reviews).to_batches(1024) for row in part.to_pylist())
    elif hasattr(reviews, "columns"):  # Iterating over a DataFrame would give its columns' names.
        reviews = _frame_rows(reviews)
    return starmap(_blank, enumerate(reviews))


def _frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    if not hasattr(frame, "itertuples"):
        raise SentilareError(
            f"Pass one column of this {type(frame).__name__}, or its rows as dicts."
        )
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise SentilareError(f"The table has two columns of one name, among {show_all(names)}.")
    return (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))


def _blank(index: int, row: Any) -> Analysis:
    if isinstance(row, Rejected):
        return Analysis(id=row.id, text="", error=str(row))
    if isinstance(row, Review):
        blank = Analysis(id=row.id, text=row.text, rating=row.rating, group=row.group)
        return replace(blank, date=row.date, kept=row.kept)
    if not isinstance(row := _plain(row), Mapping):
        return Analysis(id=None, text=_text(row, index))
    fields = {str(name): _plain(value) for name, value in row.items()}
    try:
        text, id_column = find_column(tuple(fields), TEXT), find_id_column(tuple(fields))
        rating = to_rating(get(fields, RATING))[0]
    except BadRow as fault:
        raise SentilareError(f"The input at index {index}: {fault}.") from fault
    if text is None:
        raise SentilareError(
            f"The input at index {index} has no text among {show_all(fields)}. "
            "Name that column `text`, or pass it alone."
        )
    name = to_name(fields[id_column]) if id_column else None
    return Analysis(id=name, text=_text(fields[text], index), rating=rating)


def _plain(value: Any) -> Any:
    """As a Python value. Each library's mark of a missing one becomes None."""
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, np.generic):
        value = value.item()
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def _text(value: Any, index: int) -> str:
    if not isinstance(value, str | None):
        raise SentilareError(f"The input at index {index} is {reprlib.repr(value)}, not a text.")
    return value or ""
