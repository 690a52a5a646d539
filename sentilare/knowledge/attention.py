"""Context-aware sentiment attention: from gloss similarities to a word's score."""

from fractions import Fraction

import numpy as np

from sentilare.arrays import Array, bounds_of
from sentilare.knowledge.identity import Attention


def logit_terms(attention: Attention, rank: Array) -> tuple[Array, Array]:
    """A sense's logit is `slope * cosine + offset`."""
    if attention == "released":
        return 0.5 / rank, 0.5 / rank
    return 1 / rank, np.zeros(len(rank))


def attention_weights(attention: Attention, cosine: Array, rank: Array, counts: Array) -> Array:
    """The softmax over each word's senses. `counts` says how many senses each word has."""
    slope, offset = logit_terms(attention, rank)
    weights: Array = np.exp(slope * cosine + offset)
    weights /= np.repeat(sum_by_word(weights, counts), counts)
    return weights


def sum_by_word(values: Array, counts: Array) -> Array:
    return np.add.reduceat(values, bounds_of(counts)[:-1])


def prior_sign(difference: Array, rank: Array) -> int:
    """The context-free sign (section 4.7). In fractions, since many entries cancel exactly."""
    score = sum(map(Fraction, difference.tolist(), rank.tolist()))
    return (score > 0) - (score < 0)
