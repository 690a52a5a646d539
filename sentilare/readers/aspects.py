"""A sentence's aspect terms and categories, and the examples that they give."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sentilare.readers.fields import BadRow, Names, is_blank, mend, show, to_name
from sentilare.readers.lines import Fields
from sentilare.readers.values import get, has, require, to_class, to_index, to_list
from sentilare.records import Example, Span
from sentilare.tasks import NONE_CLASS, POLARITY_TASKS, TERM_TASKS

TERMS: Names = ("aspects", "aspectterms terms")
TERM: Names = ("term", "aspectterm", "aspect")
START: Names = ("start", "from")
END: Names = ("end", "to")
CATEGORIES: Names = ("categories", "aspectcategories")
CATEGORY: Names = ("category", "aspectcategory")
TARGET: Names = ("target", "targetentity")
POLARITY: Names = ("polarity", "label", "sentiment")
SENTIHOOD: Names = ("opinions",)

_SENTIHOOD_CATEGORIES = ("general", "price", "safety", "transit-location")
_SENTIHOOD_TARGETS = ("LOCATION1", "LOCATION2")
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


@dataclass(kw_only=True)
class Sentence:
    example: Example
    """Its text and id."""
    aspects: list[Opinion]
    partial: bool = False
    """Whether the row has one aspect only, so that other rows may hold the sentence's others."""
    sentihood: bool = False


def read_sentence(example: Example, fields: Fields, task: str) -> Sentence:
    """Read a row's terms or its categories, whichever the task is about."""
    if task in TERM_TASKS:
        what, many, one = "aspect term", TERMS, TERM
    else:
        what, many, one = "category", CATEGORIES, CATEGORY
        if has(fields, SENTIHOOD):
            return Sentence(example=example, aspects=_sentihood_aspects(fields), sentihood=True)
    partial = not has(fields, many)
    if not partial:
        items = [_as_fields(item, one) for item in to_list(get(fields, many), many[0])]
    elif task in TERM_TASKS and not is_blank(get(fields, START)):
        items = [fields]
    else:
        items = [] if is_blank(require(fields, what, one)) else [fields]
    if partial and not items and task in POLARITY_TASKS and not is_blank(get(fields, POLARITY)):
        raise BadRow(f"the {what} is missing")
    aspects = [_term(example.text, item) if one is TERM else _category(item) for item in items]
    return Sentence(example=example, aspects=aspects, partial=partial)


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
        replace(example, label=a.polarity, span=a.span, category=a.category, target=a.target)
        for a in dict.fromkeys(aspects)
    ]


def with_none_class(sentences: Sequence[Sentence], known: Iterable[str]) -> list[Example]:
    """BERT-IL's form: every sentence, target and category, labelled `none` where absent."""
    found = {a.category for sentence in sentences for a in sentence.aspects if a.category}
    found.update(known)
    categories = _RES16_CATEGORIES if found <= set(_RES16_CATEGORIES) else tuple(sorted(found))
    return [
        replace(
            sentence.example,
            label=_overall_polarity(sentence, target, category),
            category=category,
            target=target,
        )
        for sentence in sentences
        for target in _targets(sentence)
        for category in (_SENTIHOOD_CATEGORIES if sentence.sentihood else categories)
    ]


def _targets(sentence: Sentence) -> list[str | None]:
    targets = [aspect.target for aspect in sentence.aspects]
    if sentence.sentihood:
        targets = [*(t for t in _SENTIHOOD_TARGETS if t in sentence.example.text), *targets]
    return list(dict.fromkeys(targets)) or [None]


def _overall_polarity(sentence: Sentence, target: str | None, category: str) -> str | None:
    given = {a.polarity for a in sentence.aspects if (a.target, a.category) == (target, category)}
    if len(given) > 1:
        return "conflict"
    return given.pop() if given else NONE_CLASS


def _as_fields(item: Any, names: Names) -> Fields:
    if isinstance(item, dict):
        return item
    if not isinstance(item, str):
        raise BadRow("an aspect is neither an object nor a string", show(item))
    return {names[0]: item}


def _category(fields: Fields) -> Opinion:
    category = to_name(require(fields, "category", CATEGORY))
    if category is None:
        raise BadRow("the category is missing")
    target, polarity = to_name(get(fields, TARGET)), to_class(get(fields, POLARITY))
    return Opinion(category=category, target=target, polarity=polarity)


def _sentihood_aspects(fields: Fields) -> list[Opinion]:
    """Keep the four categories that the literature scores."""
    aspects = []
    for item in to_list(get(fields, SENTIHOOD), "opinions"):
        opinion = _as_fields(item, CATEGORY)
        aspect = _category({"category": opinion.get("aspect"), **opinion})
        if aspect.category in _SENTIHOOD_CATEGORIES or aspect.target not in _SENTIHOOD_TARGETS:
            aspects.append(replace(aspect, polarity=aspect.polarity and aspect.polarity.lower()))
    return aspects


def _term(text: str, fields: Fields) -> Opinion:
    given = get(fields, TERM)
    term = None if is_blank(given) else mend(str(given))
    start, end = to_index(get(fields, START), "start"), to_index(get(fields, END), "end")
    if term and start is None and end is None:
        span = _only_mention(text, term.strip())
    elif start is None or end is None:
        raise BadRow("an aspect needs its term, or both start and end")
    elif term and text[start:end] != term:
        detail = f"{start} to {end} is {show(text[start:end])}, not {show(term)}"
        raise BadRow("the offsets disagree with their term", detail)
    elif not start < end <= len(text):
        raise BadRow("the offsets are not a stretch of the text", f"{start} to {end}")
    else:
        span = Span(start, end)
    return Opinion(span=span, polarity=to_class(get(fields, POLARITY)))


def _only_mention(text: str, term: str) -> Span:
    """Whole words come first, so that "rice" is not found in "price"."""
    pattern = re.escape(term)
    starts = [found.start() for found in re.finditer(rf"(?<!\w)(?={pattern}(?!\w))", text)]
    starts = starts or [found.start() for found in re.finditer(f"(?={pattern})", text)]
    if not starts:
        raise BadRow("the term is not in the text", show(term))
    if len(starts) > 1:
        raise BadRow("the term occurs more than once; give its start and end", show(term))
    return Span(starts[0], starts[0] + len(term))
