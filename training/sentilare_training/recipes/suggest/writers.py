"""Pre-labelled sentences for a person to correct, in forms that the readers take back."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sentilare.readers.formats import marked
from sentilare.readers.spans import mentions
from sentilare.records import Aspect
from sentilare_eval.report.text import inert

COLUMNS = ("text", "term", "polarity", "occurrence", "sentence_sentiment")
_UNJUDGED = "neutral"  # A labelling tool's span must have some label.


class Suggestion(NamedTuple):
    text: str
    sentiment: str | None
    aspects: Sequence[Aspect]


def _table(suggestions: Sequence[Suggestion]) -> Iterator[Sequence[str | int | None]]:
    """A row for each term. There are no offsets, which an edit of the term would make wrong."""
    yield COLUMNS
    for text, sentiment, aspects in suggestions:
        if not aspects:
            yield text, None, None, None, sentiment
        for number, aspect in enumerate(aspects):
            starts = mentions(text, aspect.term)
            nearest = min(starts, key=lambda start: abs(start - aspect.start))
            occurrence = starts.index(nearest) + 1 if len(starts) > 1 else None
            yield text, aspect.term, aspect.polarity, occurrence, None if number else sentiment


def write_csv(suggestions: Sequence[Suggestion], path: Path) -> None:
    # Escaping would part a term from its sentence, and one that looks like a formula is no term.
    plain = [
        one._replace(aspects=[a for a in one.aspects if inert(a.term) == a.term])
        for one in suggestions
    ]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [inert(cell) if isinstance(cell, str) else cell for cell in row]
            for row in _table(plain)
        )


def write_workbook(suggestions: Sequence[Suggestion], path: Path) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    for row in _table(suggestions):
        sheet.append(row)
    for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
        cell.data_type, cell.quotePrefix = "s", True  # Never a formula, even once it is edited.
    for column, width in zip("ABCDE", (110, 28, 12, 12, 20), strict=True):
        sheet.column_dimensions[column].width = width
    sheet.freeze_panes = "A2"
    book.save(path)


def write_marked(suggestions: Sequence[Suggestion], path: Path) -> None:
    head = "# Model-labelled. + is positive, - negative and = neutral: - The [screen]- cracked.\n"
    lines = (marked.line_of(*one) + "\n" for one in suggestions)
    path.write_text(head + "".join(lines), encoding="utf-8-sig")


def write_labelstudio(suggestions: Sequence[Suggestion], path: Path) -> None:
    """As predictions, so that a task counts only once someone has submitted it."""

    def results(one: Suggestion) -> Iterator[dict[str, Any]]:
        for number, aspect in enumerate(one.aspects):
            value = {"start": aspect.start, "end": aspect.end, "text": aspect.term}
            value["labels"] = [aspect.polarity or _UNJUDGED]
            yield {"id": f"term{number}", "from_name": "label", "type": "labels", "value": value}
        if one.sentiment:
            value = {"choices": [one.sentiment]}
            yield {"id": "sentiment", "from_name": "sentiment", "type": "choices", "value": value}

    tasks = [
        {
            "data": {"text": one.text},
            "predictions": [{"result": [part | {"to_name": "text"} for part in results(one)]}],
        }
        for one in suggestions
    ]
    path.write_text(json.dumps(tasks, indent=1) + "\n", encoding="utf-8")


def write_doccano(suggestions: Sequence[Suggestion], path: Path) -> None:
    rows = (
        {"text": text, "label": [[a.start, a.end, a.polarity or _UNJUDGED] for a in aspects]}
        for text, _, aspects in suggestions
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


WRITERS: dict[str, Callable[[Sequence[Suggestion], Path], None]] = {
    ".csv": write_csv,
    ".xlsx": write_workbook,
    ".marked": write_marked,
    ".json": write_labelstudio,
    ".jsonl": write_doccano,
}
