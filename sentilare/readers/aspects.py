"""A sentence's aspect terms and categories, and the examples that they give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sentilare.readers import fields as names
from sentilare.readers.fields import CATEGORY, START, TERM, Fields, Names, get, has, require
from sentilare.readers.formats import semeval, sentihood
from sentilare.readers.messages import BadRow, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.spans import read_span, untrimmed
from sentilare.readers.values import Chances, Ignored, is_blank, to_label, to_list, to_name
from sentilare.records import Example, Span, with_chances
from sentilare.tasks import NONE_CLASS, POLARITY_TASKS, TERM_TASKS

TARGET: Names = ("target", "targetentity")
POLARITY: Names = ("polarity", "label", "sentiment")


@dataclass(frozen=True, slots=True, kw_only=True)
class Opinion:
    """A term's place, or else a category, with its polarity if that is given."""

    span: Span | None = None
    category: str | None = None
    target: str | None = None
    polarity: str | None = None
    chances: Chances = ()
    """Of each polarity, where that is soft."""
    probability: Any = field(default=None, compare=False)
    """That it is an aspect at all, as written. Only a joint model learns from it."""


@dataclass(kw_only=True)
class Sentence:
    example: Example
    """Its text and id."""
    aspects: list[Opinion]
    partial: bool = False
    """Whether the row has one aspect only, so that other rows may hold the sentence's others."""
    sentihood: bool = False
    ignored: int = 0
    """How many aspects `--ignore-label` has taken out."""


def has_columns(fields: Fields, task: str, options: LabelOptions) -> bool:
    """Whether a row has columns that are meant for the aspects of this task."""
    if task in TERM_TASKS:
        return has(fields, names.TERMS, TERM, START)
    return bool(options.category_fields) or has(fields, names.CATEGORIES, CATEGORY)


def read_sentence(example: Example, fields: Fields, task: str, options: LabelOptions) -> Sentence:
    """Read a row's terms or its categories, whichever the task is about."""
    items = _listed(fields, task, options)
    is_sentihood = fields.get(sentihood.MARK) is True
    sentence = Sentence(example=example, aspects=[], partial=items is None, sentihood=is_sentihood)
    for item in [fields] if items is None else items:
        try:
            sentence.aspects += _opinions(example.text, item, task, options, sentence.partial)
        except Ignored:
            sentence.ignored += 1
    return sentence


def _listed(fields: Fields, task: str, options: LabelOptions) -> list[Fields] | None:
    """The fields of each aspect that a row lists, or None if it is a row for one aspect."""
    many, one = (names.TERMS, TERM) if task in TERM_TASKS else (names.CATEGORIES, CATEGORY)
    if options.category_fields and one is CATEGORY:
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
            options.label_field or (type(listed) is list and one is CATEGORY)
        ):
            return None
    items = [{one[0]: item} if isinstance(item, str) else item for item in to_list(listed, many[0])]
    if strange := [item for item in items if not isinstance(item, dict)]:
        raise BadRow("an aspect is neither an object nor a string", show(strange[0]))
    return items


def _opinions(
    text: str, item: Fields, task: str, options: LabelOptions, own: bool
) -> list[Opinion]:
    """One, or none if the item is a row of its `own` that says that its sentence has no aspect."""
    # In a list's items, --label-field yields to the usual names: it may be the sentence's.
    chosen, is_judged = options.label_field, task in POLARITY_TASKS
    is_chosen = chosen and ((own and is_judged) or names.columns_named(tuple(item), (), chosen))
    what, one = ("aspect term", TERM) if task in TERM_TASKS else ("category", CATEGORY)
    has_offsets = task in TERM_TASKS and not is_blank(get(item, START))
    is_named = has_offsets or not is_blank(name := require(item, what, one))
    given = get(item, POLARITY, chosen if is_chosen else None)
    ignored = options.ignored_labels
    polarity, chances = to_label(given, ignored if is_named and is_judged else ignored - {""})
    if not is_named:
        if own and not (is_judged and polarity):
            return []
        raise BadRow(f"the {what} is missing")
    opinion = Opinion(polarity=polarity, chances=chances, probability=item.get("probability"))
    if task in TERM_TASKS:
        span = read_span(text, item, utf16=options.offsets == "utf-16")
        return [replace(opinion, span=span if options.trims_spans else untrimmed(span, text, item))]
    to_label(name, ignored)  # A category may be ignored too.
    return [replace(opinion, category=to_name(name), target=to_name(get(item, TARGET)))]


def join_rows(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Gather the rows that each hold one aspect of the same text."""
    joined: dict[str | int, Sentence] = {}
    for position, sentence in enumerate(sentences):
        first = joined.setdefault(sentence.example.text if sentence.partial else position, sentence)
        if first is not sentence:
            first.aspects += sentence.aspects
    return list(joined.values())


def examples_of(sentence: Sentence, task: str) -> list[Example]:
    """One example for the sentence, or for a polarity task one for each distinct aspect."""
    example, aspects = sentence.example, sentence.aspects
    if task == "aspect-extraction":
        return [replace(example, label=frozenset(a.span for a in aspects if a.span))]
    if task == "category-detection":
        return [replace(example, label=frozenset(a.category for a in aspects if a.category))]
    return [
        with_chances(
            replace(example, label=a.polarity, span=a.span, category=a.category, target=a.target),
            dict(a.chances),
        )
        for a in dict.fromkeys(aspects)
    ]


def with_none_class(sentences: Sequence[Sentence], known: Iterable[str]) -> list[Example]:
    """BERT-IL's form: every sentence, target and category, labelled `none` where absent."""
    found = {a.category for sentence in sentences for a in sentence.aspects if a.category}
    found.update(known)
    categories = sorted(semeval.CATEGORIES_2016 if found <= semeval.CATEGORIES_2016 else found)
    examples = []
    for sentence in sentences:
        given: dict[tuple[str | None, str | None], str | None] = {}
        for a in sentence.aspects:
            if given.setdefault((a.target, a.category), a.polarity) != a.polarity:
                given[a.target, a.category] = "conflict"
        mentioned = [
            t for t in sentihood.TARGETS if sentence.sentihood and t in sentence.example.text
        ]
        targets = list(dict.fromkeys([*mentioned, *(target for target, _ in given)])) or [None]
        examples += [
            replace(sentence.example, label=given.get((t, c), NONE_CLASS), category=c, target=t)
            for t in targets
            for c in (sentihood.SCORED_CATEGORIES if sentence.sentihood else categories)
        ]
    return examples
