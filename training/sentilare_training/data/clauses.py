"""Cuts a corpus's sentences into clauses, each of which tends to hold one opinion."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from sentilare.arrays import Array, bounds_of, group_of, ranges
from sentilare.inference import codes
from sentilare.inference.subwords import Subwords

_CONTRASTS = ("but", "though", "although", "however", ";")
_FEWEST_WORDS, _MOST_WORDS = 4, 23  # With their punctuation.
_FEATURE_BITS = 20


@dataclass(frozen=True)
class Clauses:
    start: Array
    """In the token store."""
    length: Array
    row: Array
    """Which of the rows that were cut each is from."""
    codes: Array
    """The tokens of all the clauses, joined."""

    def have(self, marked: Array) -> Array:
        """Say whether each clause holds one of the `marked` codes."""
        return np.bincount(group_of(self.length), marked, len(self.length)) > 0

    def features(self) -> csr_matrix:
        """Mark each clause's tokens and pairs of tokens, hashed, in a row of a sparse matrix."""
        clause, ids = group_of(self.length), codes.ids(self.codes).astype(np.uint64)
        paired = clause[1:] == clause[:-1]
        keys = np.concatenate([ids, ((ids[:-1] + np.uint64(1)) << np.uint64(24) | ids[1:])[paired]])
        columns = keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _FEATURE_BITS)
        places = np.concatenate([clause, clause[1:][paired]]), columns.astype(np.int32)
        shape = len(self.length), 2**_FEATURE_BITS
        return csr_matrix((np.ones(len(keys)), places), shape).sign()


class ClauseCutter:
    def __init__(self, store: Array, subwords: Subwords, room: int) -> None:
        """Prepare to cut clauses of at most `room` tokens."""
        self._store, self.room = store, room
        self._contrasts, self._commas = _ids(subwords, _CONTRASTS), _ids(subwords, (",",))

    def cut(self, rows: Array) -> Clauses:
        """Find the clauses of a usable length. A word of contrast belongs to neither neighbour."""
        places = ranges(rows["start"], rows["length"])
        tokens = self._store[places]
        begins_word = codes.has(tokens, codes.BEGINS_WORD)
        is_word = begins_word & np.append(begins_word, True)[1:]
        contrast = np.pad(is_word & np.isin(codes.ids(tokens), self._contrasts), 1)
        comma = np.isin(codes.ids(tokens), self._commas)
        dropped = contrast[1:-1] | comma & (contrast[:-2] | contrast[2:])

        begins = codes.has(tokens, codes.BEGINS_SENTENCE) | dropped | np.roll(dropped, 1)
        begins[bounds_of(rows["length"])[:-1][rows["length"] > 0]] = True
        bounds = np.append(np.flatnonzero(begins), len(places))
        words, length = np.diff(bounds_of(begins_word)[bounds]), np.diff(bounds)
        usable = (words >= _FEWEST_WORDS) & (words <= _MOST_WORDS) & (length <= self.room)
        first, length = bounds[:-1][usable], length[usable]
        row = group_of(rows["length"])[first]
        return Clauses(places[first], length, row, tokens[ranges(first, length)])


def _ids(subwords: Subwords, words: tuple[str, ...]) -> list[int]:
    """List the ids of each word's spellings that are a single token."""
    cased = (spelling for word in words for spelling in (word, word.title()))
    encoded = (subwords.plain(space + spelling) for spelling in cased for space in ("", " "))
    return [int(codes.ids(tokens[0])) for tokens in encoded if len(tokens) == 1]
