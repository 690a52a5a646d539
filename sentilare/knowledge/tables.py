"""Turns annotations into the Arrow columns that a corpus stores and that models take in."""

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
    """Make a table of the normalised texts and their columns of knowledge."""
    storable = pa.array(map(normalize, tagged.texts), pa.string())
    return pa.table({"text": storable, **knowledge_columns(tagged)})


def annotations_table(annotations: Sequence[Annotation]) -> pa.Table:
    columns = {
        "text": [normalize(row.text) for row in annotations],
        "word_start": [[word.start for word in row.words] for row in annotations],
        "word_end": [[word.end for word in row.words] for row in annotations],
        "sentence_start": [row.sentence_start for row in annotations],
        "pos": [[POS_NAMES.index(word.pos) for word in row.words] for row in annotations],
        "polarity": [[word.polarity for word in row.words] for row in annotations],
    }
    return pa.table(columns, schema=pa.schema({"text": pa.string(), **KNOWLEDGE_COLUMNS}))


def flat(table: pa.Table, column: str) -> Array:
    """Join the values of a column of lists into one array."""
    values: Array = table[column].combine_chunks().flatten().to_numpy()
    return values


def list_lengths(table: pa.Table, column: str) -> Array:
    lengths: Array = table[column].combine_chunks().value_lengths().to_numpy()
    return lengths


def _lists(bounds: Array, values: Array) -> pa.Array:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values)
