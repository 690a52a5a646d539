"""What `sentilare predict` prints: a JSON line for each input, whatever became of it."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from sentilare.batching import chunks
from sentilare.predictor import EXAMPLES_AT_ONCE, Predictor
from sentilare.records import Example, Prediction, Rejected
from sentilare.tasks import POLARITY_TASKS
from sentilare_cli.results import warn_of_unreadable

logger = logging.getLogger(__name__)


def print_predictions(model: Predictor, rows: Iterable[Example | Rejected]) -> None:
    unreadable = bare = 0
    for some in chunks(rows, EXAMPLES_AT_ONCE):
        for line in _lines(model, some):
            unreadable += "error" in line
            bare += "label" in line and line["label"] is None
            print(json.dumps(line))
    if bare:
        logger.warning("%d rows name no aspect to judge. `analyze` finds them itself.", bare)
    warn_of_unreadable(unreadable)


def _lines(model: Predictor, rows: list[Example | Rejected]) -> Iterator[dict[str, Any]]:
    examples = (row for row in rows if isinstance(row, Example))
    answers = iter(model.answers([e for e in examples if not _is_bare(e, model.task)]))
    for row in rows:
        if isinstance(row, Rejected):
            yield {"id": row.id, "error": str(row)}
        elif _is_bare(row, model.task):
            yield {"id": row.id, "label": None}
        elif isinstance(answer := next(answers), Prediction):
            yield {"id": row.id, **_fields(row, answer, model.task)}
        else:
            yield {"id": row.id, "error": str(answer)}


def _is_bare(example: Example, task: str) -> bool:
    return task in POLARITY_TASKS and not (example.span or example.category)


def _fields(example: Example, answer: Prediction, task: str) -> dict[str, Any]:
    if task == "aspect-extraction":
        return {"aspects": [asdict(aspect) for aspect in answer.aspects]}
    span = example.span
    fields = {
        **({"term": example.text[span.start : span.end], **asdict(span)} if span else {}),
        "category": example.category,
        "target": example.target,
        "label": sorted(answer.label) if isinstance(answer.label, frozenset) else answer.label,
        "confidence": answer.confidence,
        "probabilities": answer.probabilities or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
