"""Users' text, made short and printable: names, lemmas and quotes."""

import html
import re
from dataclasses import dataclass
from functools import cache, lru_cache

from sentilare.files import json_digest
from sentilare.knowledge.lexicon import Lexicon
from sentilare.knowledge.pack import Pack
from sentilare.records import NOUN
from sentilare_eval.report.privacy import mask, name_blots

NAME_LENGTH = 80
_CONTEXT_LENGTH = 130
# Controls, lone surrogates (which UTF-8 cannot hold), non-characters and direction overrides.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]+")
# What review sites' exports leave in place of a writer's punctuation.
_ENTITY = re.compile(r"&(?:#3[49]|quot|apos|amp);")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_DETERMINER = re.compile(r"^(?:the|an?|this|these|my|our|their) ")


@dataclass(frozen=True, slots=True)
class Quote:
    before: str
    term: str = ""
    after: str = ""


def printable(text: str) -> str:
    return _BLANKS.sub(" ", text)


def readable(text: str) -> str:
    return printable(_ENTITY.sub(lambda entity: html.unescape(entity[0]), name_blots(text)))


def shorten(text: str, length: int) -> str:
    text = printable(text).strip()
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def short_name(name: str, column: str = "") -> str:
    """Mask and shorten a name. Long ones that start alike stay different.

    Its `column` can show that ten digits are a product's number.
    """
    context = re.sub(r"[\W\d_]+", " ", column) + ": " if name.isdecimal() else ""
    name = mask(context + name).removeprefix(context)
    short = shorten(name, NAME_LENGTH)
    return short if len(name) <= NAME_LENGTH else f"{short} ({json_digest(name)[:8]})"


@lru_cache(maxsize=4096)
def spelling(term: str) -> str:
    return _DETERMINER.sub("", short_name(readable(term).lower()))


@lru_cache(maxsize=4096)
def lemma(spelled: str) -> str:
    # Twice, because the lemmatiser takes "bosses" to "boss" but "boss" to "bos".
    base = _lexicon().lemma
    return " ".join(base(base(word, NOUN), NOUN) for word in spelled.split())


@cache
def _lexicon() -> Lexicon:
    return Pack().lexicon


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """Find a term's sentence, for results that hold no sentences of their own."""
    reach = 8 * _CONTEXT_LENGTH
    before = _SENTENCE_END.split(text[max(start - reach, 0) : start])[-1]
    after = _SENTENCE_END.split(text[end : end + reach], maxsplit=1)[0]
    return start - len(before.lstrip()), end + len(after)


def quote(sentence: str, start: int, end: int) -> Quote:
    """A sentence with the term at this span, cut between words if it is long."""
    before, after = sentence[:start], sentence[end:]
    if len(before) > _CONTEXT_LENGTH:
        before = "…" + before[-_CONTEXT_LENGTH:].split(" ", 1)[-1]
    term = shorten(readable(sentence[start:end]), NAME_LENGTH)
    return Quote(readable(before).lstrip(), term, _opening(after, _CONTEXT_LENGTH))


def excerpt(text: str) -> Quote:
    return Quote(_opening(text.strip(), 3 * _CONTEXT_LENGTH))


def _opening(text: str, length: int) -> str:
    return readable(text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + "…").rstrip()
