"""Sentences and words with character offsets, for many texts at once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from sentilare.arrays import Array, bounds_of, ranges
from sentilare.knowledge.memo import Memo
from sentilare.knowledge.treebank import Chunk, split_chunk

# Part of the annotator's identity: a change to any rule here or in `treebank` needs a new name.
TOKENIZER = "treebank-1"

_APOSTROPHES = re.compile("[’‘ʼ]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_PAST_LAST_SPACE = 0x3001
_IS_SPACE = np.array([chr(code).isspace() for code in range(_PAST_LAST_SPACE + 1)])
_CHUNKS = Memo(split_chunk)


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
    """Python sees each distinct chunk once. The work for each occurrence is done in arrays."""
    joined = " ".join(map(normalize, texts))
    distinct, chunk_kind = _index(joined.split())
    chunks = list(map(_CHUNKS.__getitem__, distinct))
    forms, form_by_kind = _index(list(chain.from_iterable(chunk.forms for chunk in chunks)))
    length_by_kind = _integers(chain.from_iterable(chunk.lengths for chunk in chunks))
    size_by_kind = _integers(len(chunk.forms) for chunk in chunks)

    sizes = size_by_kind[chunk_kind]
    slots = ranges(bounds_of(size_by_kind)[chunk_kind], sizes)
    lengths = length_by_kind[slots]
    # Words cover exactly the characters that are not space, in order.
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    visible = np.flatnonzero(~_IS_SPACE[np.minimum(codes, _PAST_LAST_SPACE)])
    start = visible[bounds_of(lengths)[:-1]]

    text_start = bounds_of([len(text) + 1 for text in texts])
    text_bounds = np.searchsorted(start, text_start)
    start = start - np.repeat(text_start[:-1], np.diff(text_bounds))
    return Words(
        forms=forms,
        form=form_by_kind[slots],
        start=start.astype(np.int32),
        end=(start + lengths).astype(np.int32),
        sentence_bounds=np.union1d(
            text_bounds, np.cumsum(sizes)[_sentence_ends(chunks, chunk_kind)]
        ),
        text_bounds=text_bounds,
    )


def sentence_spans(words: Words) -> Array:
    """For each sentence, its text's index, and its start and end there."""
    first, last = words.sentence_bounds[:-1], words.sentence_bounds[1:] - 1
    text = np.searchsorted(words.text_bounds, first, "right") - 1
    return np.stack([text, words.start[first], words.end[last]], axis=1)


def _sentence_ends(chunks: list[Chunk], kind: Array) -> Array:
    ends = _integers(chunk.ends_sentence for chunk in chunks)[kind]
    trails_off = _integers(chunk.trails_off for chunk in chunks)[kind]
    capitalised = _integers(chunk.capitalised for chunk in chunks)[kind]
    return np.flatnonzero(ends | (trails_off & np.roll(capitalised, -1)))


def _index(strings: list[str]) -> tuple[list[str], Array]:
    """The distinct strings, and each string's index among them."""
    numbers = dict(zip(dict.fromkeys(strings), count()))
    return list(numbers), _integers(map(numbers.__getitem__, strings))


def _integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int64)
