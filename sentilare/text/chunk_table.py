"""Caches the words of each chunk (a run of text without white space), so each is split once."""

from array import array
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sentilare.arrays import Array, ranges
from sentilare.text.treebank import Chunk

# A table is dropped once it holds this much. A "chunk" can be a megabyte without a space.
_MAX_CHUNKS, _MAX_CHARACTERS = 300_000, 4_000_000


class ChunkWords(NamedTuple):
    """The words of a list of chunks, in order."""

    forms: list[str]
    form: Array
    """Per word, its index in `forms`."""
    length: Array
    """Per word, the characters that it covers."""
    marks: Array


class ChunkTable(dict[str, int]):
    """Numbers each chunk on first sight, and keeps its words in flat arrays."""

    def __init__(self, split_chunk: Callable[[str], Chunk]) -> None:
        self._split_chunk = split_chunk
        self._characters = 0
        self._forms: list[str] = []
        self._form_numbers: dict[str, int] = {}
        self._word_bounds = array("q", [0])
        self._word_form, self._word_length = array("q"), array("q")
        self._word_marks = array("b")

    @property
    def is_full(self) -> bool:
        return len(self) > _MAX_CHUNKS or self._characters > _MAX_CHARACTERS

    def split(self, chunks: list[str]) -> ChunkWords:
        numbers = np.fromiter(map(self.__getitem__, chunks), np.int64, len(chunks))
        first = _take(self._word_bounds, numbers)
        sizes = _take(self._word_bounds, numbers + 1) - first
        words = ranges(first, sizes)
        form = _take(self._word_form, words)
        is_used = np.zeros(len(self._forms), bool)
        is_used[form] = True
        return ChunkWords(
            forms=list(map(self._forms.__getitem__, np.flatnonzero(is_used).tolist())),
            form=np.cumsum(is_used)[form] - 1,
            length=_take(self._word_length, words),
            marks=_take(self._word_marks, words),
        )

    def __missing__(self, text: str) -> int:
        forms, lengths, marks = self._split_chunk(text)
        for form in forms:
            if (number := self._form_numbers.get(form)) is None:
                number = self._form_numbers[form] = len(self._forms)
                self._forms.append(form)
            self._word_form.append(number)
        self._word_length.extend(lengths)
        self._word_bounds.append(len(self._word_form))
        self._word_marks.extend(marks)
        self._characters += len(text)
        number = self[text] = len(self)
        return number


def _take(values: "array[int]", indices: Array) -> Array:
    taken: Array = np.asarray(values)[indices]
    return taken
