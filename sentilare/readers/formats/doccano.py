"""doccano's spans, as `[start, end, label]` or as `entities`. Its classes need no converting."""

from typing import Any

from sentilare.readers.fields import TERMS, Fields, has
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import from_json


def has_signature(file: RowFile, row: Fields) -> bool:
    return not has(row, TERMS) and any(map(_as_aspect, _spans(file, row)[1]))


def convert(file: RowFile, row: Fields) -> Fields:
    key, spans = _spans(file, row)
    if not any(map(_as_aspect, spans)):
        return {**row, "aspects": []}
    others = {name: value for name, value in row.items() if name != key}
    return {**others, "aspects": [_as_aspect(span) or span for span in spans]}


def _spans(file: RowFile, row: Fields) -> tuple[str | None, list[Any]]:
    for key in ("entities", "label", "labels", file.options.label_field):
        if key in row and isinstance(spans := from_json(row[key]), list) and spans:
            return key, spans
    return None, []


def _as_aspect(span: Any) -> Fields | None:
    match span:
        case [start, end, str(label)] | {"start_offset": start, "end_offset": end, "label": label}:
            return {"start": start, "end": end, "polarity": label}
    return None
