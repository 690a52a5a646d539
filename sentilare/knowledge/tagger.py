"""NLTK's averaged perceptron tagger, evaluated in arrays for many sentences at once."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Self

import numpy as np

from sentilare.arrays import Array, group_of, ranges
from sentilare.knowledge.memo import Memo
from sentilare.knowledge.words import Words
from sentilare.records import ADJECTIVE, ADVERB, NOUN, OTHER, VERB

_POS_BY_PREFIX = {"VB": VERB, "JJ": ADJECTIVE, "RB": ADVERB, "NN": NOUN}
_BEFORE, _AFTER = ("-START-", "-START2-"), ("-END-", "-END2-")
_TAG_AND_WORD = "i-1 tag+i word "
# A form's record: its weight row in each of nine features, then two look-ups.
_RECORD = struct.Struct("11i")
_NEIGHBOUR_BY_COLUMN = (0, 0, 0, -1, -1, -2, 1, 1, 2)
_PAIRED, _KNOWN_TAG = 9, 10


@dataclass(frozen=True, kw_only=True)
class TaggerModel:
    tags: list[str]
    """In falling order, since NLTK gives a tie to the later tag."""
    features: list[str]
    weights: Array
    """Features by tags, in thousandths. NLTK rounds to those, so integer sums are exact."""
    known_words: list[str]
    """Words that always take one tag."""
    known_tags: Array

    @classmethod
    def from_nltk(
        cls, weights: Mapping[str, Mapping[str, float]], known: Mapping[str, str], classes: set[str]
    ) -> Self:
        tags = sorted(classes, reverse=True)
        table = np.zeros((len(weights), len(tags)), np.int32)
        for row, by_tag in zip(table, weights.values(), strict=True):
            for tag, weight in by_tag.items():
                row[tags.index(tag)] = round(weight * 1000)
        return cls(
            tags=tags,
            features=list(weights),
            weights=table,
            known_words=list(known),
            known_tags=np.array([tags.index(tag) for tag in known.values()], np.int8),
        )


class Tagger:
    def __init__(self, model: TaggerModel) -> None:
        self.tags = model.tags
        self._pos = np.array([_POS_BY_PREFIX.get(tag[:2], OTHER) for tag in model.tags], np.int8)
        # Row 0 stands for every feature that the model never saw.
        self._weights = np.pad(model.weights, ((1, 0), (0, 0)))
        self._rows = dict(zip(model.features, count(1)))
        self._known = dict(zip(model.known_words, model.known_tags.tolist(), strict=True))
        history = [*model.tags, *_BEFORE]
        self._history_scores = np.array([[self._history(a, b) for b in history] for a in history])
        self._paired_words, self._paired_rows = _tag_and_word_table(self._rows, history)
        self._records = Memo(lambda form: self._record(form, _simplify(form)))
        self._edges = b"".join(self._record(edge, edge) for edge in _BEFORE + _AFTER)

    def pos(self, words: Words) -> Array:
        """Each word's part of speech, of our five."""
        pos: Array = self._pos[self.penn_tags(words)]
        return pos

    def penn_tags(self, words: Words) -> Array:
        """Each word's index in `tags`."""
        packed = self._edges + b"".join(map(self._records.__getitem__, words.forms))
        records = np.frombuffer(packed, np.int32).reshape(-1, _KNOWN_TAG + 1)
        form, slots = _with_sentence_edges(words)
        tags = records[form, _KNOWN_TAG]
        # NLTK's two start tags stand in the opposite order to its two start words.
        tags[form == 1], tags[form == 0] = len(self.tags), len(self.tags) + 1

        unknown = tags[slots] < 0
        position = ranges(0, np.diff(words.sentence_bounds))[unknown]
        order = np.argsort(position, kind="stable")
        todo = slots[unknown][order]
        # A tag depends on the two before it, so all sentences advance one position at a time.
        waves = [0, *(np.flatnonzero(np.diff(position[order])) + 1), len(todo)]
        for first, last in pairwise(waves):
            tags[todo[first:last]] = self._predict(todo[first:last], form, tags, records)
        penn: Array = tags[slots]
        return penn

    def _predict(self, slots: Array, form: Array, tags: Array, records: Array) -> Array:
        previous = tags[slots - 1]
        scores = self._history_scores[previous, tags[slots - 2]]
        paired = self._paired_rows[records[form[slots], _PAIRED], previous]
        scores += self._weights.take(paired, axis=0)
        neighbours = form[np.add.outer(_NEIGHBOUR_BY_COLUMN, slots)]
        for column, neighbour in enumerate(neighbours):
            scores += self._weights.take(records[:, column][neighbour], axis=0)
        best: Array = scores.argmax(axis=1)
        return best

    def _history(self, previous: str, before: str) -> Array:
        names = ("bias", f"i-1 tag {previous}", f"i-2 tag {before}")
        rows = [self._rows.get(name, 0) for name in (*names, f"i tag+i-2 tag {previous} {before}")]
        scores: Array = self._weights[rows].sum(axis=0, dtype=np.int32)
        return scores

    def _record(self, form: str, simple: str) -> bytes:
        features = (
            f"i suffix {form[-3:]}",
            f"i pref1 {form[0]}",
            f"i word {simple}",
            f"i-1 word {simple}",
            f"i-1 suffix {simple[-3:]}",
            f"i-2 word {simple}",
            f"i+1 word {simple}",
            f"i+1 suffix {simple[-3:]}",
            f"i+2 word {simple}",
        )
        rows = [self._rows.get(feature, 0) for feature in features]
        return _RECORD.pack(*rows, self._paired_words.get(simple, 0), self._known.get(form, -1))


def _simplify(form: str) -> str:
    """The word as the model's context features know it."""
    if "-" in form and not form.startswith("-"):
        return "!HYPHEN"
    if form[0].isdigit():
        return "!YEAR" if len(form) == 4 and form.isdigit() else "!DIGITS"
    return form.lower()


def _tag_and_word_table(rows: dict[str, int], history: list[str]) -> tuple[dict[str, int], Array]:
    """Number the words of the previous-tag-and-word feature, and tabulate its weight rows."""
    pairs = {
        row: name.removeprefix(_TAG_AND_WORD).split(" ", 1)
        for name, row in rows.items()
        if name.startswith(_TAG_AND_WORD)
    }
    words = dict(zip(dict.fromkeys(word for _, word in pairs.values()), count(1)))
    table = np.zeros((len(words) + 1, len(history)), np.int32)
    for row, (tag, word) in pairs.items():
        table[words[word], history.index(tag)] = row
    return words, table


def _with_sentence_edges(words: Words) -> tuple[Array, Array]:
    """Record numbers with two edge marks on each side of a sentence, and each word's slot."""
    lengths = np.diff(words.sentence_bounds)
    slots = np.arange(len(words.form)) + 4 * group_of(lengths) + 2
    form = np.empty(len(slots) + 4 * len(lengths), np.int64)
    form[slots] = words.form + 4
    first, last = slots[words.sentence_bounds[:-1]], slots[words.sentence_bounds[1:] - 1]
    form[first - 2], form[first - 1], form[last + 1], form[last + 2] = range(4)
    return form, slots
