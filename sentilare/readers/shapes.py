"""What a row holds for each task: its texts and, for all but the aspect tasks, its label."""

from typing import Any

from sentilare.readers import aspects
from sentilare.readers.fields import (
    ID,
    LABEL,
    RATING,
    TEXT,
    BadRow,
    Names,
    find_id_column,
    is_blank,
    show,
    to_name,
    to_number,
    to_text,
    vocabulary,
)
from sentilare.readers.lines import Fields
from sentilare.readers.options import ReadOptions
from sentilare.readers.values import get, has, require, to_class, to_index, to_list
from sentilare.records import Annotation, Example, Label
from sentilare.tasks import PAIR_TASKS

_FIRST: Names = ("text", "sentence1 sentencea text1 texta premise", *TEXT[1:])
_SECOND: Names = ("pair", "textpair sentence2 sentenceb text2 textb hypothesis")
_PAIR_CLASS: Names = ("label", "entailmentjudgment goldlabel", *LABEL[1:])
_PAIR_SCORE: Names = ("score", "relatednessscore similarity similarityscore", "label")
_CONTEXT: Names = ("text", "context premise story inputsentence1", *TEXT[1:])
_CHOICES: Names = ("choices", "endings options")
_CHOICE_COLUMNS: list[Names] = [(f"choice{number}",) for number in range(27)]
_STORY: list[Names] = [(f"inputsentence{number}",) for number in (1, 2, 3, 4)]
_STORY_ENDINGS: list[Names] = [(f"randomfifthsentencequiz{number}",) for number in (1, 2)]
_STORY_ANSWER: Names = ("answerrightending",)

COLUMN_NAMES = vocabulary(
    *(ID, RATING, _FIRST, _SECOND, _PAIR_CLASS, _PAIR_SCORE, _CONTEXT, _CHOICES, _STORY_ANSWER),
    *(*_CHOICE_COLUMNS, *_STORY, *_STORY_ENDINGS),
    *(aspects.TERMS, aspects.TERM, aspects.START, aspects.END, aspects.POLARITY),
    *(aspects.CATEGORIES, aspects.CATEGORY, aspects.TARGET, aspects.SENTIHOOD),
)


def text_names(task: str) -> Names:
    if task in PAIR_TASKS:
        return _FIRST
    return _CONTEXT if task == "multiple-choice" else TEXT


def read_input(
    fields: Fields, task: str, options: ReadOptions, position: int, *, keep_empty: bool
) -> Example:
    """Read everything but the label and the aspects. `position` serves if there is no id."""

    def text(what: str, names: Names, chosen: str | None = None, flag: str | None = None) -> str:
        return to_text(require(fields, what, names, chosen, flag), keep_empty=keep_empty)

    first = text("text", text_names(task), options.text_field, "--text-field")
    choices: list[Any] = []
    if task == "multiple-choice" and has(fields, _STORY[0]):
        first = " ".join(text("story's sentence", names) for names in _STORY)
        choices = [text("story's ending", names) for names in _STORY_ENDINGS]
    elif task == "multiple-choice":
        choices = _choices(fields)
    id_column, annotation = find_id_column(tuple(fields)), fields.get("annotation")
    return Example(
        text=first,
        id=(id_column and to_name(fields[id_column])) or str(position),
        pair=text("second text", _SECOND) if task in PAIR_TASKS else None,
        choices=tuple(to_text(choice, keep_empty=keep_empty) for choice in choices),
        annotation=annotation if isinstance(annotation, Annotation) else None,
    )


def read_label(
    fields: Fields, example: Example, task: str, options: ReadOptions, columns: tuple[str, ...]
) -> Label:
    """Read the label. The file's `columns` decide which one that is, so all rows use the same."""
    if task == "multiple-choice":
        return _right_choice(fields, len(example.choices))
    if task == "pair-regression":
        return _number(require(fields, "label", _PAIR_SCORE))
    if task == "pair-classification":
        label = require(fields, "label", _PAIR_CLASS)
    elif options.rating_field or (not has(columns, LABEL) and has(columns, RATING)):
        label = _number(require(fields, "rating", RATING, options.rating_field, "--rating-field"))
    else:
        label = require(fields, "label", LABEL)
    if name := to_class(label):
        return name
    raise BadRow("the label is missing", "" if is_blank(label) else show(label))


def holds_several_texts(columns: tuple[str, ...]) -> bool:
    """Whether a file is for pairs or choices."""
    return any(has(columns, names) for names in (_SECOND, _CHOICES, _CHOICE_COLUMNS[1], _STORY[0]))


def _number(value: Any) -> float:
    if is_blank(value):
        raise BadRow("the label is missing")
    if (number := to_number(value)) is None:
        raise BadRow("the label is not a number", show(value))
    return number


def _choices(fields: Fields) -> list[Any]:
    if has(fields, _CHOICE_COLUMNS[1]):
        choices = [get(fields, names) for names in _CHOICE_COLUMNS if has(fields, names)]
        while choices and is_blank(choices[-1]):  # A table is as wide as its longest row.
            choices.pop()
    else:
        choices = to_list(require(fields, "list of choices", _CHOICES), "choices")
    if len(choices) < 2:
        raise BadRow("there are fewer than two choices")
    return choices


def _right_choice(fields: Fields, count: int) -> int:
    first = 1 if has(fields, _STORY_ANSWER) else 0
    index = to_index(require(fields, "label", _STORY_ANSWER if first else LABEL), "label")
    if index is None:
        raise BadRow("the label is missing")
    if not 0 <= index - first < count:
        raise BadRow(f"the label is not a choice's number, counted from {first}", str(index))
    return index - first
