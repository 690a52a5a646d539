"""Finds the fields inside a row, and the rows inside a JSON object, as in an API's answer."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

from sentilare.readers.fields import Fields, find_id_column
from sentilare.readers.messages import BadRow, show, show_all
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Rejected

_MAX_DEPTH = 6


def flatten(fields: Fields, depth: int = 0) -> Fields:
    """Turn `{"review": {"text": ...}}` into `{"review.text": ...}`."""
    flat: Fields = {}
    for key, value in fields.items():
        if isinstance(value, dict) and value and depth < _MAX_DEPTH:
            flat |= {f"{key}.{name}": inner for name, inner in flatten(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


def has_texts(file: RowFile, rows: Iterable[Fields]) -> bool:
    items = (item for row in rows for item in row.items())
    return any(isinstance(value, str) and file.is_text_column(key) for key, value in items)


def hides_fields(file: RowFile, first_rows: list[Fields]) -> bool:
    """Say whether only flattening would show the text, or a field that the user names."""
    names_a_path = any("." in name and name not in file.columns for name in file.chosen_names)
    return names_a_path or not has_texts(file, first_rows)


def unwrap(file: RowFile, first_rows: list[Fields]) -> Rows | None:
    """Return the rows of the one collection of texts in a file's object, or in its pages."""
    if has_texts(file, chain(first_rows, map(flatten, first_rows))):
        return None
    is_alone = len(first_rows) == 1
    paths = {path: None for row in first_rows for path in _paths(file, row, is_alone, ())}
    if len(paths) > 1:
        names = show_all(".".join(path) for path in paths)
        raise BadRow(f"holds texts under each of {names}; save the one you want by itself")
    return _rows_at(file, file.rows, *paths) if paths else None


def _paths(file: RowFile, value: Any, is_alone: bool, path: Any) -> Iterator[tuple[str, ...]]:
    """Yield the keys that lead to each collection of texts.

    Only in an object that is alone in its file can keys be ids, rather than nested fields.
    """
    members = islice(_members(file, value), 200) if is_alone or isinstance(value, list) else ()
    rows = [row for row in members if isinstance(row, dict)]
    if has_texts(file, rows) or (isinstance(value, list) and has_texts(file, map(flatten, rows))):
        yield path
    elif isinstance(value, dict) and len(path) < _MAX_DEPTH:
        for key, inner in value.items():
            yield from _paths(file, inner, is_alone, (*path, key))


def _rows_at(file: RowFile, pages: Rows, path: tuple[str, ...]) -> Rows:
    """Yield the rows at a path in each page, by their numbers, since they have no lines."""
    numbers, fault = count(1), BadRow("not a JSON object")
    for page in pages:
        if isinstance(page, Rejected):
            yield page
            continue
        value: Any = page[1]
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, list | dict):
            yield file.rejected(page[0], BadRow("the rows are missing", show(".".join(path))))
        for row, number in zip(_members(file, value), numbers, strict=False):
            yield (number, row) if isinstance(row, dict) else file.rejected(number, fault)


def _members(file: RowFile, value: Any) -> Iterator[Any]:
    """Yield the rows of a list, of an object of columns as pandas writes, or of one by id."""
    if not isinstance(value, dict):
        yield from value if isinstance(value, list) else ()
    elif {type(part) for part in value.values()} in ({list}, {dict}):
        columns = {k: v if type(v) is dict else dict(enumerate(v)) for k, v in value.items()}
        texts = next((column for key, column in columns.items() if file.is_text_column(key)), {})
        if texts and not any(isinstance(text, dict | list) for text in texts.values()):
            for index in dict.fromkeys(index for column in columns.values() for index in column):
                yield {key: column.get(index) for key, column in columns.items()}
        else:
            for key, row in value.items():
                lacks_id = type(row) is dict and not find_id_column(tuple(row))
                yield {"id": key, **row} if lacks_id else row
