"""Sentences for a joint model: all the labels that a row has, or the question that it asks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers import aspects
from sentilare.readers.examples import (
    CONFLICT,
    Row,
    check_dashes,
    check_spelling,
    labelled_rows,
    labelled_sentence,
    may_have_sentiment,
)
from sentilare.readers.fields import LABEL, RATING, SENTENCE_SENTIMENT, get
from sentilare.readers.messages import BadRow, Notes, printable, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.values import is_blank, is_probability
from sentilare.records import Example, with_chances
from sentilare.tasks import CATEGORIES, CATEGORY_POLARITY, SENTIMENT, TERM_POLARITY, TERMS

_POLARITY_TASK = {TERMS: TERM_POLARITY, CATEGORIES: CATEGORY_POLARITY}
_Parts = dict[str, aspects.Sentence]
"""What a row says of its sentiment, terms and categories, by the task of finding them."""


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    tasks: dict[str, list[Example]]
    """A task is absent if the row has no column for it."""


def read_labelled(path: str, options: LabelOptions, *, quiet: bool = False) -> Iterator[Labelled]:
    """Stream a file's sentences. Any bad row is an error.

    Rows that hold one aspect each are joined by their text, and so wait in memory until the end.
    """
    notes, place = Notes(quiet=quiet), printable(path)
    waiting: dict[str, _Parts] = {}
    spellings: dict[str, dict[str, tuple[str, Row]]] = {}
    for row in labelled_rows(path, None, options, notes):
        try:
            parts = _parts(row)
            for task, part in parts.items():
                check_spelling(
                    part, _POLARITY_TASK.get(task, task), row, spellings.setdefault(task, {})
                )
        except BadRow as fault:
            raise SentilareError(str(row.rejected(fault))) from fault
        if ignored := sum(part.ignored for part in parts.values()):
            row.tally("left out {} of the labels, as --ignore-label asks", ignored)
        if not any(part.partial for part in parts.values()):
            yield from _labelled(parts, notes, place)
            continue
        first = waiting.setdefault(next(iter(parts.values())).example.text, {})
        for task, part in parts.items():
            if first.setdefault(task, part) is not part:
                first[task].aspects += part.aspects
            if get(row.fields, SENTENCE_SENTIMENT) and _differ(first[task], part):
                cause = "an earlier row gives this text another sentence_sentiment"
                raise SentilareError(str(row.rejected(BadRow(cause))))
    for seen in spellings.values():
        check_dashes(seen)
    for parts in waiting.values():
        yield from _labelled(parts, notes, place)
    notes.finish()


def _parts(row: Row) -> _Parts:
    tasks = [task for task in _POLARITY_TASK if aspects.has_columns(row.fields, task, row.options)]
    parts = {task: labelled_sentence(row, task) for task in tasks}
    if not is_blank(own := get(row.fields, SENTENCE_SENTIMENT)):
        fields = {**row.fields, row.options.label_field or "label": own}
        parts[SENTIMENT] = labelled_sentence(row._replace(fields=fields), SENTIMENT)
    elif not parts or _has_sentiment(row):
        parts[SENTIMENT] = labelled_sentence(row, SENTIMENT)
    if any(aspect.target for part in parts.values() for aspect in part.aspects if part.sentihood):
        raise BadRow(
            "a joint model has no head for a category's target", "use --task category-polarity"
        )
    for aspect in (aspect for part in parts.values() for aspect in part.aspects):
        if not (aspect.probability is None or is_probability(aspect.probability)):
            raise BadRow("an aspect's probability is not from 0 to 1", show(aspect.probability))
    return parts


def _differ(one: aspects.Sentence, other: aspects.Sentence) -> bool:
    return one.example.label != other.example.label


def _has_sentiment(row: Row) -> bool:
    """Beside aspects, a sentence's own sentiment is optional."""
    options = row.options
    labels = (
        get(row.fields, LABEL, options.label_field),
        get(row.fields, RATING, options.rating_field),
    )
    return may_have_sentiment(row) and any(
        not is_blank(one) and type(one) is not list for one in labels
    )


def _found(part: aspects.Sentence, task: str) -> Example:
    """The example of finding a sentence's terms, or its categories."""
    (example,) = aspects.examples_of(part, task)
    if all(aspect.probability is None for aspect in part.aspects):
        return example
    chances: dict[Any, float] = {
        one.span or one.category: 1.0 if one.probability is None else float(one.probability)
        for one in part.aspects
    }
    likely = frozenset(name for name, chance in chances.items() if chance > 0.5)
    return with_chances(replace(example, label=likely), chances)


def _labelled(parts: _Parts, notes: Notes, place: str) -> Iterator[Labelled]:
    tasks: dict[str, list[Example]] = {}
    for task, part in parts.items():
        if task == SENTIMENT:
            tasks |= {} if part.ignored else {task: [part.example]}
            continue
        tasks[task] = [_found(part, task)]
        every = aspects.examples_of(part, _POLARITY_TASK[task])
        judged = [one for one in every if one.label is not None and one.label not in CONFLICT]
        tasks[_POLARITY_TASK[task]] = judged
        note = "learned no polarity from {} aspects that have none, or are labelled conflict"
        notes.count(note, place, len(every) - len(judged))
    if tasks:
        yield Labelled(next(iter(parts.values())).example.text, tasks)
