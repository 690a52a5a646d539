"""Labelled files as `Labelled` rows, for one task or for all that a row has labels for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers import aspects, shapes
from sentilare.readers import fields as names
from sentilare.readers.fields import Fields, get, has, plain, require
from sentilare.readers.formats import imdb, labelstudio
from sentilare.readers.label_checks import LabelChecks
from sentilare.readers.messages import BadRow, Notes, printable, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.row_file import RowFile
from sentilare.readers.rows import RowFiles
from sentilare.readers.values import Ignored, from_json, is_blank, is_probability, to_list
from sentilare.records import Example, Labelled, Rejected
from sentilare.tasks import (
    ASPECT_TASKS,
    CATEGORIES,
    POLARITY_TASKS,
    SENTIMENT,
    TASKS,
    TERMS,
    listed_outputs,
)

CONFLICT = ("conflict", "Conflict", "CONFLICT")
IGNORED_NOTE = "left out {} of the labels, as --ignore-label asks"
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|val|test)(?![a-z])")


class InputRow(NamedTuple):
    """A row of a file that may hold labels."""

    file: RowFile
    options: LabelOptions
    line: int
    fields: Fields
    position: int
    """Its number among all the input's rows, from 1."""

    def rejected(self, fault: BadRow) -> Rejected:
        return self.file.rejected(self.line, fault, self.fields)

    @property
    def place(self) -> str:
        return f"{self.file.name}, line {self.line}"

    def example(self, task: str, *, keep_empty: bool = False) -> Example:
        """Read its input, with no label."""
        return shapes.read_input(self.fields, task, self.options, self.position, keep_empty)

    def has_columns(self, task: str) -> bool:
        """Say whether it has columns that can be meant for a task of a joint model."""
        if column := TASKS[task].column:
            return _lists_spans(get(self.fields, (plain(column),)))
        if task in ASPECT_TASKS:
            return aspects.has_columns(self.fields, task, self.options)
        # In a table with a row for each aspect, `label` is the aspect's and not the text's.
        own_aspect = has(self.fields, names.TERM, names.START, names.CATEGORY)
        return has(self.fields, names.RATING) or not own_aspect

    def labels(self, example: Example, task: str) -> Labelled:
        """Read its labels for a task. Aspects are listed under their polarity task."""
        if task in ASPECT_TASKS:
            return aspects.read_aspects(example, self.fields, task, self.options)
        if column := TASKS[task].column:
            from sentilare.inference.heads import head_class

            items = to_list(require(self.fields, f"list of {column}", (plain(column),)), column)
            if strange := [item for item in items if not isinstance(item, dict)]:
                raise BadRow(f"one of the {column} is not an object", show(strange[0]))
            head = head_class(TASKS[task].joint_head)
            labelled = head.read_label(example, items, self.fields, self.options)
            return Labelled(example, {task: [labelled]}, partial=has(self.fields, names.TERM))
        try:
            example = shapes.with_label(example, self.fields, task, self.options, self.file.columns)
        except Ignored:
            return Labelled(example, {task: []}, ignored=1)
        return Labelled(example, {task: [example]})

    def checked_labels(self, task: str) -> Labelled:
        """Read its labels for one task, of which none may be missing."""
        labelled = self.labels(self.example(task), task)
        if task in POLARITY_TASKS and any(e.label is None for e in labelled.tasks[task]):
            column = self.options.label_field or "polarity"
            raise BadRow("an aspect's polarity is missing", f"no {column!r}; see --label-field")
        return labelled


def input_rows(
    path: str, task: str | None, options: LabelOptions, notes: Notes
) -> Iterator[InputRow | Rejected]:
    """Stream the rows of an input. Without a task, the text may be in any task's column."""
    if task is not None and task not in TASKS:
        raise SentilareError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    text, columns = shapes.text_names(task), {*shapes.COLUMN_NAMES, *listed_outputs().values()}
    files = RowFiles([path], options, text, columns, keep_blank=True, labelled=True)
    position = 0
    for file in files.open(notes):
        if imdb.UNLABELLED.search(file.name):
            notes.count("left out {} of IMDB's unlabelled reviews")
            continue
        for row in file.rows:
            position += 1
            yield row if isinstance(row, Rejected) else InputRow(file, options, *row, position)


def read_labelled(path: str, options: LabelOptions, *, quiet: bool = False) -> Iterator[Labelled]:
    """Stream a file's sentences, each with all the labels that a joint model can learn from."""
    notes = Notes(quiet=quiet)
    for row in joined_rows(path, None, options, notes):
        tasks: dict[str, list[Example]] = {}
        for task, examples in row.tasks.items():
            if task not in POLARITY_TASKS:
                tasks |= {task: examples} if examples else {}
                continue
            tasks[aspects.FINDING[task]] = [aspects.finding_example(row, task, soft=True)]
            distinct = aspects.distinct(examples)
            tasks[task] = [e for e in distinct if e.label is not None and e.label not in CONFLICT]
            note = "learned no polarity from {} aspects that have none, or are labelled conflict"
            notes.count(note, printable(path), len(distinct) - len(tasks[task]))
        if tasks:
            yield Labelled(row.example, tasks)
    notes.finish()


def joined_rows(
    path: str, task: str | None, options: LabelOptions, notes: Notes
) -> Iterator[Labelled]:
    """Stream the labels for a task or, without one, for all. Any bad row is an error.

    Rows that hold one aspect each are joined by their text, and so wait in memory until the end.
    A single task's rows all wait, which keeps their order.
    """
    waiting: dict[str | int, Labelled] = {}
    checks = LabelChecks(options, task)
    for row in _annotated_rows(path, task, options, notes):
        try:
            labelled = row.checked_labels(task) if task else _all_labels(row)
            checks.add(labelled, row.file, row.line)
            notes.count(IGNORED_NOTE, row.place, labelled.ignored)
            if not (task or labelled.partial):
                yield labelled
                continue
            first = waiting.setdefault(
                labelled.text if labelled.partial else row.position, labelled
            )
            if first is not labelled:
                _join(first, labelled)
                if get(row.fields, names.SENTENCE_SENTIMENT) and _own(first) != _own(labelled):
                    raise BadRow("an earlier row gives this text another sentence_sentiment")
        except BadRow as fault:
            raise SentilareError(str(row.rejected(fault))) from fault
    checks.finish()
    yield from waiting.values()


def _annotated_rows(
    given: str, task: str | None, options: LabelOptions, notes: Notes
) -> Iterator[InputRow]:
    """Stream the rows that someone has labelled. A folder must not mix training and test data."""
    splits: set[str] = set()
    path = printable(given)
    for row in input_rows(given, task, options, notes):
        if isinstance(row, Rejected):
            raise SentilareError(str(row))
        splits.update(_SPLIT_NAME.findall(row.file.name.removeprefix(path).lower())[:1])
        if len(splits) > 1 and row.file.name.startswith(path):
            mixed = " and ".join(sorted(splits))
            raise SentilareError(f"{path}: holds {mixed} data; add the name of one to the path")
        if row.fields.get(labelstudio.UNLABELLED):
            notes.count("left out {} of the tasks, as cancelled or not annotated", row.place)
        else:
            yield row


def _all_labels(row: InputRow) -> Labelled:
    labelled = Labelled(row.example(SENTIMENT), {})
    for task in filter(row.has_columns, (TERMS, CATEGORIES, *row.options.listed_outputs)):
        _join(labelled, row.labels(labelled.example, task))
    if not is_blank(own := get(row.fields, names.SENTENCE_SENTIMENT)):
        fields = {**row.fields, row.options.label_field or "label": own}
        _join(labelled, row._replace(fields=fields).labels(labelled.example, SENTIMENT))
    elif not labelled.tasks or _has_sentiment(row):
        _join(labelled, row.labels(labelled.example, SENTIMENT))
    if labelled.sentihood and any(e.target for task in labelled.tasks.values() for e in task):
        cure = "use --task category-polarity"
        raise BadRow("a joint model has no head for a category's target", cure)
    for probability in labelled.presence.values():
        if not (probability is None or is_probability(probability)):
            raise BadRow("an aspect's probability is not from 0 to 1", show(probability))
    return labelled


def _lists_spans(cell: object) -> bool:
    """Tell a head's list from a column that only has its name, as SentiHood's `opinions` has."""
    items = [] if cell == "" else from_json(cell)
    if not isinstance(items, list):
        return False
    return not items or any(
        type(item) is dict and has(item, names.START, ("text",)) for item in items
    )


def _has_sentiment(row: InputRow) -> bool:
    """Say whether a row gives its text's own sentiment, which beside aspects is optional."""
    labels = (
        get(row.fields, names.LABEL, row.options.label_field),
        get(row.fields, names.RATING, row.options.rating_field),
    )
    given = any(not is_blank(label) and type(label) is not list for label in labels)
    return given and row.has_columns(SENTIMENT)


def _own(row: Labelled) -> list[object]:
    return [example.label for example in row.tasks.get(SENTIMENT, ())]


def _join(first: Labelled, later: Labelled) -> None:
    """Add further labels of the same text. Lists add up, and of other labels the first holds."""
    for task, examples in later.tasks.items():
        if task in first.tasks and task in POLARITY_TASKS:
            first.tasks[task] += (replace(aspect, id=first.example.id) for aspect in examples)
        elif task in first.tasks and TASKS[task].column:
            (own,), (other,) = first.tasks[task], examples
            assert isinstance(own.label, frozenset) and isinstance(other.label, frozenset)
            first.tasks[task] = [replace(own, label=own.label | other.label)]
        first.tasks.setdefault(task, examples)
    first.presence |= later.presence
    first.partial |= later.partial
    first.sentihood |= later.sentihood
    first.ignored += later.ignored
