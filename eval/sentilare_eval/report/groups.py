"""The largest groups: their own themes, and where each differs from all the other reviews."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sentilare.ratings import NEGATIVE, POSITIVE
from sentilare_eval.report.ledger import Ledger
from sentilare_eval.report.shares import Share, Split, holm

SHOWN_GROUPS = 30
LARGE_GROUP = 10
"""The reviews that a group needs, and the rest too, for the two to be compared."""
_OWN_THEMES = 3
_COMPARED_THEMES, _FEWEST_VOTES = 40, 5
_SMALLEST_RATIO = 1.2


@dataclass(frozen=True, kw_only=True)
class Difference:
    theme: int
    side: int
    here: Share
    elsewhere: Share

    @property
    def is_more(self) -> bool:
        return self.here.value > self.elsewhere.value


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    mean_rating: float | None
    sentiment: Split
    votes: dict[int, Counter[int]]
    """By side, the reviews on each theme."""
    differences: list[Difference] = field(default_factory=list)
    """The clearest first."""

    @property
    def reviews(self) -> int:
        return self.sentiment.total

    def commonest(self, side: int, most: int = _OWN_THEMES) -> list[tuple[int, int]]:
        return self.votes[side].most_common(most)


def largest_groups(ledger: Ledger, splits: Mapping[int, Split], reviews: int) -> list[Group]:
    """`splits` has the counts of each theme among all `reviews`."""
    query = """SELECT grp, avg(rating), count(*) AS n, sum(side > 0), sum(side < 0) FROM counted
               GROUP BY grp ORDER BY n DESC, grp LIMIT ?"""
    groups = {
        name: Group(
            name=name,
            mean_rating=rating,
            sentiment=Split(*counts),
            votes={NEGATIVE: Counter(), POSITIVE: Counter()},
        )
        for name, rating, *counts in ledger.ask(query, SHOWN_GROUPS)
    }
    query = f"""SELECT grp, side, theme, count(*) FROM votes WHERE side AND theme >= 0
                AND grp IN ({",".join("?" * len(groups))}) GROUP BY grp, side, theme"""
    for name, side, theme, count in ledger.ask(query, *groups):
        groups[name].votes[side][theme] = count
    large = [
        one for one in groups.values() if min(one.reviews, reviews - one.reviews) >= LARGE_GROUP
    ]
    _find_differences(large, splits, reviews)
    return list(groups.values())


def _find_differences(groups: list[Group], splits: Mapping[int, Split], reviews: int) -> None:
    """By Fisher's exact test, corrected for all the groups and themes together."""
    pairs = []
    for side in (NEGATIVE, POSITIVE):
        totals = Counter({theme: split.count(side) for theme, split in splits.items()})
        for theme, total in totals.most_common(_COMPARED_THEMES):
            for group in groups if total >= _FEWEST_VOTES else ():
                here = Share(group.votes[side][theme], group.reviews)
                rest = Share(total - here.count, reviews - here.total)
                pairs.append((group, Difference(theme=theme, side=side, here=here, elsewhere=rest)))
    if not pairs:
        return
    from scipy.stats import hypergeom  # Slow to import.

    counts, sizes, others = np.array(
        [(one.here.count, one.here.total, one.elsewhere.count) for _, one in pairs]
    ).T
    chance = hypergeom(reviews, counts + others, sizes)
    for index in holm((2 * np.minimum(chance.sf(counts - 1), chance.cdf(counts))).tolist()):
        group, difference = pairs[index]
        low, high = sorted((difference.here.value, difference.elsewhere.value))
        if high > _SMALLEST_RATIO * low:
            group.differences.append(difference)
