"""What a row holds for each task: its texts and, for all but the aspect tasks, its label."""

from dataclasses import replace
from typing import Any

from sentilare.readers import aspects, values
from sentilare.readers import fields as names
from sentilare.readers.fields import LABEL, RATING, TEXT, Fields, Names, get, has, require
from sentilare.readers.formats import storycloze
from sentilare.readers.messages import BadRow, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.values import to_name, to_text
from sentilare.records import Annotation, Example, with_probabilities
from sentilare.tasks import PAIR_TASKS

_FIRST: Names = ("text", "sentence1 sentencea text1 texta premise", *TEXT[1:])
_SECOND: Names = ("pair", "textpair sentence2 sentenceb text2 textb hypothesis")
_CONTEXT: Names = ("text", "context premise story inputsentence1", *TEXT[1:])
_CHOICES: Names = ("choices", "endings options")
_CHOICE_COLUMNS: list[Names] = [(f"choice{number}",) for number in range(27)]
_LABELS: dict[str, Names] = {
    "pair-classification": ("label", "entailmentjudgment goldlabel", *LABEL[1:]),
    "pair-regression": ("score", "relatednessscore similarity similarityscore", "label"),
}

COLUMN_NAMES = names.vocabulary(
    *(names.ID, RATING, _FIRST, _SECOND, _CONTEXT, _CHOICES, *_CHOICE_COLUMNS, *_LABELS.values()),
    *(names.TERMS, names.TERM, names.START, names.END, names.CATEGORIES, names.CATEGORY),
    *(aspects.TARGET, *storycloze.COLUMNS, ("opinions span ordinal entities data annotations",)),
)


def text_names(task: str | None) -> Names:
    """Name the columns that may hold a task's text. Without a task, any task's may."""
    if task is None:
        return (*TEXT, _FIRST[1], _CONTEXT[1])
    if task in PAIR_TASKS:
        return _FIRST
    return _CONTEXT if task == "multiple-choice" else TEXT


def holds_several_texts(columns: tuple[str, ...]) -> bool:
    """Say whether a file is for pairs or choices."""
    return has(columns, _SECOND, _CHOICES, _CHOICE_COLUMNS[1])


def read_input(
    fields: Fields, task: str, options: LabelOptions, position: int, keep_empty: bool
) -> Example:
    """Read everything but the label and the aspects. `position` serves if there is no id."""
    if len(options.text_fields) > 1:
        text = values.join_texts(get(fields, (), name) for name in options.text_fields)
    else:
        chosen = next(iter(options.text_fields), None)
        text = require(fields, "text", text_names(task), chosen, "--text-field")
    text, pair = to_text(text, keep_empty=keep_empty), None
    if task in PAIR_TASKS:
        pair = to_text(require(fields, "second text", _SECOND), keep_empty=keep_empty)
    choices = _choices(fields) if task == "multiple-choice" else []
    id_column, annotation = names.find_id_column(tuple(fields)), fields.get("annotation")
    return Example(
        text=text,
        id=(id_column and to_name(fields[id_column])) or str(position),
        pair=pair,
        choices=tuple(to_text(choice, keep_empty=keep_empty) for choice in choices),
        annotation=annotation if isinstance(annotation, Annotation) else None,
    )


def is_rated(options: LabelOptions, columns: tuple[str, ...]) -> bool:
    """Say whether a file's ratings serve as its classes of sentiment."""
    has_ratings = options.rating_field or (not has(columns, LABEL) and has(columns, RATING))
    return bool(has_ratings) and not options.label_field


def with_label(
    example: Example, fields: Fields, task: str, options: LabelOptions, columns: tuple[str, ...]
) -> Example:
    """Add a row's label. The file's `columns` decide where it is, so that all rows agree."""
    is_rating = task == "sentiment" and is_rated(options, columns)
    if "" in options.ignored_labels:  # JSON leaves out what CSV leaves blank.
        fields = dict.fromkeys(columns) | fields
    if is_rating:
        given = require(fields, "rating", RATING, options.rating_field, "--rating-field")
    else:
        usual = _LABELS.get(task, LABEL)
        given = require(fields, "label", usual, options.label_field, "--label-field")
    name, probabilities = values.to_label(given, options.ignored_labels)
    if name is None:
        raise missing_label(given)
    if task == "multiple-choice":
        if (index := values.to_index(name, "label") or 0) >= len(example.choices):
            raise BadRow("the label is not a choice's number, counted from 0", name)
        return replace(example, label=index)
    if not is_rating and task != "pair-regression":
        return with_probabilities(replace(example, label=name), dict(probabilities))
    if (number := values.to_rating(name)[0] if is_rating else values.to_number(name)) is None:
        raise BadRow("the label is not a number", show(given))
    return replace(example, label=to_name(number) if is_rating else number)


def missing_label(given: Any) -> BadRow:
    written = to_name(given) if given else ""
    return BadRow(
        "the label is missing", f"to leave such rows out, give --ignore-label={written!r}"
    )


def _choices(fields: Fields) -> list[Any]:
    if has(fields, _CHOICE_COLUMNS[1]):
        choices = [get(fields, column) for column in _CHOICE_COLUMNS if has(fields, column)]
        while choices and values.is_blank(choices[-1]):  # A table is as wide as its longest row.
            choices.pop()
    else:
        choices = values.to_list(require(fields, "list of choices", _CHOICES), "choices")
    if len(choices) < 2:
        raise BadRow("there are fewer than two choices")
    return choices
