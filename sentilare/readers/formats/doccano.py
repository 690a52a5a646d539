"""Reads doccano's spans, as `[start, end, label]` or `entities`. Its classes are read as is."""

from collections.abc import Iterator, Sequence
from typing import Any

from sentilare.readers.fields import TERMS, Fields, has
from sentilare.readers.row_file import NumberedRow, RowFile
from sentilare.readers.spans import LIKELY_UTF16, OFFSETS
from sentilare.readers.values import from_json
from sentilare.records import Rejected

_LABEL_KEYS = ("aspects", "label", "labels", "entities")


def has_signature(row: Fields) -> object:
    return not has(row, TERMS) and _spans(row)


def convert(file: RowFile, row: Fields) -> Fields:
    spans = _spans(row, *file.chosen_names)
    unit = {OFFSETS: row.get(OFFSETS, LIKELY_UTF16)}
    every = (span for found in spans.values() for span in found)
    aspects = [aspect | unit if (aspect := _as_aspect(span)) else span for span in every]
    return {key: value for key, value in row.items() if key not in spans} | {"aspects": aspects}


def is_export(file: RowFile, first_rows: Sequence[Fields]) -> bool:
    """Say whether a file may be one member's part of an export, which has a file for each."""
    if file.source.named or not first_rows:
        return False
    return all(
        {"id", "text"} <= row.keys() and any(type(row.get(key)) is list for key in _LABEL_KEYS[1:])
        for row in first_rows
    )


def merge_members(files: Sequence[RowFile]) -> Iterator[RowFile]:
    """Keep each example once. doccano writes it into every member's file, labelled or not."""

    def key(row: NumberedRow) -> str:
        return repr((row[1].get("id"), row[1].get("text")))

    def merit(row: NumberedRow) -> tuple[bool, bool]:
        return any(map(row[1].get, _LABEL_KEYS)), "aspects" in row[1]

    members = [(file, list(file.rows)) for file in files]
    best: dict[str, tuple[NumberedRow, RowFile]] = {}
    for file, rows in members:
        for row in (row for row in rows if not isinstance(row, Rejected)):
            first, owner = best.setdefault(key(row), (row, file))
            if merit(row) > merit(first):
                best[key(row)] = row, file
            elif merit(row)[0] and owner is not file and row[1] != first[1]:
                note = "took the first member's labels for {} examples that several have labelled"
                file.notes.count(note, f"{file.name}, line {row[0]}")
    for file, rows in members:
        file.rows = (row for row in rows if isinstance(row, Rejected) or best[key(row)][1] is file)
        yield file


def _spans(row: Fields, *chosen: str) -> dict[str, list[Any]]:
    values = {key: from_json(row.get(key)) for key in ("entities", "label", "labels", *chosen)}
    return {key: v for key, v in values.items() if type(v) is list and any(map(_as_aspect, v))}


def _as_aspect(span: Any) -> Fields | None:
    match span:
        case [start, end, str(label)] | {"start_offset": start, "end_offset": end, "label": label}:
            return {"start": start, "end": end, "polarity": label} if type(start) is int else None
    return None
