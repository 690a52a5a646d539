"""Estimates open words' scores without the encoder, for annotator 2's `--fast`.

A sentence's vector is estimated from the mean of its tokens' input embeddings, by a ridge
regression. Only a sentence in which that puts some word's score near zero is then encoded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from sentilare.arrays import Array

# How far from zero a score must be for its sign to be accepted, in deviations of the estimate's
# error. The 8-bit encoder's error is about a seventh of that, and so is its margin.
MARGIN, INT8_MARGIN = 2.25, 0.35

_USUAL_CHARACTERS = 130


def widening(sentences: Sequence[str]) -> Array:
    """Return a factor for each sentence's margins: short ones estimate worse, and cost less."""
    lengths = np.array(list(map(len, sentences)))
    factors: Array = np.maximum(1, _USUAL_CHARACTERS / lengths) ** 0.25
    return factors


class InputEmbeddings(NamedTuple):
    tokenizer: Tokenizer
    table: Array

    def means(self, sentences: Sequence[str]) -> Array:
        """Average each sentence's token embeddings, and append a 1 for the intercept."""
        means = np.ones((len(sentences), self.table.shape[1] + 1), np.float32)
        for mean, encoding in zip(means, self.tokenizer.encode_batch_fast(sentences), strict=True):
            mean[:-1] = self.table.take(encoding.ids, axis=0).sum(axis=0) / len(encoding)
        return means


@dataclass(frozen=True, kw_only=True)
class Screen:
    regression: Array
    """The matrix that maps `InputEmbeddings.means` to a sentence's vector."""
    deviation: Array
    """Per entry, the standard deviation of an estimated score's error, under one attention."""

    def estimate(self, embeddings: InputEmbeddings, sentences: Sequence[str]) -> Array:
        vectors: Array = embeddings.means(sentences) @ self.regression
        return vectors
