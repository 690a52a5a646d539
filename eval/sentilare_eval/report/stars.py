"""How many stars a complaint about each theme goes with, holding the other themes fixed.

It is least squares of the rating on whether a review complains about each theme. The intervals
use HC3 errors, since ratings spread more among complaints than among the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sentilare.arrays import Array
from sentilare.ratings import NEGATIVE
from sentilare_eval.report.ledger import Ledger

MOST_THEMES = 60
"""A review's complaints are the bits of one integer."""
FEWEST_REVIEWS = 5
_REVIEWS_A_THEME = 10
_MOST_LEVERAGE = 0.95


@dataclass(frozen=True)
class Effect:
    stars: float
    low: float
    high: float


def star_effects(ledger: Ledger) -> dict[int, Effect]:
    """By theme, for the commonest complaints. Those that always come together have none."""
    rated, spread = ledger.ask(
        "SELECT count(rating), max(rating) - min(rating) FROM counted"
    ).fetchone()
    if not spread:
        return {}
    query = """SELECT theme, count(rating) AS n FROM votes WHERE side = ? AND theme >= 0
               GROUP BY theme HAVING n BETWEEN ? AND ? ORDER BY n DESC, theme LIMIT ?"""
    most = min(MOST_THEMES, rated // _REVIEWS_A_THEME)
    counts = dict(ledger.ask(query, NEGATIVE, FEWEST_REVIEWS, rated - FEWEST_REVIEWS, most))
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
            reach = stdtrit(min(count, rated - count) - 1, 0.975) * np.sqrt(variances[column])
            stars = float(weights[column])
            effects[theme] = Effect(stars, stars - float(reach), stars + float(reach))
    return effects


def _gather_patterns(ledger: Ledger, themes: Sequence[int]) -> None:
    """Reviews with the same complaints are one row."""
    ledger.ask("CREATE TABLE bits (theme INTEGER PRIMARY KEY, bit)")
    ledger.db.executemany(
        "INSERT INTO bits VALUES (?, ?)", [(t, 1 << n) for n, t in enumerate(themes)]
    )
    ledger.ask("CREATE TABLE complaints (review INTEGER PRIMARY KEY, pattern)")
    ledger.ask(
        """INSERT INTO complaints SELECT review, sum(DISTINCT coalesce(bit, ?))
           FROM votes LEFT JOIN bits USING (theme) WHERE side = ? GROUP BY review""",
        1 << len(themes),
        NEGATIVE,
    )
    ledger.ask(
        """CREATE TABLE patterns AS SELECT coalesce(pattern, 0), count(*), total(rating),
           total(rating * rating) FROM counted LEFT JOIN complaints USING (review)
           WHERE rating IS NOT NULL GROUP BY 1"""
    )


def _patterns(ledger: Ledger, width: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    rows = ledger.ask("SELECT * FROM patterns")
    while some := rows.fetchmany(4096):
        patterns, reviews, sums, squares = map(np.array, zip(*some, strict=True))
        design = (patterns[:, None] >> np.arange(width) & 1).astype(float)
        design[:, -1] = 1
        yield design, reviews, sums, squares
