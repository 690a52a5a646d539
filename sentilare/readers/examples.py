"""The examples of a task, from a benchmark's files or a user's own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from sentilare.errors import SentilareError
from sentilare.readers import aspects, shapes
from sentilare.readers.fields import CATEGORY, START, TERM, has
from sentilare.readers.formats import labelstudio
from sentilare.readers.labelled import CONFLICT, IGNORED_NOTE, InputRow, input_rows, joined_rows
from sentilare.readers.messages import BadRow, Notes, printable
from sentilare.readers.options import DEFAULT_OPTIONS, LabelOptions
from sentilare.records import Example, Labelled, Rejected
from sentilare.tasks import (
    ASPECT_TASKS,
    CATEGORY_POLARITY,
    JOINT,
    POLARITY_TASKS,
    SENTIMENT,
    TERM_POLARITY,
    TERM_TASKS,
    joint_tasks,
)

_OWN_ASPECT = {TERM_POLARITY: (TERM, START), CATEGORY_POLARITY: (CATEGORY,)}
_ROWS_TO_SURVEY = 5000


def read_examples(
    path: str,
    task: str,
    options: LabelOptions = DEFAULT_OPTIONS,
    *,
    none_class: bool = False,
    categories: Sequence[str] = (),
) -> list[Example]:
    """Read labelled data. Any bad row or missing label is an error.

    `none_class` gives category-polarity in BERT-IL's form: every category for every sentence.
    Those are the file's own, and the `categories` of a model or its training data.
    """
    if none_class and task != CATEGORY_POLARITY:
        raise SentilareError(f"a class `none` exists only for category-polarity, not for {task}")
    notes, place = Notes(), printable(path)
    rows = list(joined_rows(path, task, options, notes))
    if task in ASPECT_TASKS and rows and not any(map(_has_labels, rows)):
        what = "aspect terms" if task in TERM_TASKS else "categories"
        raise SentilareError(f"{place}: has no {what}, which {task} needs")
    if none_class:
        examples = aspects.with_none_class(rows, categories)
    else:
        examples = [example for row in rows for example in _examples_of(row, task)]
    if task in POLARITY_TASKS and not none_class:
        listed, distinct = sum(len(row.tasks[task]) for row in rows), len(examples)
        examples = [example for example in examples if example.label not in CONFLICT]
        notes.count("left out {} of the aspects, as repeats", place, listed - distinct)
        conflicts = distinct - len(examples)
        notes.count("left out {} of the aspects, as labelled conflict", place, conflicts)
        notes.finish()
    if not examples:
        raise SentilareError(f"{place}: holds no examples")
    return examples


def stream_examples(
    path: str, task: str, options: LabelOptions = DEFAULT_OPTIONS
) -> Iterator[Example | Rejected]:
    """Yield an item for each input to predict, in order: a row or, for polarity, an aspect.

    A label is kept where the row has a readable one. A row with no aspect comes as its bare text.
    """
    previous: Example | None = None
    for row in input_rows(path, None if task == JOINT else task, options, Notes()):
        if isinstance(row, Rejected):
            yield row
            continue
        try:
            examples = _inputs(row, _asked_task(row) if task == JOINT else task, previous)
        except BadRow as fault:
            yield row.rejected(fault)
        else:
            previous = examples[-1]
            yield from examples


def tasks_in(path: str, options: LabelOptions = DEFAULT_OPTIONS) -> list[str]:
    """Name the tasks of a joint model that the first rows of an input have labels for."""
    if path == "-":
        raise SentilareError("several tasks cannot share standard input; give a file")
    found: set[str] = set()
    fault: Rejected | None = None
    for row in islice(input_rows(path, None, options, Notes(quiet=True)), _ROWS_TO_SURVEY):
        if isinstance(row, Rejected):
            fault = fault or row
        elif not shapes.holds_several_texts(row.file.columns):
            for task in (task for task in joint_tasks() if task not in found):
                try:
                    if row.has_columns(task) and _has_labels(row.checked_labels(task)):
                        found.add(task)
                except BadRow as error:
                    fault = fault or (None if task == SENTIMENT else row.rejected(error))
    if fault and not found:
        raise SentilareError(str(fault))
    return [task for task in joint_tasks() if task in found]


def _has_labels(row: Labelled) -> bool:
    return any(e.label != frozenset() for examples in row.tasks.values() for e in examples)


def _examples_of(row: Labelled, task: str) -> list[Example]:
    """Give one example for the row or, for a polarity task, one for each distinct aspect."""
    ((listed_under, examples),) = row.tasks.items()
    if task != listed_under:
        return [aspects.finding_example(row, listed_under)]
    return aspects.distinct(examples) if task in POLARITY_TASKS else examples


def _inputs(row: InputRow, task: str, previous: Example | None) -> list[Example]:
    example = row.example(task, keep_empty=True)
    if row.fields.get(labelstudio.UNLABELLED):
        return [example]
    if task not in POLARITY_TASKS:
        with suppress(BadRow):
            if not (labelled := row.labels(example, task)).partial:
                return _examples_of(labelled, task) or [example]
        return [example]
    labelled = row.labels(example, task)
    row.file.notes.count(IGNORED_NOTE, row.place, labelled.ignored)
    if labelled.partial and not (_has_labels(labelled) or labelled.ignored):
        raise BadRow("the aspect to judge is missing")
    named = _examples_of(labelled, task)
    if labelled.partial and previous and previous.text == example.text:
        named = [replace(aspect, id=previous.id) for aspect in named]
    return named or [example]


def _asked_task(row: InputRow) -> str:
    """Name what a row asks of a joint model: to judge its aspect, or else to say all it can."""
    named = (task for task, names in _OWN_ASPECT.items() if has(row.fields, *names))
    return next(named, SENTIMENT)
