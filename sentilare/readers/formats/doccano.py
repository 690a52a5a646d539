"""doccano's spans, as `[start, end, label]` or as `entities`. Its classes need no converting."""

from typing import Any

from sentilare.readers.fields import TERMS, Fields, has
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import from_json


def has_signature(row: Fields) -> object:
    return not has(row, TERMS) and _spans(row)


def convert(file: RowFile, row: Fields) -> Fields:
    spans = _spans(row, *file.chosen_names)
    aspects = [_as_aspect(span) or span for found in spans.values() for span in found]
    return {key: value for key, value in row.items() if key not in spans} | {"aspects": aspects}


def _spans(row: Fields, *chosen: str) -> dict[str, list[Any]]:
    values = {key: from_json(row.get(key)) for key in ("entities", "label", "labels", *chosen)}
    return {key: v for key, v in values.items() if type(v) is list and any(map(_as_aspect, v))}


def _as_aspect(span: Any) -> Fields | None:
    match span:
        case [start, end, str(label)] | {"start_offset": start, "end_offset": end, "label": label}:
            return {"start": start, "end": end, "polarity": label} if type(start) is int else None
    return None
