"""How many stars a complaint about each theme goes with, holding the other themes fixed.

It is least squares of the rating on whether a review complains about each theme. The intervals
use HC3 errors, since ratings spread more among complaints than among the rest.

Five complaints may all have one star, and then show no spread at all. So each end of an interval is
found as if one more review had been rated as far that way as the scale allows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sentilare.arrays import Array
from sentilare.ratings import Scale
from sentilare.records import Polarity
from sentilare_eval.report.ledger import Ledger

MOST_THEMES = 60
"""A review's complaints are the bits of one integer."""
FEWEST_REVIEWS = 5
_REVIEWS_A_THEME = 10
_MOST_LEVERAGE = 0.95
_CAUTION = 2.0
"""The weight of that review. It gives the rule of three where all ratings are equal."""


@dataclass(frozen=True)
class Effect:
    stars: float
    low: float
    high: float


def star_effects(ledger: Ledger) -> dict[int, Effect]:
    """Estimate the effect of each of the commonest complaints, unless it never comes alone."""
    rated, total, spread = ledger.ask(
        "SELECT count(rating), total(rating), max(rating) - min(rating) FROM counted"
    ).fetchone()
    if not (spread and (scale := ledger.scales.common)):
        return {}
    query = """SELECT theme, count(rating) AS n FROM votes WHERE side = ? AND theme >= 0
               GROUP BY theme HAVING n BETWEEN ? AND ? ORDER BY n DESC, theme LIMIT ?"""
    most = min(MOST_THEMES, rated // _REVIEWS_A_THEME)
    counts = dict(
        ledger.ask(query, Polarity.NEGATIVE, FEWEST_REVIEWS, rated - FEWEST_REVIEWS, most)
    )
    if not counts:
        return {}
    _gather_patterns(ledger, list(counts))
    width = len(counts) + 2  # With one column for any other complaint, and the intercept.
    gram, moments = np.zeros((width, width)), np.zeros(width)
    for design, reviews, sums, _ in _patterns(ledger, width):
        gram += design.T @ (design * reviews[:, None])
        moments += design.T @ sums
    inverse = np.linalg.pinv(gram, rtol=1e-11, hermitian=True)
    weights, variances = inverse @ moments, np.zeros(width)
    for design, reviews, sums, squares in _patterns(ledger, width):
        fitted, influence = design @ weights, design @ inverse
        errors = np.maximum(squares - 2 * fitted * sums + reviews * fitted**2, 0)
        leverage = np.minimum((influence * design).sum(axis=1), _MOST_LEVERAGE)
        variances += (errors / (1 - leverage) ** 2) @ influence**2
    is_identified = np.diag(inverse @ gram) > 1 - 1e-6
    effects = {}
    for column, (theme, count) in enumerate(counts.items()):
        if is_identified[column]:
            means = moments[column] / count, (total - moments[column]) / (rated - count)
            sizes = count, rated - count
            effects[theme] = _with_interval(weights[column], variances[column], means, sizes, scale)
    return effects


def _with_interval(
    stars: float, variance: float, means: Sequence[float], sizes: Sequence[int], scale: Scale
) -> Effect:
    """`means` and `sizes` are those of the reviews that complain, and of the others."""
    ends, quantile = [], stdtrit(min(sizes) - 1, 0.975)
    for sign, extremes in ((-1, (scale.low, scale.high)), (1, (scale.high, scale.low))):
        shifts = np.abs(np.subtract(extremes, means)) / np.add(sizes, 1)
        ends.append(float(stars + sign * quantile * np.sqrt(variance + _CAUTION * shifts @ shifts)))
    return Effect(float(stars), *ends)


def _gather_patterns(ledger: Ledger, themes: Sequence[int]) -> None:
    """Gather the reviews with the same complaints into one row."""
    ledger.ask("CREATE TABLE bits (theme INTEGER PRIMARY KEY, bit)")
    ledger.db.executemany(
        "INSERT INTO bits VALUES (?, ?)", [(t, 1 << n) for n, t in enumerate(themes)]
    )
    ledger.ask("CREATE TABLE complaints (review INTEGER PRIMARY KEY, pattern)")
    ledger.ask(
        """INSERT INTO complaints SELECT review, sum(DISTINCT coalesce(bit, ?))
           FROM votes LEFT JOIN bits USING (theme) WHERE side = ? GROUP BY review""",
        1 << len(themes),
        Polarity.NEGATIVE,
    )
    ledger.ask(
        """CREATE TABLE patterns AS SELECT coalesce(pattern, 0), count(*), total(rating),
           total(rating * rating) FROM counted LEFT JOIN complaints USING (review)
           WHERE rating IS NOT NULL GROUP BY 1"""
    )


def _patterns(ledger: Ledger, width: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    rows = ledger.ask("SELECT * FROM patterns")
    while chunk := rows.fetchmany(4096):
        patterns, reviews, sums, squares = map(np.array, zip(*chunk, strict=True))
        design = (patterns[:, None] >> np.arange(width) & 1).astype(float)
        design[:, -1] = 1
        yield design, reviews, sums, squares
