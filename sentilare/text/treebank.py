"""Splits a chunk into annotator 1's words, by the conventions of the Penn Treebank.

The tagger learnt from text split this way. A chunk is a run of text without white space, and is
split without regard to its neighbours so that the result can be cached.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import regex

from sentilare.arrays import Array

ABBREVIATIONS = {
    *("mr", "mrs", "ms", "dr", "prof", "jr", "sr", "st", "ave", "blvd", "rd", "mt", "ft"),
    *("inc", "ltd", "corp", "co", "bros", "dept", "vs", "approx"),
    *("jan", "feb", "aug", "sept", "oct", "nov", "dec"),
}
_INITIALS = regex.compile(r"(?!I)\p{L}|[\d:]*(?:\p{L}\.)+\p{L}")
# After an ellipsis a capital alone says little, but these words start a new sentence.
_OPENER = regex.compile(
    r"(?:I|He|It|They|The|This|These|There|But|So|If|In|When|Which|However|\p{Lu}\p{Ll}{4,}ly)\b"
)
_CLOSERS = "\"')]}>”»」』"
_STOPS = frozenset("!?。！？")
_WORD = regex.compile(
    r"""
    \.{2,} | -- | `+ | ''
    | (?: [\p{L}\p{M}\p{N}_/\\+=~^|] | -(?!-) | '(?!') | [,:](?=\d) | \.(?!\.) )++
    | \X
    """,
    regex.VERBOSE,
)
_OPENING_QUOTE = regex.compile(r"'(?!(?:s|m|d|t|n|ll|re|ve)\b)(?=\w)", regex.IGNORECASE)
_CLITIC = regex.compile(r"(?<=[^'])(?:n't|'(?:s|m|d|ll|re|ve))$", regex.IGNORECASE)
FUSED = frozenset({"cannot", "gimme", "gonna", "gotta", "lemme", "wanna"})
_FORMS = {"“": "``", "”": "''", "…": "..."}
# A chunk that trails off in an ellipsis ends its sentence if the next chunk opens one.
_ENDS, _TRAILS_OFF, _OPENS = 1, 2, 4


class Chunk(NamedTuple):
    forms: tuple[str, ...]
    """Its words as the tagger expects them. They differ from the text in quotes and ellipses."""
    lengths: tuple[int, ...]
    """The characters that each word covers. Together they cover the chunk."""
    marks: tuple[int, ...]
    """Per word, what it says of where sentences end. Each splitter has its own marks."""


def split_chunk(chunk: str) -> Chunk:
    body = chunk.rstrip(_CLOSERS)
    full_stop = _ends_in_full_stop(body)
    parts = [body[:-1], ".", chunk[len(body) :]] if full_stop else [chunk]
    words = [word for part in parts for found in _WORD.findall(part) for word in pieces(found)]
    forms = tuple(quote_form(word, words[i - 1] if i else "") for i, word in enumerate(words))
    marks = [0] * len(words)
    marks[0] |= _OPENS * bool(_OPENER.match(chunk))
    marks[-1] |= _ENDS * (full_stop or body[-1:] in _STOPS)
    marks[-1] |= _TRAILS_OFF * body.endswith(("..", "…"))
    return Chunk(forms, tuple(map(len, words)), tuple(marks))


def sentence_ends(marks: Array) -> Array:
    """Return the index just past each word that ends a sentence."""
    before_opener = np.roll(marks & _OPENS, -1) > 0
    return np.flatnonzero((marks & _ENDS > 0) | (marks & _TRAILS_OFF > 0) & before_opener) + 1


def _ends_in_full_stop(body: str) -> bool:
    if not body.endswith(".") or body.endswith(".."):
        return False
    stem = body[:-1].lstrip("\"'([{“")
    return stem.lower() not in ABBREVIATIONS and not _INITIALS.fullmatch(stem)


def pieces(word: str) -> Iterator[str]:
    """Take single quotes and contractions off a word."""
    if word == "''" or ("'" not in word and word.lower() not in FUSED):
        yield word
        return
    if _OPENING_QUOTE.match(word):
        yield "'"
        word = word[1:]
    closed = len(word) > 1 and word.endswith("'")
    word = word[:-1] if closed else word
    clitic = _CLITIC.search(word)
    cut = clitic.start() if clitic else 3 if word.lower() in FUSED else 0
    yield from (word[:cut], word[cut:]) if cut else (word,)
    if closed:
        yield "'"


def quote_form(word: str, previous: str) -> str:
    """Spell a quote or an ellipsis as the Treebank does, given the word right before it."""
    if word == '"':
        return "``" if previous.strip() in ("", "(", "[", "{", "<") else "''"
    return _FORMS.get(word, word)
