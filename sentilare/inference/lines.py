"""What `sentilare predict` prints: a JSON line for each input, whatever became of it."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.inference.predictor import EXAMPLES_AT_ONCE, Predictor, asked_task
from sentilare.readers.examples import stream_examples
from sentilare.readers.options import LabelOptions
from sentilare.readers.rows import read_ahead
from sentilare.records import Example, Prediction, Rejected
from sentilare.stored.header import read_header
from sentilare.tasks import JOINT, POLARITY_TASKS, SENTIMENT

logger = logging.getLogger(__name__)


def predict_file(
    model: Path, path: str, options: LabelOptions, int8: bool = False
) -> Iterator[dict[str, Any]]:
    """Stream a model's answer for each input of a file, in order.

    An unreadable row gives its `error`. If most rows do, blank ones aside, it raises at the end.
    """
    task = read_header(model)[0].task  # If it has none, Predictor names the cure.
    rows = read_ahead(stream_examples(path, task, options)) if task else ()

    predictor = Predictor(model, int8=int8)
    readable = unreadable = bare = 0
    first_error = None
    for chunk in chunks(rows, EXAMPLES_AT_ONCE):
        for row, line in zip(chunk, _lines(predictor, chunk), strict=True):
            first_error = first_error or line.get("error")
            unreadable += "error" in line
            readable += "error" not in line and isinstance(row, Example) and bool(row.text.strip())
            bare += "label" in line and line["label"] is None
            yield line
    if unreadable > readable:
        raise SentilareError(
            f"{unreadable:,} of {unreadable + readable:,} rows could not be read. "
            f"The first is: {first_error}"
        )
    if bare:
        logger.warning("%d rows name no aspect to judge. `analyze` finds them itself.", bare)
    if unreadable:
        logger.warning("%d rows could not be read. Their results name the cause.", unreadable)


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
    if (task := asked_task(model.task, example)) != JOINT:
        return model.heads[task].fields(example, answer)
    sentiment = model.heads[SENTIMENT].fields(example, answer) if SENTIMENT in model.heads else {}
    lists = {"aspects": answer.aspects, "categories": answer.categories, **answer.found}
    return sentiment | {name: list(map(asdict, items)) for name, items in lists.items()}
