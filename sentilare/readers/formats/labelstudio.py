"""Label Studio's exports: full JSON, and JSON-MIN and CSV, which have a column for each control."""

from typing import Any

from sentilare.readers.fields import TERMS, Fields, has
from sentilare.readers.messages import BadRow
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import from_json

UNLABELLED = "no annotation"
"""The field that marks a task that was cancelled or never done. It is no example of no aspects."""


def has_signature(row: Fields) -> bool:
    return _is_task(row) or (not has(row, TERMS) and any(map(_spans_in, row.values())))


def convert(file: RowFile, row: Fields) -> Fields:
    if _is_task(row):
        return _task(file, row)
    spans = {key: found for key, value in row.items() if (found := _spans_in(value))}
    others = {key: v for key, v in row.items() if key not in spans and (key, v) != ("label", "")}
    return {**others, "aspects": [_aspect(span) for found in spans.values() for span in found]}


def _is_task(row: Fields) -> bool:
    return isinstance(row.get("data"), dict) and ("annotations" in row or "predictions" in row)


def _task(file: RowFile, row: Fields) -> Fields:
    fields = {**row["data"], "id": row.get("id"), "aspects": []}
    try:
        done = [one for one in row.get("annotations") or () if not one.get("was_cancelled")]
        if not done:
            return {**fields, UNLABELLED: True}
        if len(done) > 1:
            file.notes.count(
                "took the ground truth, or else the last annotation, in {} of the tasks", file.name
            )
        for result in max(done[::-1], key=lambda one: bool(one.get("ground_truth")))["result"]:
            value = result.get("value", {})
            if "start" in value:
                fields["aspects"] += [_aspect(value)] if "labels" in value else []
            elif "choices" in value or "rating" in value:
                kind, usual = ("choices", "label") if "choices" in value else ("rating", "rating")
                name = result.get("from_name")
                fields[name if name in file.chosen_names else usual] = value[kind]
    except (AttributeError, KeyError, TypeError) as error:
        raise BadRow("the annotations are not as Label Studio writes them") from error
    return fields


def _spans_in(value: Any) -> list[Fields]:
    match spans := from_json(value):
        case [{"start": _, "end": _, "labels": _}, *_] if all(type(s) is dict for s in spans):
            return list(spans)
    return []


def _aspect(span: Fields) -> Fields:
    names = {"term": "text", "start": "start", "end": "end", "polarity": "labels"}
    return {ours: span.get(theirs) for ours, theirs in names.items()}
