"""Knowledge as Arrow columns, which is how a corpus stores it and how models take it in."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sentilare.arrays import Array
from sentilare.knowledge.annotator import Annotator, Tagged
from sentilare.records import POS_NAMES, Annotation
from sentilare.text.cleaning import normalize

KNOWLEDGE_COLUMNS = {
    "word_start": pa.list_(pa.int32()),
    "word_end": pa.list_(pa.int32()),
    "sentence_start": pa.list_(pa.int32()),
    "pos": pa.list_(pa.int8()),
    "polarity": pa.list_(pa.int8()),
}


def knowledge_columns(tagged: Tagged) -> dict[str, pa.Array]:
    words = tagged.words
    sentences = np.searchsorted(words.sentence_bounds, words.text_bounds)
    first_word = np.repeat(words.text_bounds[:-1], np.diff(sentences))
    sentence_start = (words.sentence_bounds[:-1] - first_word).astype(np.int32)
    return {
        "word_start": _lists(words.text_bounds, words.start),
        "word_end": _lists(words.text_bounds, words.end),
        "sentence_start": _lists(sentences, sentence_start),
        "pos": _lists(words.text_bounds, tagged.pos),
        "polarity": _lists(words.text_bounds, tagged.polarity),
    }


def knowledge_table(annotator: Annotator, texts: Sequence[str]) -> pa.Table:
    return tagged_table(annotator.annotate(texts))


def tagged_table(tagged: Tagged) -> pa.Table:
    """The normalised texts with the corpus's columns of knowledge."""
    storable = pa.array(map(normalize, tagged.texts), pa.string())
    return pa.table({"text": storable, **knowledge_columns(tagged)})


def annotations_table(annotations: Sequence[Annotation]) -> pa.Table:
    columns = {
        "text": [normalize(one.text) for one in annotations],
        "word_start": [[word.start for word in one.words] for one in annotations],
        "word_end": [[word.end for word in one.words] for one in annotations],
        "sentence_start": [one.sentence_start for one in annotations],
        "pos": [[POS_NAMES.index(word.pos) for word in one.words] for one in annotations],
        "polarity": [[word.polarity for word in one.words] for one in annotations],
    }
    return pa.table(columns, schema=pa.schema({"text": pa.string(), **KNOWLEDGE_COLUMNS}))


def flat(table: pa.Table, column: str) -> Array:
    """The values of a column of lists, joined."""
    values: Array = table[column].combine_chunks().flatten().to_numpy()
    return values


def list_lengths(table: pa.Table, column: str) -> Array:
    lengths: Array = table[column].combine_chunks().value_lengths().to_numpy()
    return lengths


def _lists(bounds: Array, values: Array) -> pa.Array:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values)
