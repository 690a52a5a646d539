"""Tags parts of speech with a greedy linear model, in arrays for many sentences at once.

Annotator 1 runs it with NLTK's features and weights, and annotator 2 with our own.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, pairwise, repeat

import numpy as np

from sentilare.arrays import Array, group_of, ranges
from sentilare.knowledge.tagger_features import Features
from sentilare.records import ADJECTIVE, ADVERB, NOUN, OTHER, VERB
from sentilare.text.memo import Memo
from sentilare.text.words import Words

POS_BY_PREFIX = {"VB": VERB, "JJ": ADJECTIVE, "RB": ADVERB, "NN": NOUN}
BEFORE, AFTER = ("-START-", "-START2-"), ("-END-", "-END2-")


@dataclass(frozen=True, kw_only=True)
class TaggerModel:
    tags: list[str]
    """In falling order, since NLTK gives a tie to the later tag."""
    features: list[str]
    weights: Array
    """Features by tags, as integers, so that sums are exact. NLTK rounds its own to thousandths."""
    known_words: list[str]
    """Words that always take one tag."""
    known_tags: Array


class Tagger:
    """Tags words with a `TaggerModel`.

    A trait is a property of a word, such as its suffix. Each trait's values are numbered, and a
    word form's record holds its numbers. Tables then map a number to the weight row of each
    feature. Number 0 and row 0 stand for a value that training never saw.
    """

    def __init__(self, model: TaggerModel, features: Features) -> None:
        self.tags, self._features = model.tags, features
        self._pos = np.array([POS_BY_PREFIX.get(tag[:2], OTHER) for tag in model.tags], np.int8)
        self._weights = np.pad(model.weights, ((1, 0), (0, 0)))
        self._numbers: list[dict[str, int]] = [{} for _ in features.traits("a", False)]
        history = [*model.tags, *BEFORE]
        rows = dict(zip(model.features, count(1)))
        self._history_rows = np.array(
            [[[rows.get(f, 0) for f in history_features(a, b)] for b in history] for a in history]
        )
        self._history_scores = self._weights[self._history_rows].sum(axis=2, dtype=np.int32)
        known = self._number(0, model.known_words)
        self._rows = self._tabulate(rows, history)
        self._known = np.full(len(self._numbers[0]) + 1, -1, np.int32)
        self._known[known] = model.known_tags
        self._records = Memo(self._record)
        self._edges = b"".join(self._record(edge, is_edge=True) for edge in BEFORE + AFTER)

    def pos(self, words: Words) -> Array:
        """Return each word's coarse part of speech, as an index into POS_NAMES."""
        pos: Array = self._pos[self.penn_tags(words)]
        return pos

    def penn_tags(self, words: Words) -> Array:
        """Return each word's Penn Treebank tag, as an index into `tags`."""
        records, form, slots, tags = self._lay_out(words)
        by_neighbour = self._scores_by_neighbour(records)
        unknown = tags[slots] < 0
        position = ranges(0, np.diff(words.sentence_bounds))[unknown]
        order = np.argsort(position, kind="stable")
        todo = slots[unknown][order]
        # A tag depends on the two before it, so all sentences advance one position at a time.
        waves = [0, *(np.flatnonzero(np.diff(position[order])) + 1), len(todo)]
        for first, last in pairwise(waves):
            wave = todo[first:last]
            scores = self._history_scores[tags[wave - 1], tags[wave - 2]]
            for rows in self._paired_rows(records, form[wave], tags[wave - 1]):
                scores += self._weights.take(rows, axis=0)
            for neighbour, table in by_neighbour.items():
                scores += table.take(form[wave + neighbour], axis=0)
            tags[wave] = scores.argmax(axis=1)
        penn: Array = tags[slots]
        return penn

    def feature_rows(self, words: Words, right_tags: Array) -> Array:
        """Return each word's weight rows for training, given the right tags before it."""
        records, form, slots, tags = self._lay_out(words)
        tags[slots] = right_tags
        return np.column_stack(
            [
                *(
                    self._rows[prefix][records[form[slots + neighbour], trait]]
                    for prefix, trait, neighbour in self._features.templates
                ),
                *self._paired_rows(records, form[slots], tags[slots - 1]),
                self._history_rows[tags[slots - 1], tags[slots - 2]],
            ]
        )

    def _lay_out(self, words: Words) -> tuple[Array, Array, Array, Array]:
        """Put the words into slots, with edge marks around each sentence.

        Returns the forms' records, each slot's record, each word's slot, and the slots' fixed tags.
        """
        packed = self._edges + b"".join(map(self._records.__getitem__, words.forms))
        records = np.frombuffer(packed, np.int32).reshape(len(words.forms) + 4, -1)
        form, slots = _with_sentence_edges(words)
        tags = self._known[records[:, 0]][form]
        # NLTK's two start tags stand in the opposite order to its two start words.
        tags[form == 1], tags[form == 0] = len(self.tags), len(self.tags) + 1
        return records, form, slots, tags

    def _scores_by_neighbour(self, records: Array) -> dict[int, Array]:
        """Compute what each form adds to the scores of a word, by its distance from that word."""
        shape = len(records), len(self.tags)
        tables: dict[int, Array] = defaultdict(lambda: np.zeros(shape, np.int32))
        for prefix, trait, neighbour in self._features.templates:
            tables[neighbour] += self._weights.take(self._rows[prefix][records[:, trait]], axis=0)
        return tables

    def _paired_rows(self, records: Array, form: Array, previous: Array) -> list[Array]:
        pairings = self._features.pairings
        return [self._rows[prefix][records[form, trait], previous] for prefix, trait, _ in pairings]

    def _record(self, form: str, is_edge: bool = False) -> bytes:
        traits = self._features.traits(form, is_edge)
        return array("i", map(dict.get, self._numbers, traits, repeat(0))).tobytes()

    def _number(self, trait: int, values: Iterable[str]) -> list[int]:
        numbers = self._numbers[trait]
        return [numbers.setdefault(value, len(numbers) + 1) for value in values]

    def _tabulate(self, rows: dict[str, int], history: list[str]) -> dict[str, Array]:
        """Map each template's value numbers (and a pairing's previous tags) to weight rows."""
        templates = self._features.templates + self._features.pairings
        named = re.compile("|".join(re.escape(f"{template.prefix} ") for template in templates))
        found: dict[str, dict[str, int]] = defaultdict(dict)
        for name, row in rows.items():
            if match := named.match(name):
                found[match[0][:-1]][name[match.end() :]] = row
        places: dict[str, tuple[list[int], ...]] = {}
        for prefix, trait, _ in self._features.templates:
            places[prefix] = (self._number(trait, found[prefix]),)
        for prefix, trait, _ in self._features.pairings:
            pairs = [rest.split(" ", 1) for rest in found[prefix]]
            tags = [history.index(tag) for tag, _ in pairs]
            places[prefix] = self._number(trait, (value for _, value in pairs)), tags
        tables = {}
        for prefix, trait, _ in templates:
            shape = (len(self._numbers[trait]) + 1, len(history))[: len(places[prefix])]
            tables[prefix] = np.zeros(shape, np.int32)
            tables[prefix][places[prefix]] = list(found[prefix].values())
        return tables


def history_features(previous: str, before: str) -> list[str]:
    return [
        "bias",
        f"i-1 tag {previous}",
        f"i-2 tag {before}",
        f"i tag+i-2 tag {previous} {before}",
    ]


def _with_sentence_edges(words: Words) -> tuple[Array, Array]:
    """Pad each sentence with two edge marks a side. Return slots' records, and words' slots."""
    lengths = np.diff(words.sentence_bounds)
    slots = np.arange(len(words.form)) + 4 * group_of(lengths) + 2
    form = np.empty(len(slots) + 4 * len(lengths), np.int64)
    form[slots] = words.form + 4
    first, last = slots[words.sentence_bounds[:-1]], slots[words.sentence_bounds[1:] - 1]
    form[first - 2], form[first - 1], form[last + 1], form[last + 2] = range(4)
    return form, slots
