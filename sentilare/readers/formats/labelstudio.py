"""Reads Label Studio's full JSON, and its JSON-MIN and CSV with a column for each control."""

from itertools import chain, islice
from typing import Any

from sentilare.readers.fields import TERMS, Fields, has
from sentilare.readers.messages import BadRow
from sentilare.readers.row_file import RowFile, Rows
from sentilare.readers.values import from_json, is_blank
from sentilare.records import Rejected

UNLABELLED = "no annotation"
"""The field that marks a task that was cancelled or never done. It is no example of no aspects."""
_SEVERAL = "took the ground truth, or else the newest annotation, in {} of the tasks"


def has_signature(row: Fields) -> bool:
    if _is_task(row):
        return True
    return not has(row, TERMS) and (_is_annotation(row) or any(map(_spans_in, row.values())))


def convert(file: RowFile, row: Fields) -> Fields:
    if _is_task(row):
        return _task(file, row)
    spans = {key: found for key, value in row.items() if (found := _spans_in(value))}
    others = {k: _answer(v) for k, v in row.items() if k not in spans and (k, v) != ("label", "")}
    if _is_annotation(row) and is_blank(row["annotation_id"]):
        others[UNLABELLED] = True
    return {**others, "aspects": [_aspect(span) for found in spans.values() for span in found]}


def tidy(file: RowFile, rows: Rows) -> Rows:
    """Keep one row for each task. JSON-MIN and CSV have one for each annotation, newest first."""
    first = list(islice(rows, 200))
    # A project that asks only for ratings or choices does not say that its texts have no terms.
    has_spans = any(row[1]["aspects"] for row in first if not isinstance(row, Rejected))
    task, repeats = None, 0
    for row in chain(first, rows):
        if not isinstance(row, Rejected):
            previous, task = task, row[1].get("id") if _is_annotation(row[1]) else None
            repeats = repeats + 1 if task == previous and not is_blank(task) else 0
            if repeats:
                file.notes.count(_SEVERAL, file.name, repeats == 1)
                continue
            if not (has_spans := has_spans or bool(row[1]["aspects"])):
                del row[1]["aspects"]
        yield row


def _is_annotation(row: Fields) -> bool:
    return "annotation_id" in row and "annotator" in row and "lead_time" in row


def _answer(value: Any) -> Any:
    """Unwrap a rating, or several choices."""
    match from_json(value):
        case [{"rating": answer}] | {"choices": answer}:
            return answer
    return value


def _is_task(row: Fields) -> bool:
    return isinstance(row.get("data"), dict) and ("annotations" in row or "predictions" in row)


def _task(file: RowFile, row: Fields) -> Fields:
    fields = {**row["data"], "id": row.get("id"), "aspects": []}
    try:
        done = [work for work in row.get("annotations") or () if not work.get("was_cancelled")]
        if not done:
            return {**fields, UNLABELLED: True}
        file.notes.count(_SEVERAL, file.name, len(done) > 1)
        for result in max(done[::-1], key=lambda work: bool(work.get("ground_truth")))["result"]:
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
