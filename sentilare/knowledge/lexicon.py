"""Holds SentiWordNet in arrays. An entry is a lemma with a part of speech, and has senses."""

import struct
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from sentilare.arrays import Array, ranges
from sentilare.text.memo import Memo
from sentilare.text.words import Words

WORDNET_POS = "varn"
NO_ENTRY = -1

# WordNet's endings, each with what replaces it, in the order of WORDNET_POS.
_ENDINGS = [
    [tuple(rule.split(">")) for rule in rules.split()]
    for rules in (
        "s> ies>y es>e es> ed>e ed> ing>e ing>",
        "er> est> er>e est>e",
        "",
        "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
    )
]
_ENDINGS_BY_LAST = {
    last: [[rule for rule in rules if rule[0][-1] == last] for rules in _ENDINGS]
    for last in {old[-1] for rules in _ENDINGS for old, _ in rules}
}
_NONE: list[list[tuple[str, ...]]] = [[]] * len(WORDNET_POS)
_ENTRY_BY_POS = struct.Struct("5i")


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    entries: list[str]
    """A WordNet part-of-speech letter, then the lemma."""
    sense_bounds: Array
    """Each entry's senses, in order of rank."""
    rank: Array
    """Per sense."""
    synset: Array
    """Per sense, the number of its synset, which is also its id in the gloss index."""
    positive: Array
    """Per synset, in thousandths, so that equal scores cancel exactly."""
    negative: Array
    irregular: list[str]
    """WordNet's exceptions: the letter and an inflected word, then its lemmas."""

    @cached_property
    def difference(self) -> Array:
        """Per sense, the positive score less the negative one."""
        difference: Array = (self.positive - self.negative)[self.synset]
        return difference

    def senses(self, entry: int) -> slice:
        return slice(self.sense_bounds[entry], self.sense_bounds[entry + 1])

    def senses_of(self, entries: Array) -> tuple[Array, Array]:
        """Return the senses of all `entries` in one array, and how many each entry has."""
        counts = self.sense_bounds[entries + 1] - self.sense_bounds[entries]
        return ranges(self.sense_bounds[entries], counts), counts

    def lemma(self, word: str, pos: int) -> str:
        """Return the shortest base form that WordNet lists, as NLTK's lemmatiser does."""
        entry = self.entries_of(word)[pos]
        return word.lower() if entry == NO_ENTRY else self.entries[entry][1:]

    def entries_of(self, word: str) -> tuple[int, ...]:
        """Return the word's entry, or NO_ENTRY, for each part of speech."""
        return _ENTRY_BY_POS.unpack(self._entries_by_form[word])

    def look_up(self, words: Words, pos: Array) -> Array:
        """Return each word's entry, or NO_ENTRY."""
        packed = b"".join(map(self._entries_by_form.__getitem__, words.forms))
        entries: Array = np.frombuffer(packed, np.int32).reshape(-1, 5)[words.form, pos]
        return entries

    def _find_entries(self, form: str) -> bytes:
        word, numbers, entries = form.lower(), self._numbers, []
        for letter, endings in zip(
            WORDNET_POS, _ENDINGS_BY_LAST.get(word[-1:], _NONE), strict=True
        ):
            key = letter + word
            bases = self._irregular.get(key)
            if endings and not bases:
                bases = [word[: -len(old)] + new for old, new in endings if word.endswith(old)]
            if bases:
                listed = [base for base in (word, *bases) if letter + base in numbers]
                key = letter + min(listed, key=len) if listed else key
            entries.append(numbers.get(key, NO_ENTRY))
        return _ENTRY_BY_POS.pack(*entries, NO_ENTRY)

    @cached_property
    def _entries_by_form(self) -> Memo[bytes]:
        return Memo(self._find_entries)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.entries, count()))

    @cached_property
    def _irregular(self) -> dict[str, list[str]]:
        return {key: bases for key, *bases in map(str.split, self.irregular)}
