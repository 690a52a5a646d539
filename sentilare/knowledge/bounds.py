"""Proves that a lexicon entry has the same sign in every context, and so needs no encoder.

The sign of a word's score is that of `sum(scale * exp(slope * (gloss @ context)))` over its
senses, and the context is a vector of length at most one. docs/method.md has the argument.
"""

import numpy as np

from sentilare.arrays import Array
from sentilare.knowledge.attention import logit_terms
from sentilare.knowledge.identity import Attention

OPEN = 2
"""Stands in for the polarity of a word whose sign depends on its sentence."""

# Far above the rounding of float32 cosines, as a share of the terms' total size.
_MARGIN = 1e-4
_STEADY_DEVIATIONS = 2
_MULTIPLIERS = np.geomspace(1e-5, 4, 200)


def settled_sign(attention: Attention, difference: Array, rank: Array, glosses: Array) -> int:
    """Return the sign that an entry with mixed senses provably always has, or else OPEN."""
    slope, offset = logit_terms(attention, rank)
    scale = difference * np.exp(offset)
    sign = 1 if scale.sum() > 0 else -1
    scale *= sign / np.abs(scale).sum()
    return sign if lower_bound(scale, slope, glosses) > _MARGIN else OPEN


def usual_sign(attention: Attention, difference: Array, rank: Array, cosines: Array) -> int:
    """Return an entry's sign if it is steady over sample contexts, or else OPEN.

    This is no proof, so only `--fast` uses it. `cosines` has a row for each context and a column
    for each sense.
    """
    slope, offset = logit_terms(attention, rank)
    scores = np.exp(slope * cosines + offset) @ difference
    steady = abs(scores.mean()) > _STEADY_DEVIATIONS * scores.std()
    return int(np.sign(scores.mean())) if steady else OPEN


def lower_bound(scale: Array, slope: Array, glosses: Array) -> float:
    """Bound an entry's score from below over all contexts. `glosses` are unit vectors."""
    each_at_its_worst = np.sum(scale * np.exp(-np.sign(scale) * slope))
    # Only the part of the context in the span of the glosses matters.
    left, singular, _ = np.linalg.svd(glosses.astype(np.float64), full_matrices=False)
    axes = left * singular
    constant, linear, square = _parabolas_below(scale, slope, _worst_cosines(scale, slope, axes))
    joint = constant.sum() + _ball_minimum(axes.T @ linear, axes.T @ (square[:, None] * axes))
    return float(max(each_at_its_worst, joint))


def _worst_cosines(scale: Array, slope: Array, axes: Array) -> Array:
    """Guess the cosines in the worst context. A poor guess only makes the bound looser."""
    context = np.zeros(axes.shape[1])
    for _ in range(12):
        gradient = axes.T @ (scale * slope * np.exp(slope * (axes @ context)))
        context = (context - gradient / (np.linalg.norm(gradient) + 1e-12)) / 2
    cosines: Array = np.clip(axes @ context, -0.95, 0.95)
    return cosines


def _parabolas_below(scale: Array, slope: Array, touch: Array) -> tuple[Array, Array, Array]:
    """Fit a parabola in the cosine below each term on [-1, 1], and return the coefficients.

    It is tangent at `touch` and meets the term again at one end. The gap is then a positive
    multiple of `scale * (cosine - touch)**2 * (cosine - end)`, which that end keeps from
    being negative.
    """
    end = np.where(scale > 0, -1.0, 1.0)
    value = scale * np.exp(slope * touch)
    tangent = slope * value
    square = (scale * np.exp(slope * end) - value - tangent * (end - touch)) / (end - touch) ** 2
    return value - tangent * touch + square * touch**2, tangent - 2 * square * touch, square


def _ball_minimum(linear: Array, square: Array) -> float:
    """Bound a quadratic from below on the unit ball, by the best of many Lagrange multipliers."""
    curvature, directions = np.linalg.eigh(square)
    multiplier = max(0.0, -curvature[0]) + _MULTIPLIERS
    depth = (directions.T @ linear) ** 2 / (4 * (curvature + multiplier[:, None]))
    return float(np.max(-depth.sum(axis=1) - multiplier))
