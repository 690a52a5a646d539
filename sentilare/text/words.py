"""Splits many texts at once into sentences and words, with their character offsets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sentilare.arrays import Array, bounds_of, group_of
from sentilare.knowledge.identity import DEFAULT_VERSION, Version
from sentilare.text import review_sentences, review_words, treebank
from sentilare.text.chunk_table import ChunkTable, ChunkWords
from sentilare.text.cleaning import Cleaned, normalize

_PAST_LAST_SPACE = 0x3001
_IS_VISIBLE = np.array([not chr(code).isspace() for code in range(_PAST_LAST_SPACE + 1)])
_SPLIT_CHUNK = {1: treebank.split_chunk, 2: review_words.split_chunk}
_IDLE_TABLES: dict[int, list[ChunkTable]] = {1: [], 2: []}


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


def split_words(texts: Sequence[str], version: Version = DEFAULT_VERSION) -> Words:
    cleaned = Cleaned(texts) if version == 2 else None
    shown = cleaned.texts if cleaned else list(map(normalize, texts))
    joined = " ".join(shown)
    split = _split_chunks(joined.split(), version)
    # Words cover exactly the characters that are not space, in order.
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    visible = np.flatnonzero(_IS_VISIBLE.take(codes, mode="clip"))
    place = visible[bounds_of(split.length)[:-1]]

    text_start = bounds_of([len(text) + 1 for text in shown])
    text_bounds = np.searchsorted(place, text_start)
    row = group_of(np.diff(text_bounds))
    start = place - text_start[row]
    end = start + split.length
    if cleaned:
        line_ends = np.searchsorted(place, review_sentences.line_ends(shown))
        sentence_ends = review_sentences.sentence_ends(split.marks, line_ends, text_bounds)
        start, end = cleaned.original_spans(row, start, end)
    else:
        sentence_ends = treebank.sentence_ends(split.marks)
    return Words(
        forms=split.forms,
        form=split.form,
        start=start.astype(np.int32),
        end=end.astype(np.int32),
        sentence_bounds=np.union1d(text_bounds, sentence_ends),
        text_bounds=text_bounds,
    )


def sentence_spans(words: Words) -> Array:
    """Return a row for each sentence: the index of its text, and its start and end there."""
    first, last = words.sentence_bounds[:-1], words.sentence_bounds[1:] - 1
    text = np.searchsorted(words.text_bounds, first, "right") - 1
    return np.stack([text, words.start[first], words.end[last]], axis=1)


def _split_chunks(chunks: list[str], version: Version) -> ChunkWords:
    # Taken out while in use: another thread makes its own, and an interrupted one is not reused.
    try:
        table = _IDLE_TABLES[version].pop()
    except IndexError:
        table = ChunkTable(_SPLIT_CHUNK[version])
    split = table.split(chunks)
    if not table.is_full:
        _IDLE_TABLES[version].append(table)
    return split
