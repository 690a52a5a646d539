"""The names that columns go by, and the values in them."""

import math
import re
import reprlib
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from sentilare.readers.lines import MAX_TEXT_BYTES, TOO_LONG, Fields
from sentilare.records import Rejected

Names = tuple[str, ...]
"""Groups of plain names, separated by spaces. A name in an earlier group wins."""

TEXT: Names = (
    "text",
    "reviewtext reviewbody reviewcontent reviewstext",
    "review sentence",
    "body comment comments content feedback reviews tweet",
)
RATING: Names = (
    "rating stars",
    "overall overallrating ratings reviewrating reviewscore reviewsrating star starrating",
    "score",
)
ID: Names = ("reviewid", "id", "sentenceid pairid inputstoryid")
LABEL: Names = ("label", "labels", "sentiment", "polarity", "class")

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})")  # 1,234 could be a thousand.
_NOT_OF_THE_NAME = re.compile(r"\(.*\)|[\W_]")


class BadRow(Exception):
    """A row's fault. Whoever knows its place turns it into a Rejected."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause} ({detail})" if detail else cause)
        self.cause, self.detail = cause, detail

    def at(self, file: str, line: int, fields: Fields) -> Rejected:
        column = find_id_column(tuple(fields))
        row_id = to_name(fields[column]) if column else None
        return Rejected(file=file, line=line, cause=self.cause, detail=self.detail, id=row_id)


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without case, punctuation or a unit: `Star Rating (1-5)` is `starrating`."""
    return _NOT_OF_THE_NAME.sub("", name).casefold() or name.strip()


def vocabulary(*all_names: Names) -> frozenset[str]:
    return frozenset(name for names in all_names for group in names for name in group.split())


def find_column(
    columns: Iterable[str], names: Names, chosen: str | None = None, flag: str | None = None
) -> str | None:
    """Return the column that the user has `chosen`, or else the one with the best of `names`."""
    columns = list(columns)
    if chosen in columns:
        return chosen
    for group in names if chosen is None else (plain(chosen),):
        found = [column for column in columns if plain(column) in group.split()]
        if len(found) > 1:
            cure = f"choose one with {flag}" if flag else "rename one"
            raise BadRow(f"two columns could hold the same thing; {cure}", list_columns(found))
        if found:
            return found[0]
    return None


@lru_cache(maxsize=256)
def find_id_column(columns: tuple[str, ...]) -> str | None:
    """Return the best column of ids. A tie is no reason to stop: the first will do."""
    by_name = {plain(column): column for column in reversed(columns)}
    return next((by_name[name] for name in " ".join(ID).split() if name in by_name), None)


def list_columns(columns: Iterable[str]) -> str:
    shown = [show(column) for column in columns]
    return ", ".join(shown[:20]) + (", ..." if len(shown) > 20 else "")


def show(value: Any) -> str:
    """A value for a message: short, on one line, and safe to print."""
    return reprlib.repr(value)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def to_number(value: Any) -> float | None:
    """Read a finite number, with a decimal point or comma. Anything else gives None."""
    if isinstance(value, str):
        value = value.strip().replace("\N{MINUS SIGN}", "-")
        if not (_NUMBER.fullmatch(value) or _DECIMAL_COMMA.fullmatch(value)):
            return None
        value = value.replace(",", ".")
    elif type(value) not in (float, int, Decimal):
        return None
    try:
        number = float(value)
    except OverflowError:
        return None
    return number if math.isfinite(number) else None


def to_name(value: Any) -> str | None:
    """Read an id or a group as a string, or None if it is blank."""
    if type(value) is not str:
        if value is None or value != value:  # NaN is how pandas writes a gap.
            return None
        value = int(value) if isinstance(value, float) and value.is_integer() else value
    return mend(str(value).strip()) or None


def to_text(value: Any, *, keep_empty: bool) -> str:
    """Read a text. It is a different object only if lone surrogates had to be replaced."""
    if type(value) is not str:
        if value is not None:
            raise BadRow("the text is not a string", show(value))
        value = ""
    if not keep_empty and (not value or value.isspace()):
        raise BadRow("the text is empty")
    text = mend(value)
    if len(text) > MAX_TEXT_BYTES // 4 and len(text.encode()) > MAX_TEXT_BYTES:
        raise BadRow(TOO_LONG)
    return text


def mend(text: str) -> str:
    """Replace the halves of emoji that JSON can hold and UTF-8 cannot. Offsets stay as they are."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)
    return text
