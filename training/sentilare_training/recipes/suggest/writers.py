"""Pre-labelled sentences for a person to correct, in forms that the readers take back."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sentilare.readers.formats import marked
from sentilare.readers.formats.suggestions import OPINION_COLUMNS
from sentilare.readers.spans import OFFSETS, mentions
from sentilare.records import Aspect, Opinion
from sentilare.spreadsheet import escape_formula, unescape_formula

COLUMNS = ("text", "term", "polarity", "occurrence", "sentence_sentiment")
_Cell = str | int | None
_UNJUDGED = "neutral"  # A labelling tool's span must have some label.


class Suggestion(NamedTuple):
    text: str
    sentiment: str | None
    aspects: Sequence[Aspect]
    opinions: Sequence[Opinion] = ()


def _table(suggestions: Sequence[Suggestion]) -> Iterator[Sequence[_Cell]]:
    """Yield a row for each term and opinion, with no offsets, which an edit would make wrong."""
    has_opinions = any(suggestion.opinions for suggestion in suggestions)
    yield (*COLUMNS, *OPINION_COLUMNS * has_opinions)
    for text, sentiment, aspects, opinions in suggestions:
        pairs: list[tuple[Aspect | None, Opinion | None]] = []
        for index, aspect in enumerate(aspects):
            about = [opinion for opinion in opinions if index in opinion.aspects]
            pairs += [(aspect, opinion) for opinion in about] or [(aspect, None)]
        pairs += [(None, opinion) for opinion in opinions if not opinion.aspects]
        for number, (term, opinion) in enumerate(pairs or [(None, None)]):
            own = None if number else sentiment
            yield text, *_cells(text, term), own, *_cells(text, opinion) * has_opinions


def _cells(text: str, found: Aspect | Opinion | None) -> tuple[_Cell, ...]:
    """Give the words, their polarity and, if the text has them twice, which mention they are."""
    if found is None:
        return None, None, None
    starts = mentions(text, words := text[found.start : found.end])
    nearest = min(starts, key=lambda start: abs(start - found.start))
    return words, found.polarity, starts.index(nearest) + 1 if len(starts) > 1 else None


def write_csv(suggestions: Sequence[Suggestion], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
            for row in _table(suggestions)
        )


def write_workbook(suggestions: Sequence[Suggestion], path: Path) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    for row in _table(suggestions):
        sheet.append(row)
    for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
        if unescape_formula(cell.value) != cell.value:  # The reader would take it for guarded.
            cell.value = escape_formula(cell.value)
        cell.data_type, cell.quotePrefix = "s", True  # Never a formula, even once it is edited.
    for column, width in zip("ABCDEFGH", (110, 28, 12, 12, 20, 36, 18, 20), strict=True):
        sheet.column_dimensions[column].width = width
    sheet.freeze_panes = "A2"
    book.save(path)


def write_marked(suggestions: Sequence[Suggestion], path: Path) -> None:
    has_opinions = any(suggestion.opinions for suggestion in suggestions)
    example = "- The [screen]- " + ("{cracked}-(1)" if has_opinions else "cracked")
    head = f"# Model-labelled. + is positive, - negative and = neutral: {example}.\n"
    lines = (marked.line_of(*suggestion) + "\n" for suggestion in suggestions)
    path.write_text(head + "".join(lines), encoding="utf-8-sig")


def write_labelstudio(suggestions: Sequence[Suggestion], path: Path) -> None:
    """Write predictions, so that a task counts only once someone has submitted it.

    Label Studio's offsets count characters, as ours do.
    """

    def results(suggestion: Suggestion) -> Iterator[dict[str, Any]]:
        for number, aspect in enumerate(suggestion.aspects):
            value = {"start": aspect.start, "end": aspect.end, "text": aspect.term}
            value["labels"] = [aspect.polarity or _UNJUDGED]
            yield {"id": f"term{number}", "from_name": "label", "type": "labels", "value": value}
        if suggestion.sentiment:
            value = {"choices": [suggestion.sentiment]}
            yield {"id": "sentiment", "from_name": "sentiment", "type": "choices", "value": value}

    tasks = [
        {
            "data": {"text": suggestion.text},
            "predictions": [
                {"result": [part | {"to_name": "text"} for part in results(suggestion)]}
            ],
        }
        for suggestion in suggestions
    ]
    path.write_text(json.dumps(tasks, indent=1) + "\n", encoding="utf-8")


def write_doccano(suggestions: Sequence[Suggestion], path: Path) -> None:
    """Write spans in UTF-16 units, as doccano counts. It exports the key that says so again."""

    def span(text: str, aspect: Aspect) -> list[int | str]:
        units = [len(text[:at].encode("utf-16-le")) // 2 for at in (aspect.start, aspect.end)]
        return [*units, aspect.polarity or _UNJUDGED]

    rows = (
        {"text": text, "label": [span(text, aspect) for aspect in aspects], OFFSETS: "utf-16"}
        for text, _, aspects, _ in suggestions
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


WRITERS: dict[str, Callable[[Sequence[Suggestion], Path], None]] = {
    ".csv": write_csv,
    ".xlsx": write_workbook,
    ".marked": write_marked,
    ".json": write_labelstudio,
    ".jsonl": write_doccano,
}
