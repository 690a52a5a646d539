"""Weighs a word's senses by how well their glosses match its sentence."""

from fractions import Fraction

import numpy as np

from sentilare.arrays import Array, bounds_of
from sentilare.knowledge.identity import Attention


def logit_terms(attention: Attention, rank: Array) -> tuple[Array, Array]:
    """Return the slope and offset of each sense's logit, which is `slope * cosine + offset`."""
    if attention == "released":
        return 0.5 / rank, 0.5 / rank
    return 1 / rank, np.zeros(len(rank))


def attention_weights(attention: Attention, cosine: Array, rank: Array, counts: Array) -> Array:
    """Take the softmax over each word's senses, of which `counts` gives the number."""
    slope, offset = logit_terms(attention, rank)
    weights: Array = np.exp(slope * cosine + offset)
    weights /= np.repeat(sum_by_word(weights, counts), counts)
    return weights


def sum_by_word(values: Array, counts: Array) -> Array:
    return np.add.reduceat(values, bounds_of(counts)[:-1])


def prior_sign(difference: Array, rank: Array) -> int:
    """Return the context-free sign (SentiLARE, 4.7), in fractions since many cancel exactly."""
    score = sum(map(Fraction, difference.tolist(), rank.tolist()))
    return (score > 0) - (score < 0)
