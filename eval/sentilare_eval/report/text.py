"""Users' text, made short and printable: names, lemmas and quotes."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from sentilare.files import json_digest
from sentilare.knowledge.lexicon import Lexicon
from sentilare.knowledge.pack import Pack
from sentilare.records import NOUN

NAME_LENGTH = 80
_CONTEXT_LENGTH = 110
# Controls, lone surrogates (which UTF-8 cannot hold), non-characters and direction overrides.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_ARTICLE = re.compile(r"^(?:the|an?) ")


@dataclass(frozen=True, slots=True, order=True)
class Quote:
    before: str
    term: str
    after: str


def printable(text: str) -> str:
    return _BLANKS.sub(" ", text)


def shorten(text: str, length: int) -> str:
    text = printable(text).strip()
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def short_name(name: str) -> str:
    """Long names that start alike stay different, so that their counts never merge."""
    short = shorten(name, NAME_LENGTH)
    return short if len(name) <= NAME_LENGTH else f"{short} ({json_digest(name)[:8]})"


def spelling(term: str) -> str:
    return _ARTICLE.sub("", short_name(term.lower()))


@lru_cache(maxsize=4096)
def lemma(spelled: str) -> str:
    # Twice, because the lemmatiser takes "bosses" to "boss" but "boss" to "bos".
    base = _lexicon().lemma
    return " ".join(base(base(word, NOUN), NOUN) for word in spelled.split())


@cache
def _lexicon() -> Lexicon:
    return Pack().lexicon


def quote(text: str, start: int, end: int) -> Quote:
    """The sentence around a span, cut between words if it is long."""
    first, last = max(start - _CONTEXT_LENGTH, 0), end + _CONTEXT_LENGTH
    *earlier, before = _SENTENCE_END.split(text[first:start])
    after, *later = _SENTENCE_END.split(text[end:last])
    if first > 0 and not earlier:
        before = "…" + before.split(" ", 1)[-1]
    if last < len(text) and not later:
        after = after.rsplit(" ", 1)[0] + "…"
    term = shorten(text[start:end], NAME_LENGTH)
    return Quote(printable(before).lstrip(), term, printable(after).rstrip())
