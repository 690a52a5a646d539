"""What `sentilare predict` prints: a JSON line for each input, whatever became of it."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from sentilare.batching import chunks
from sentilare.inference.predictor import EXAMPLES_AT_ONCE, Predictor
from sentilare.models.heads.head import label_fields
from sentilare.records import Example, Prediction, Rejected
from sentilare.tasks import POLARITY_TASKS, SENTIMENT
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
    answers = iter(model.answers([e for e in examples if not _is_bare(e, model.task)], model.task))
    for row in rows:
        if isinstance(row, Rejected):
            yield {"id": row.id, "error": str(row)}
        elif _is_bare(row, model.task):
            yield {"id": row.id, "label": None}
        elif isinstance(answer := next(answers), Prediction):
            yield {"id": row.id, **_fields(row, answer, model)}
        else:
            yield {"id": row.id, "error": str(answer)}


def _is_bare(example: Example, task: str) -> bool:
    return task in POLARITY_TASKS and not (example.span or example.category)


def _fields(example: Example, answer: Prediction, model: Predictor) -> dict[str, Any]:
    if not model.spec.is_joint:
        return model.heads[model.task].fields(example, answer)
    if example.span or example.category:
        return label_fields(example, answer)
    return {
        **(label_fields(example, answer) if SENTIMENT in model.heads else {}),
        "aspects": list(map(asdict, answer.aspects)),
        "categories": list(map(asdict, answer.categories)),
    }
