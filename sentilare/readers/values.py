"""A row's values, found by their common names and read as labels, lists and positions."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sentilare.readers.fields import (
    BadRow,
    Names,
    find_column,
    is_blank,
    list_columns,
    show,
    to_name,
    to_number,
)
from sentilare.readers.lines import Fields

# What spreadsheets and data frames leave where a value is missing.
_GAPS = {"nan", "n/a", "null", "#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"}
_find_column = lru_cache(maxsize=1024)(find_column)


def has(columns: Iterable[str], names: Names) -> bool:
    return _find_column(tuple(columns), names) is not None


def get(fields: Fields, names: Names, chosen: str | None = None, flag: str | None = None) -> Any:
    """Return the value in the best column of `names`, or None if there is no such column."""
    column = _find_column(tuple(fields), names, chosen, flag)
    return None if column is None else fields[column]


def require(
    fields: Fields, what: str, names: Names, chosen: str | None = None, flag: str | None = None
) -> Any:
    """Return the value in a column that has to be there."""
    column = _find_column(tuple(fields), names, chosen, flag)
    if column is None:
        wanted = chosen or names[0].split()[0]
        raise BadRow(f"the {what} is missing", f"no {wanted!r} among {list_columns(fields)}")
    return fields[column]


def to_class(value: Any) -> str | None:
    """Read a class name, or None if it is blank. 3, 3.0 and "3" are one class."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | dict):
        raise BadRow("the label is not a single name or number", show(value))
    number = to_number(value)
    name = to_name(value if number is None else number)
    return None if name is None or name.casefold() in _GAPS else name


def to_index(value: Any, what: str) -> int | None:
    """Read a position that counts from 0, or None if it is blank."""
    if is_blank(value):
        return None
    number = to_number(value)
    if number is None or number < 0 or not number.is_integer():
        raise BadRow(f"the {what} is not a whole number from 0", show(value))
    return int(number)


def to_list(value: Any, what: str) -> list[Any]:
    """Read a list. A CSV cell holds one as JSON, or as names with semicolons between."""
    if is_blank(value):
        return []
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [name.strip() for name in value.split(";") if name.strip()]
    try:
        items = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        raise BadRow(f"the {what} are not a JSON list", show(value))
    return items
