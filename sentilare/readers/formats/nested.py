"""Rows that lie inside a JSON object, and fields that lie inside a row.

Both are looked for only where the rows, as they are, lack what the user wants.
"""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from sentilare.readers.fields import Fields, find_id_column
from sentilare.readers.messages import BadRow, Unusable, show, show_all
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Rejected

_MAX_DEPTH = 6


def flatten(fields: Fields, depth: int = 0) -> Fields:
    """`{"review": {"text": ...}}` becomes `{"review.text": ...}`."""
    flat: Fields = {}
    for key, value in fields.items():
        if isinstance(value, dict) and value and depth < _MAX_DEPTH:
            flat |= {f"{key}.{name}": inner for name, inner in flatten(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


def has_texts(file: RowFile, rows: list[Fields]) -> bool:
    return any(
        isinstance(value, str) and file.is_text_column(key)
        for row in rows
        for key, value in row.items()
    )


def needs_flattening(file: RowFile, first_rows: list[Fields]) -> bool:
    names_a_path = any("." in name and name not in file.columns for name in file.chosen_names)
    return names_a_path or not has_texts(file, first_rows)


def path_to_rows(file: RowFile, first_rows: list[Fields]) -> tuple[str, ...] | None:
    """The keys that lead to the one collection of texts in an API's answer, or in each page."""
    if not first_rows or has_texts(file, first_rows):
        return None
    alone = len(first_rows) == 1
    paths = {path: None for row in first_rows for path in _paths(file, row, alone, ())}
    if not paths or has_texts(file, [flatten(row) for row in first_rows]):
        return None
    if len(paths) > 1:
        names = show_all(".".join(path) for path in paths)
        raise Unusable(f"holds texts under each of {names}; save the one you want by itself")
    return next(iter(paths))


def rows_at(file: RowFile, pages: Rows, path: tuple[str, ...]) -> Rows:
    """A parsed object has no lines, so these rows go by their numbers."""
    numbers = count(1)
    for page in pages:
        if isinstance(page, Rejected):
            yield page
            continue
        value: Any = page[1]
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, list | dict):
            yield file.rejected(page[0], BadRow("the rows are missing", show(".".join(path))))
        for row in _members(file, value):
            number, fault = next(numbers), BadRow("not a JSON object")
            yield (number, row) if isinstance(row, dict) else file.rejected(number, fault)


def _paths(
    file: RowFile, value: Any, alone: bool, path: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """Only in an object that is `alone` in its file can keys be ids, rather than nested fields."""
    if isinstance(value, list) or alone:
        rows = [row for row in islice(_members(file, value), 200) if isinstance(row, dict)]
        if has_texts(file, rows):
            yield path
            return
    if isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _paths(file, inner, alone, (*path, key))
    elif isinstance(value, list) and has_texts(file, [flatten(row) for row in rows]):
        yield path


def _members(file: RowFile, value: Any) -> Iterator[Any]:
    """The rows of a list, of an object of columns as pandas writes, or of an object by id."""
    if not isinstance(value, dict):
        yield from value if isinstance(value, list) else ()
        return
    parts = list(value.values())
    if not parts or not all(type(part) is type(parts[0]) in (list, dict) for part in parts):
        return
    columns = [part if isinstance(part, dict) else dict(enumerate(part)) for part in parts]
    texts = [
        column for name, column in zip(value, columns, strict=True) if file.is_text_column(name)
    ]
    is_table = texts and all(column.keys() == texts[0].keys() for column in columns)
    if is_table and all(str(i).isdigit() and not isinstance(v, dict) for i, v in texts[0].items()):
        for index in columns[0]:
            yield {name: column[index] for name, column in zip(value, columns, strict=True)}
    elif isinstance(parts[0], dict):
        for key, row in value.items():
            yield row if find_id_column(tuple(row)) else {"id": key, **row}
