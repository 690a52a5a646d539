"""Sentences and words with character offsets, for many texts at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sentilare.arrays import Array, bounds_of
from sentilare.knowledge.chunk_table import ChunkTable, ChunkWords

# Part of the annotator's identity: a change to any rule here or in `treebank` needs a new name.
TOKENIZER = "treebank-1"

_APOSTROPHES = re.compile("[’‘ʼ]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_PAST_LAST_SPACE = 0x3001
_IS_VISIBLE = np.array([not chr(code).isspace() for code in range(_PAST_LAST_SPACE + 1)])
_IDLE_TABLES: list[ChunkTable] = []


@dataclass(frozen=True, kw_only=True)
class Words:
    """The words of several texts, in order."""

    forms: list[str]
    """The distinct words, as the tagger expects them."""
    form: Array
    """Per word, its index in `forms`."""
    start: Array
    """Per word, its offset in its own text."""
    end: Array
    sentence_bounds: Array
    text_bounds: Array


def normalize(text: str) -> str:
    """Straighten apostrophes and mend lone surrogates. Offsets stay as they are."""
    if text.isascii():
        return text
    return _SURROGATES.sub("\ufffd", _APOSTROPHES.sub("'", text))


def split_words(texts: Sequence[str]) -> Words:
    joined = " ".join(map(normalize, texts))
    split = _split_chunks(joined.split())
    # Words cover exactly the characters that are not space, in order.
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    visible = np.flatnonzero(_IS_VISIBLE.take(codes, mode="clip"))
    start = visible[bounds_of(split.length)[:-1]]

    text_start = bounds_of([len(text) + 1 for text in texts])
    text_bounds = np.searchsorted(start, text_start)
    start = start - np.repeat(text_start[:-1], np.diff(text_bounds))
    return Words(
        forms=split.forms,
        form=split.form,
        start=start.astype(np.int32),
        end=(start + split.length).astype(np.int32),
        sentence_bounds=np.union1d(text_bounds, split.sentence_ends),
        text_bounds=text_bounds,
    )


def sentence_spans(words: Words) -> Array:
    """For each sentence, its text's index, and its start and end there."""
    first, last = words.sentence_bounds[:-1], words.sentence_bounds[1:] - 1
    text = np.searchsorted(words.text_bounds, first, "right") - 1
    return np.stack([text, words.start[first], words.end[last]], axis=1)


def _split_chunks(chunks: list[str]) -> ChunkWords:
    # Taken out while in use: another thread makes its own, and an interrupted one is not reused.
    try:
        table = _IDLE_TABLES.pop()
    except IndexError:
        table = ChunkTable()
    split = table.split(chunks)
    if not table.is_full:
        _IDLE_TABLES.append(table)
    return split
