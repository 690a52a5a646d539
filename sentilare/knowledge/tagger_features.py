"""What each annotator's tagger knows of a word. All of it is worked out once for each form."""

from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from sentilare.knowledge.lexicon import NO_ENTRY, WORDNET_POS, Lexicon

_ZEROS = str.maketrans("123456789", "0" * 9)


class Template(NamedTuple):
    """A feature's name is `prefix`, a space, and the value of one trait of one word."""

    prefix: str
    trait: int
    neighbour: int = 0
    """Where that word stands, counted from the word to tag."""


class Features(Protocol):
    @property
    def templates(self) -> tuple[Template, ...]: ...

    @property
    def pairings(self) -> tuple[Template, ...]:
        """In these features' names, the previous tag stands before the value."""

    def traits(self, form: str, is_edge: bool) -> tuple[str, ...]:
        """The first is the form's spelling in the list of words that always take one tag."""


class NltkFeatures:
    _, WORD, WORD_SUFFIX, SUFFIX, INITIAL = range(5)
    templates = (
        Template("i suffix", SUFFIX),
        Template("i pref1", INITIAL),
        Template("i word", WORD),
        Template("i-1 word", WORD, -1),
        Template("i-2 word", WORD, -2),
        Template("i+1 word", WORD, 1),
        Template("i+2 word", WORD, 2),
        Template("i-1 suffix", WORD_SUFFIX, -1),
        Template("i+1 suffix", WORD_SUFFIX, 1),
    )
    pairings = (Template("i-1 tag+i word", WORD),)

    def traits(self, form: str, is_edge: bool) -> tuple[str, ...]:
        simple = form if is_edge else _simplify(form)
        return form, simple, simple[-3:], form[-3:], form[0]


def _simplify(form: str) -> str:
    """The word as NLTK's context features know it."""
    if "-" in form and not form.startswith("-"):
        return "!HYPHEN"
    if form[0].isdigit():
        return "!YEAR" if len(form) == 4 and form.isdigit() else "!DIGITS"
    return form.lower()


class ReviewFeatures:
    """Capitals count only in a word's shape, and WordNet speaks for words that training lacked."""

    WORD, SUFFIX1, SUFFIX3, SUFFIX4, PREFIX, SHAPE, SENSES, KINDS, WITH_SHAPE, WITH_END = range(10)
    templates = (
        Template("word", WORD),
        Template("suffix1", SUFFIX1),
        Template("suffix3", SUFFIX3),
        Template("suffix4", SUFFIX4),
        Template("prefix", PREFIX),
        Template("shape", SHAPE),
        Template("senses", SENSES),
        Template("kinds+shape", WITH_SHAPE),
        Template("kinds+suffix", WITH_END),
        Template("-1 word", WORD, -1),
        Template("-1 suffix", SUFFIX3, -1),
        Template("-1 shape", SHAPE, -1),
        Template("-2 word", WORD, -2),
        Template("+1 word", WORD, 1),
        Template("+1 suffix", SUFFIX3, 1),
        Template("+1 shape", SHAPE, 1),
        Template("+1 kinds", KINDS, 1),
        Template("+2 word", WORD, 2),
        Template("+2 kinds", KINDS, 2),
    )
    pairings = (Template("tag+word", WORD), Template("tag+kinds", KINDS))

    def __init__(self, lexicon: Lexicon) -> None:
        self._entries_of = lexicon.entries_of
        # An entry with many senses is usually a common one. The last item serves NO_ENTRY.
        self._senses: list[int] = [*np.diff(lexicon.sense_bounds).tolist(), 0]

    def traits(self, form: str, is_edge: bool) -> tuple[str, ...]:
        word, shape = form.lower(), _shape(form)
        if form[0].isdigit():
            word = word.translate(_ZEROS)
        entries, senses = self._entries_of(form), self._senses
        if "-" in form and max(entries) == NO_ENTRY:
            entries = self._entries_of(form.rpartition("-")[2])
        verb, adjective, adverb, noun, _ = entries
        sizes, kinds = _summary(senses[verb], senses[adjective], senses[adverb], senses[noun])
        spelling = word, word[-1:], word[-3:], word[-4:], word[:3], shape
        return *spelling, sizes, kinds, f"{kinds} {shape}", f"{kinds} {word[-2:]}"


@lru_cache(maxsize=4096)
def _summary(*senses: int) -> tuple[str, str]:
    """By part of speech: roughly how many senses a word has; and where most, and where any."""
    most = WORDNET_POS[senses.index(max(senses))]
    sizes = "".join(str(count.bit_length()) for count in senses)
    return sizes, most + "".join(str(min(count, 1)) for count in senses)


def _shape(form: str) -> str:
    case = "x" if form.islower() else "X" if form.isupper() else "Xx" if form[0].isupper() else "_"
    if form.isalpha():
        return case
    if not any(map(str.isalnum, form)):
        return "symbol"
    return case + "0" * any(map(str.isdigit, form)) + "-" * ("-" in form) + "." * ("." in form)
