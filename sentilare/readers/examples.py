"""The examples of a task, from a benchmark's files or a user's own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers import aspects, shapes
from sentilare.readers.aspects import Sentence
from sentilare.readers.benchmark_rows import IMDB_UNLABELLED
from sentilare.readers.fields import RATING, BadRow, show
from sentilare.readers.lines import Fields
from sentilare.readers.options import DEFAULT_OPTIONS, ReadOptions
from sentilare.readers.rows import RowFile, RowFiles
from sentilare.readers.values import has
from sentilare.records import Example, Rejected
from sentilare.tasks import CATEGORY_TASKS, POLARITY_TASKS, TASKS, TERM_TASKS

_ASPECT_TASKS = (*TERM_TASKS, *CATEGORY_TASKS)
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|val|test)(?![a-z])")
_ROWS_TO_SURVEY = 5000


class _Row(NamedTuple):
    file: RowFile
    line: int
    fields: Fields
    position: int
    """Its number among all the input's rows, from 1."""


def read_examples(
    path: str,
    task: str,
    options: ReadOptions = DEFAULT_OPTIONS,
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
    sentences = list(_labelled_sentences(path, task, options))
    if task not in _ASPECT_TASKS:
        examples = [sentence.example for sentence in sentences]
    elif sentences and not any(sentence.aspects for sentence in sentences):
        raise _no_aspects(path, task)
    elif none_class:
        examples = aspects.with_none_class(aspects.join_rows(sentences), categories)
    else:
        examples = [
            example
            for sentence in aspects.join_rows(sentences)
            for example in aspects.examples_of(sentence, task)
            if example.label not in ("conflict", "Conflict", "CONFLICT")
        ]
    if not examples:
        raise SentilareError(f"{path}: holds no examples")
    return examples


def stream_examples(
    path: str, task: str, options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[Example | Rejected]:
    """Yield an item for each input to predict, in order: a row or, for polarity, an aspect.

    A label is kept where the row has a readable one. A row with no aspect comes as its bare text.
    """
    previous: Example | None = None
    for row in _rows(path, task, options):
        if isinstance(row, Rejected):
            batch: list[Example] | list[Rejected] = [row]
        else:
            try:
                batch = _unlabelled_examples(row, task, options, previous)
                previous = batch[-1]
            except BadRow as fault:
                batch = [fault.at(row.file.name, row.line, row.fields)]
        yield from batch


def tasks_in(path: str, options: ReadOptions = DEFAULT_OPTIONS) -> list[str]:
    """Name the sentiment and aspect tasks that the first rows of an input have labels for."""
    if path == "-":
        raise SentilareError("several tasks cannot share standard input; give a file")
    found: set[str] = set()
    for row in islice(_rows(path, None, options), _ROWS_TO_SURVEY):
        if not isinstance(row, Rejected):
            found.update(_tasks_of(row, options, known=found))
    return [task for task in TASKS if task in found]


def _rows(path: str, task: str | None, options: ReadOptions) -> Iterator[_Row | Rejected]:
    """Yield the rows for a task or, without one, for any task that has a single text."""
    if task is not None and task not in TASKS:
        raise SentilareError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    files = RowFiles([path], options, shapes.COLUMN_NAMES, keep_blank=True)
    position = 0
    for file in files:
        if task is None and shapes.holds_several_texts(file.columns):
            continue
        if IMDB_UNLABELLED.search(file.name):
            continue
        if files.holds_texts(file, shapes.text_names(task or "sentiment")):
            for row in file.rows:
                position += 1
                yield row if isinstance(row, Rejected) else _Row(file, *row, position)


def _labelled_sentences(path: str, task: str, options: ReadOptions) -> Iterator[Sentence]:
    splits: set[str] = set()
    spellings: dict[str, str] = {}
    for row in _rows(path, task, options):
        if isinstance(row, Rejected):
            raise SentilareError(str(row))
        splits.update(_SPLIT_NAME.findall(row.file.name.removeprefix(path).lower())[:1])
        if len(splits) > 1 and row.file.name.startswith(path):
            names = " and ".join(sorted(splits))
            raise SentilareError(f"{path}: holds {names} data; add the name of one to the path")
        try:
            sentence = _labelled_sentence(row, task, options)
            _check_spelling(sentence, spellings)
        except BadRow as fault:
            raise SentilareError(str(fault.at(row.file.name, row.line, row.fields))) from fault
        yield sentence


def _labelled_sentence(row: _Row, task: str, options: ReadOptions) -> Sentence:
    example = shapes.read_input(row.fields, task, options, row.position, keep_empty=False)
    if task not in _ASPECT_TASKS:
        label = shapes.read_label(row.fields, example, task, options, row.file.columns)
        return Sentence(example=replace(example, label=label), aspects=[])
    sentence = aspects.read_sentence(example, row.fields, task)
    if task in POLARITY_TASKS and any(aspect.polarity is None for aspect in sentence.aspects):
        raise BadRow("an aspect's polarity is missing")
    return sentence


def _check_spelling(sentence: Sentence, spellings: dict[str, str]) -> None:
    """Positive and positive would silently become two classes."""
    names = [name for a in sentence.aspects for name in (a.category, a.polarity)]
    for name in (sentence.example.label, *names):
        if isinstance(name, str) and (first := spellings.setdefault(name.casefold(), name)) != name:
            raise BadRow("two labels differ only in case", f"{show(first)} and {show(name)}")


def _unlabelled_examples(
    row: _Row, task: str, options: ReadOptions, previous: Example | None
) -> list[Example]:
    example = shapes.read_input(row.fields, task, options, row.position, keep_empty=True)
    if task in POLARITY_TASKS:
        sentence = aspects.read_sentence(example, row.fields, task)
        if sentence.partial and not sentence.aspects:
            raise BadRow("the aspect to judge is missing")
        if sentence.partial and previous and previous.text == example.text:
            sentence.example = replace(example, id=previous.id)
        return aspects.examples_of(sentence, task) or [example]
    with suppress(BadRow):
        if task not in _ASPECT_TASKS:
            label = shapes.read_label(row.fields, example, task, options, row.file.columns)
            return [replace(example, label=label)]
        sentence = aspects.read_sentence(example, row.fields, task)
        if not sentence.partial:
            return aspects.examples_of(sentence, task)
    return [example]


def _tasks_of(row: _Row, options: ReadOptions, known: set[str]) -> Iterator[str]:
    for task in {"sentiment", *_ASPECT_TASKS} - known:
        with suppress(BadRow):
            sentence = _labelled_sentence(row, task, options)
            if sentence.aspects or (task == "sentiment" and not _labels_an_aspect(row.fields)):
                yield task


def _labels_an_aspect(fields: Fields) -> bool:
    """In a table with a row for each aspect, `label` is the aspect's and not the text's."""
    about_an_aspect = any(has(fields, n) for n in (aspects.TERM, aspects.START, aspects.CATEGORY))
    return about_an_aspect and not has(fields, RATING)


def _no_aspects(path: str, task: str) -> SentilareError:
    what = "aspect terms" if task in TERM_TASKS else "categories"
    return SentilareError(f"{path}: has no {what}, which {task} needs")
