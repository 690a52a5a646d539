"""A sentence's aspect terms and categories, and the examples that they give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sentilare.readers.fields import (
    CATEGORIES,
    CATEGORY,
    LABEL,
    START,
    TERM,
    TERMS,
    Fields,
    Names,
    get,
    has,
    plain,
    require,
)
from sentilare.readers.formats import sentihood
from sentilare.readers.messages import BadRow, show
from sentilare.readers.options import ReadOptions
from sentilare.readers.spans import read_span
from sentilare.readers.values import is_blank, is_ignored, to_chances, to_class, to_list, to_name
from sentilare.records import Example, Span, with_chances
from sentilare.tasks import NONE_CLASS, POLARITY_TASKS, TERM_TASKS

TARGET: Names = ("target", "targetentity")
POLARITY: Names = ("polarity", "label", "sentiment")

_RES16_CATEGORIES = (
    "AMBIENCE#GENERAL",
    "DRINKS#PRICES",
    "DRINKS#QUALITY",
    "DRINKS#STYLE_OPTIONS",
    "FOOD#PRICES",
    "FOOD#QUALITY",
    "FOOD#STYLE_OPTIONS",
    "LOCATION#GENERAL",
    "RESTAURANT#GENERAL",
    "RESTAURANT#MISCELLANEOUS",
    "RESTAURANT#PRICES",
    "SERVICE#GENERAL",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Opinion:
    """A term's place, or else a category, with its polarity if that is given."""

    span: Span | None = None
    category: str | None = None
    target: str | None = None
    polarity: str | None = None
    chances: tuple[tuple[str, float], ...] = ()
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


def has_columns(fields: Fields, task: str, options: ReadOptions) -> bool:
    """Whether a row has columns that are meant for the aspects of this task."""
    if task in TERM_TASKS:
        return has(fields, TERMS, TERM, START)
    return bool(options.category_fields) or has(fields, CATEGORIES, CATEGORY)


def read_sentence(example: Example, fields: Fields, task: str, options: ReadOptions) -> Sentence:
    """Read a row's terms or its categories, whichever the task is about."""
    items, partial = _items(fields, task, options)
    sentence = Sentence(
        example=example, aspects=[], partial=partial, sentihood=fields.get(sentihood.MARK) is True
    )
    for item in items:
        polarity = _polarity(item, options, required=partial and task in POLARITY_TASKS)
        names = [] if task in TERM_TASKS else [require(item, "category", CATEGORY)]
        labels = [*names, polarity] if task in POLARITY_TASKS or polarity is not None else names
        if any(is_ignored(label, options.ignored_labels) for label in labels):
            sentence.ignored += 1
            continue
        opinion = Opinion(
            polarity=to_class(polarity),
            chances=to_chances(polarity),
            probability=item.get("probability"),
        )
        if task in TERM_TASKS:
            span = read_span(example.text, item, utf16=options.offsets == "utf-16")
            sentence.aspects.append(replace(opinion, span=span))
        elif category := to_name(names[0]):
            target = to_name(get(item, TARGET))
            sentence.aspects.append(replace(opinion, category=category, target=target))
        else:
            raise BadRow("the category is missing")
    return sentence


def _items(fields: Fields, task: str, options: ReadOptions) -> tuple[list[Fields], bool]:
    """The fields of each aspect, and whether they are the row's own."""
    is_terms = task in TERM_TASKS
    what, many, one = (
        ("aspect term", TERMS, TERM) if is_terms else ("category", CATEGORIES, CATEGORY)
    )
    if options.category_fields and not is_terms:
        cells = {name: require(fields, "category", (), name) for name in options.category_fields}
        filled = {name: to_class(cell) for name, cell in cells.items()}
        return [
            {"category": name, "polarity": polarity.lower()}
            for name, polarity in filled.items()
            if polarity and polarity != "-"
        ], False
    if has(fields, many):
        return [_as_fields(item, one) for item in to_list(get(fields, many), many[0])], False
    if not has_columns(fields, task, options):
        listed = get(fields, LABEL, options.label_field)
        if listed is not None and (options.label_field or (type(listed) is list and not is_terms)):
            return [_as_fields(item, one) for item in to_list(listed, many[0])], False
    if (is_terms and not is_blank(get(fields, START))) or not is_blank(require(fields, what, one)):
        return [fields], True
    polarity = _polarity(fields, options, required=False)
    if task in POLARITY_TASKS and to_class(polarity):
        if is_ignored(polarity, options.ignored_labels):
            return [fields], True
        raise BadRow(f"the {what} is missing")
    return [], True


def _polarity(item: Fields, options: ReadOptions, *, required: bool) -> Any:
    """In a list's items, `--label-field` yields to the usual names: it may be the sentence's."""
    chosen = options.label_field
    if chosen and (required or has(item, (plain(chosen),))):
        return get(item, (), chosen)
    return get(item, POLARITY)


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
    categories = _RES16_CATEGORIES if found <= set(_RES16_CATEGORIES) else tuple(sorted(found))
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


def _as_fields(item: Any, names: Names) -> Fields:
    if isinstance(item, dict):
        return item
    if not isinstance(item, str):
        raise BadRow("an aspect is neither an object nor a string", show(item))
    return {names[0]: item}
