"""Defines the features of each annotator's tagger, which are computed once for each word form."""

from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from sentilare.knowledge.lexicon import NO_ENTRY, WORDNET_POS, Lexicon

_ZEROS = str.maketrans("123456789", "0" * 9)


class FeatureTemplate(NamedTuple):
    """A family of features, each named by `prefix`, a space, and the value of a word's trait."""

    prefix: str
    trait: int
    neighbour: int = 0
    """Where that word stands, counted from the word to tag."""


class Features(Protocol):
    @property
    def templates(self) -> tuple[FeatureTemplate, ...]: ...

    @property
    def pairings(self) -> tuple[FeatureTemplate, ...]:
        """The templates that pair a value with the previous tag, which their names put first."""

    def traits(self, form: str, is_edge: bool) -> tuple[str, ...]:
        """Return a form's traits, of which the first is its key in `TaggerModel.known_words`."""


class NltkFeatures:
    """The features of annotator 1, which are those of NLTK's perceptron tagger."""

    _, WORD, WORD_SUFFIX, SUFFIX, INITIAL = range(5)
    templates = (
        FeatureTemplate("i suffix", SUFFIX),
        FeatureTemplate("i pref1", INITIAL),
        FeatureTemplate("i word", WORD),
        FeatureTemplate("i-1 word", WORD, -1),
        FeatureTemplate("i-2 word", WORD, -2),
        FeatureTemplate("i+1 word", WORD, 1),
        FeatureTemplate("i+2 word", WORD, 2),
        FeatureTemplate("i-1 suffix", WORD_SUFFIX, -1),
        FeatureTemplate("i+1 suffix", WORD_SUFFIX, 1),
    )
    pairings = (FeatureTemplate("i-1 tag+i word", WORD),)

    def traits(self, form: str, is_edge: bool) -> tuple[str, ...]:
        simple = form if is_edge else _simplify(form)
        return form, simple, simple[-3:], form[-3:], form[0]


def _simplify(form: str) -> str:
    """Normalise a word as NLTK does for its context features."""
    if "-" in form and not form.startswith("-"):
        return "!HYPHEN"
    if form[0].isdigit():
        return "!YEAR" if len(form) == 4 and form.isdigit() else "!DIGITS"
    return form.lower()


class ReviewFeatures:
    """Annotator 2's features: case counts only in the shape, and WordNet covers unseen words."""

    WORD, SUFFIX1, SUFFIX3, SUFFIX4, PREFIX, SHAPE, SENSES, KINDS, WITH_SHAPE, WITH_END = range(10)
    templates = (
        FeatureTemplate("word", WORD),
        FeatureTemplate("suffix1", SUFFIX1),
        FeatureTemplate("suffix3", SUFFIX3),
        FeatureTemplate("suffix4", SUFFIX4),
        FeatureTemplate("prefix", PREFIX),
        FeatureTemplate("shape", SHAPE),
        FeatureTemplate("senses", SENSES),
        FeatureTemplate("kinds+shape", WITH_SHAPE),
        FeatureTemplate("kinds+suffix", WITH_END),
        FeatureTemplate("-1 word", WORD, -1),
        FeatureTemplate("-1 suffix", SUFFIX3, -1),
        FeatureTemplate("-1 shape", SHAPE, -1),
        FeatureTemplate("-2 word", WORD, -2),
        FeatureTemplate("+1 word", WORD, 1),
        FeatureTemplate("+1 suffix", SUFFIX3, 1),
        FeatureTemplate("+1 shape", SHAPE, 1),
        FeatureTemplate("+1 kinds", KINDS, 1),
        FeatureTemplate("+2 word", WORD, 2),
        FeatureTemplate("+2 kinds", KINDS, 2),
    )
    pairings = (FeatureTemplate("tag+word", WORD), FeatureTemplate("tag+kinds", KINDS))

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
    """Summarise senses by part of speech: their rough counts, and which has most and any."""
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
