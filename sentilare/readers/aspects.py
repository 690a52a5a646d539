"""A sentence's aspect terms and categories, and the examples that they give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sentilare.readers import fields as names
from sentilare.readers.fields import CATEGORY, START, TERM, Fields, Names, get, has, require
from sentilare.readers.formats import semeval, sentihood
from sentilare.readers.messages import BadRow, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.values import Ignored, is_blank, to_label, to_list, to_name
from sentilare.records import Example, Labelled, label_probabilities, with_probabilities
from sentilare.tasks import (
    CATEGORIES,
    CATEGORY_POLARITY,
    NONE_CLASS,
    POLARITY_TASKS,
    TERM_POLARITY,
    TERM_TASKS,
    TERMS,
)

TARGET: Names = ("target", "targetentity")
POLARITY: Names = ("polarity", "label", "sentiment")
FINDING = {TERM_POLARITY: TERMS, CATEGORY_POLARITY: CATEGORIES}
"""For each polarity task, the task of finding its aspects."""


def has_columns(fields: Fields, task: str, options: LabelOptions) -> bool:
    """Say whether a row has columns that are meant for the aspects of this task."""
    if task in TERM_TASKS:
        return has(fields, names.TERMS, TERM, START)
    return bool(options.category_fields) or has(fields, names.CATEGORIES, CATEGORY)


def read_aspects(example: Example, fields: Fields, task: str, options: LabelOptions) -> Labelled:
    """Read a row's terms or categories, whichever the task is about, as examples of polarity."""
    items, aspects = _listed(fields, task, options), list[Example]()
    row = Labelled(
        example,
        {TERM_POLARITY if task in TERM_TASKS else CATEGORY_POLARITY: aspects},
        partial=items is None,
        sentihood=fields.get(sentihood.MARK) is True,
    )
    for item in [fields] if items is None else items:
        try:
            if aspect := _aspect(example, item, task, options, row.partial):
                aspects.append(aspect)
                row.presence[aspect.span or aspect.category] = item.get("probability")
        except Ignored:
            row.ignored += 1
    return row


def term_fields(fields: Fields, options: LabelOptions) -> list[Fields]:
    """Give the fields of each term of a row, in the order in which opinions count them."""
    listed = _listed(fields, TERMS, options)
    return [fields] * has(fields, TERM, START) if listed is None else listed


def _listed(fields: Fields, task: str, options: LabelOptions) -> list[Fields] | None:
    """Give the fields of each aspect that a row lists, or None if it is a row for one aspect."""
    many, single = (names.TERMS, TERM) if task in TERM_TASKS else (names.CATEGORIES, CATEGORY)
    if options.category_fields and single is CATEGORY:
        cells = {name: require(fields, "category", (), name) for name in options.category_fields}
        filled = (name for name, cell in cells.items() if to_label(cell)[0] not in (None, "-"))
        return [{"category": name, "polarity": str(cells[name]).lower()} for name in filled]
    if has(fields, many):
        listed = get(fields, many)
    elif has_columns(fields, task, options):
        return None
    else:  # Several classes, as labelling tools write them, are categories.
        listed = get(fields, names.LABEL, options.label_field)
        if listed is None or not (
            options.label_field or (type(listed) is list and single is CATEGORY)
        ):
            return None
    items = [
        {single[0]: item} if isinstance(item, str) else item for item in to_list(listed, many[0])
    ]
    if strange := [item for item in items if not isinstance(item, dict)]:
        raise BadRow("an aspect is neither an object nor a string", show(strange[0]))
    return items


def _aspect(
    example: Example, item: Fields, task: str, options: LabelOptions, own: bool
) -> Example | None:
    """Read an aspect. None if the item is a row of its `own`, which says that its text has none."""
    # In a list's items, --label-field yields to the usual names: it may be the sentence's.
    chosen, is_judged = options.label_field, task in POLARITY_TASKS
    is_chosen = chosen and ((own and is_judged) or names.columns_named(tuple(item), (), chosen))
    what, usual = ("aspect term", TERM) if task in TERM_TASKS else ("category", CATEGORY)
    has_offsets = task in TERM_TASKS and not is_blank(get(item, START))
    is_named = has_offsets or not is_blank(name := require(item, what, usual))
    given = get(item, POLARITY, chosen if is_chosen else None)
    ignored = options.ignored_labels
    polarity, soft = to_label(given, ignored if is_named and is_judged else ignored - {""})
    if not is_named:
        if own and not (is_judged and polarity):
            return None
        raise BadRow(f"the {what} is missing")
    if task in TERM_TASKS:
        aspect = replace(example, label=polarity, span=options.read_span(example.text, item))
    else:
        to_label(name, ignored)  # A category may be ignored too.
        target = to_name(get(item, TARGET))
        aspect = replace(example, label=polarity, category=to_name(name), target=target)
    return with_probabilities(aspect, dict(soft))


def distinct(aspects: Iterable[Example]) -> list[Example]:
    """Drop the aspects that repeat an earlier one, polarity and all."""
    keyed = {(a.span, a.category, a.target, *label_probabilities(a).items()): a for a in aspects}
    return list(keyed.values())


def finding_example(row: Labelled, task: str, *, soft: bool = False) -> Example:
    """Give the example of finding the aspects that a row lists under a polarity task.

    It is `soft` only on request, and if the row says how likely an aspect is.
    """
    listed = (aspect.span or aspect.category for aspect in row.tasks[task])
    given = {name: row.presence[name] for name in listed if name}
    if not soft or all(probability is None for probability in given.values()):
        return replace(row.example, label=frozenset(given))
    presence = {name: 1.0 if value is None else float(value) for name, value in given.items()}
    likely = frozenset(name for name, probability in presence.items() if probability > 0.5)
    return with_probabilities(replace(row.example, label=likely), presence)


def with_none_class(rows: Sequence[Labelled], known: Iterable[str]) -> list[Example]:
    """Give BERT-IL's form: each sentence, target and category, labelled `none` where absent."""
    found = {a.category for row in rows for a in row.tasks[CATEGORY_POLARITY] if a.category}
    found.update(known)
    categories = sorted(semeval.CATEGORIES_2016 if found <= semeval.CATEGORIES_2016 else found)
    examples = []
    for row in rows:
        given: dict[tuple[str | None, str | None], Any] = {}
        for a in row.tasks[CATEGORY_POLARITY]:
            if given.setdefault((a.target, a.category), a.label) != a.label:
                given[a.target, a.category] = "conflict"
        mentioned = [t for t in sentihood.TARGETS if row.sentihood and t in row.text]
        targets = list(dict.fromkeys([*mentioned, *(target for target, _ in given)])) or [None]
        examples += [
            replace(row.example, label=given.get((t, c), NONE_CLASS), category=c, target=t)
            for t in targets
            for c in (sentihood.SCORED_CATEGORIES if row.sentihood else categories)
        ]
    return examples
