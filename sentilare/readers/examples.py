"""The examples of a task, from a benchmark's files or a user's own."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers import aspects, shapes
from sentilare.readers.aspects import Sentence
from sentilare.readers.fields import CATEGORY, RATING, START, TERM, Fields, has
from sentilare.readers.formats import imdb, labelstudio
from sentilare.readers.messages import BadRow, Notes, printable, show
from sentilare.readers.options import DEFAULT_OPTIONS, LabelOptions
from sentilare.readers.row_file import RowFile
from sentilare.readers.rows import RowFiles
from sentilare.readers.values import Ignored
from sentilare.records import Example, Rejected
from sentilare.tasks import CATEGORY_TASKS, JOINT, POLARITY_TASKS, TASKS, TERM_TASKS

_ASPECT_TASKS = (*TERM_TASKS, *CATEGORY_TASKS)
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|val|test)(?![a-z])")
CONFLICT = ("conflict", "Conflict", "CONFLICT")
_OWN_ASPECT = {"aspect-polarity": (TERM, START), "category-polarity": (CATEGORY,)}
_ROWS_TO_SURVEY = 5000


class Row(NamedTuple):
    file: RowFile
    options: LabelOptions
    line: int
    fields: Fields
    position: int
    """Its number among all the input's rows, from 1."""

    def rejected(self, fault: BadRow) -> Rejected:
        return self.file.rejected(self.line, fault, self.fields)

    def tally(self, note: str, times: int = 1) -> None:
        self.file.notes.count(note, f"{self.file.name}, line {self.line}", times)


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
    if none_class and task != "category-polarity":
        raise SentilareError(f"a class `none` exists only for category-polarity, not for {task}")
    notes, place = Notes(), printable(path)
    sentences = list(_labelled_sentences(labelled_rows(path, task, options, notes), task))
    if task not in _ASPECT_TASKS:
        examples = [sentence.example for sentence in sentences]
    elif sentences and not any(sentence.aspects for sentence in sentences):
        what = "aspect terms" if task in TERM_TASKS else "categories"
        raise SentilareError(f"{place}: has no {what}, which {task} needs")
    elif none_class:
        examples = aspects.with_none_class(aspects.join_rows(sentences), categories)
    else:
        sentences = aspects.join_rows(sentences)
        every = [example for one in sentences for example in aspects.examples_of(one, task)]
        repeats = sum(len(one.aspects) for one in sentences) - len(every)
        notes.count(
            "left out {} of the aspects, as repeats", place, repeats * (task in POLARITY_TASKS)
        )
        examples = [example for example in every if example.label not in CONFLICT]
        notes.count(
            "left out {} of the aspects, as labelled conflict", place, len(every) - len(examples)
        )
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
    for row in _rows(path, None if task == JOINT else task, options, Notes()):
        if isinstance(row, Rejected):
            yield row
            continue
        try:
            examples = _unlabelled_examples(
                row, _asked_task(row) if task == JOINT else task, previous
            )
        except BadRow as fault:
            yield row.rejected(fault)
        else:
            previous = examples[-1]
            yield from examples


def tasks_in(path: str, options: LabelOptions = DEFAULT_OPTIONS) -> list[str]:
    """Name the sentiment and aspect tasks that the first rows of an input have labels for."""
    if path == "-":
        raise SentilareError("several tasks cannot share standard input; give a file")
    found: set[str] = set()
    fault: Rejected | None = None
    for row in islice(_rows(path, None, options, Notes(quiet=True)), _ROWS_TO_SURVEY):
        if isinstance(row, Rejected):
            fault = fault or row
        elif not shapes.holds_several_texts(row.file.columns):
            for task in (task for task in (*_ASPECT_TASKS, "sentiment") if task not in found):
                try:
                    found.update([task] if _serves(row, task) else ())
                except BadRow as error:
                    fault = fault or (row.rejected(error) if task in _ASPECT_TASKS else None)
    if fault and not found:
        raise SentilareError(str(fault))
    return [task for task in TASKS if task in found]


def _rows(
    path: str, task: str | None, options: LabelOptions, notes: Notes
) -> Iterator[Row | Rejected]:
    if task is not None and task not in TASKS:
        raise SentilareError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    text = shapes.text_names(task)
    files = RowFiles([path], options, text, shapes.COLUMN_NAMES, keep_blank=True, labelled=True)
    position = 0
    for file in files.open(notes):
        if imdb.UNLABELLED.search(file.name):
            notes.count("left out {} of IMDB's unlabelled reviews")
            continue
        for row in file.rows:
            position += 1
            yield row if isinstance(row, Rejected) else Row(file, options, *row, position)


def labelled_rows(
    given: str, task: str | None, options: LabelOptions, notes: Notes
) -> Iterator[Row]:
    """Any bad row is an error, as is a folder that mixes training and test data."""
    splits: set[str] = set()
    path = printable(given)
    for row in _rows(given, task, options, notes):
        if isinstance(row, Rejected):
            raise SentilareError(str(row))
        splits.update(_SPLIT_NAME.findall(row.file.name.removeprefix(path).lower())[:1])
        if len(splits) > 1 and row.file.name.startswith(path):
            names = " and ".join(sorted(splits))
            raise SentilareError(f"{path}: holds {names} data; add the name of one to the path")
        if row.fields.get(labelstudio.UNLABELLED):
            row.tally("left out {} of the tasks, as cancelled or not annotated")
        else:
            yield row


def _labelled_sentences(rows: Iterator[Row], task: str) -> Iterator[Sentence]:
    labels: dict[str, tuple[str, Row]] = {}
    for row in rows:
        try:
            sentence = labelled_sentence(row, task)
            check_spelling(sentence, task, row, labels)
        except BadRow as fault:
            raise SentilareError(str(row.rejected(fault))) from fault
        if sentence.ignored:
            row.tally("left out {} of the labels, as --ignore-label asks", sentence.ignored)
        if task in _ASPECT_TASKS or not sentence.ignored:
            yield sentence
    check_dashes(labels)


def labelled_sentence(row: Row, task: str) -> Sentence:
    options = row.options
    example = shapes.read_input(row.fields, task, options, row.position, keep_empty=False)
    if task not in _ASPECT_TASKS:
        try:
            example = shapes.with_label(example, row.fields, task, options, row.file.columns)
        except Ignored:
            return Sentence(example=example, aspects=[], ignored=1)
        return Sentence(example=example, aspects=[])
    sentence = aspects.read_sentence(example, row.fields, task, options)
    if task in POLARITY_TASKS and any(aspect.polarity is None for aspect in sentence.aspects):
        column = options.label_field or "polarity"
        raise BadRow("an aspect's polarity is missing", f"no {column!r}; see --label-field")
    return sentence


def check_spelling(
    sentence: Sentence, task: str, row: Row, seen: dict[str, tuple[str, Row]]
) -> None:
    """Positive and positive would silently become two classes, as would two encodings of é."""
    polarities = [aspect.polarity for aspect in sentence.aspects if task in POLARITY_TASKS]
    for name in (sentence.example.label, *polarities, *(a.category for a in sentence.aspects)):
        if isinstance(name, str):
            first, _ = seen.setdefault(unicodedata.normalize("NFKC", name).casefold(), (name, row))
            if first != name:
                what = "case" if first.casefold() == name.casefold() else "their Unicode form"
                raise BadRow(f"two labels differ only in {what}", f"{show(first)} and {show(name)}")


def check_dashes(seen: dict[str, tuple[str, Row]]) -> None:
    """At a file's end: a dash is a class only beside a plus, and else a missing label."""
    if "-" in seen and "+" not in seen:
        raise SentilareError(str(seen["-"][1].rejected(shapes.missing_label("-"))))


def _unlabelled_examples(row: Row, task: str, previous: Example | None) -> list[Example]:
    options = row.options
    example = shapes.read_input(row.fields, task, options, row.position, keep_empty=True)
    if row.fields.get(labelstudio.UNLABELLED):
        return [example]
    if task in POLARITY_TASKS:
        sentence = aspects.read_sentence(example, row.fields, task, options)
        row.tally("left out {} of the labels, as --ignore-label asks", sentence.ignored)
        if sentence.partial and not (sentence.aspects or sentence.ignored):
            raise BadRow("the aspect to judge is missing")
        if sentence.partial and previous and previous.text == example.text:
            sentence.example = replace(example, id=previous.id)
        return aspects.examples_of(sentence, task) or [example]
    with suppress(BadRow, Ignored):
        if task not in _ASPECT_TASKS:
            return [shapes.with_label(example, row.fields, task, options, row.file.columns)]
        sentence = aspects.read_sentence(example, row.fields, task, options)
        if not sentence.partial:
            return aspects.examples_of(sentence, task)
    return [example]


def _asked_task(row: Row) -> str:
    """A joint model judges the aspect that a row names, and else says all that it can."""
    named = (task for task, names in _OWN_ASPECT.items() if has(row.fields, *names))
    return next(named, "sentiment")


def may_have_sentiment(row: Row) -> bool:
    """In a table with a row for each aspect, `label` is the aspect's and not the text's."""
    return has(row.fields, RATING) or not has(row.fields, TERM, START, CATEGORY)


def _serves(row: Row, task: str) -> bool:
    if task == "sentiment":
        has_columns = may_have_sentiment(row)
    else:
        has_columns = aspects.has_columns(row.fields, task, row.options)
    sentence = labelled_sentence(row, task) if has_columns else None
    return bool(sentence and (sentence.aspects or sentence.example.label is not None))
