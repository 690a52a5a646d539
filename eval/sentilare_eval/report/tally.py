"""One pass over the analyses, in bounded memory.

Polarities are counted under the model's own names: what "2" means may be known only at the end.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sentilare.records import Analysis, Aspect
from sentilare_eval.report.bounded import Best, Frequent
from sentilare_eval.report.disagreements import Ratings
from sentilare_eval.report.scales import sides
from sentilare_eval.report.shares import LabelCounts
from sentilare_eval.report.text import Quote, lemma, quote, short_name, shorten, spelling

MOST_ASPECTS = 10_000
MOST_CATEGORIES = 1_000
MOST_GROUPS = 20_000
MOST_GROUP_ASPECTS = 100_000
QUOTES = 3
_MOST_SPELLINGS = 8
_ERROR_EXAMPLES, _ERROR_LENGTH = 3, 200


@dataclass(slots=True)
class AspectTally:
    polarities: LabelCounts = field(default_factory=Counter)
    spellings: Counter[str] = field(default_factory=Counter)
    quotes: dict[str | None, Best[Quote]] = field(default_factory=dict)
    """By polarity."""

    def add(self, aspect: Aspect, spelled: str, text: str) -> None:
        self.polarities[aspect.polarity] += 1
        if spelled in self.spellings or len(self.spellings) < _MOST_SPELLINGS:
            self.spellings[spelled] += 1
        quotes = self.quotes.setdefault(aspect.polarity, Best(QUOTES))
        if quotes.wants(aspect.confidence):
            quotes.offer(quote(text, aspect.start, aspect.end), aspect.confidence)


@dataclass(slots=True)
class GroupTally:
    sentiments: LabelCounts = field(default_factory=Counter)
    polarities: LabelCounts = field(default_factory=Counter)
    rated: int = 0
    rating_total: float = 0.0


class Tally:
    def __init__(self, sentiment_labels: Sequence[str], *, grouped: bool) -> None:
        self.sentiment_labels = sentiment_labels
        self.sentiment_sides = sides(sentiment_labels)
        self.reviews = 0
        self.unreadable = 0
        self.error_examples: Best[str] = Best(_ERROR_EXAMPLES)
        self.sentiments: LabelCounts = Counter()
        self.aspect_polarities: LabelCounts = Counter()
        self.category_polarities: LabelCounts = Counter()
        self.ratings = Ratings(self.sentiment_sides)
        self.aspects: Frequent[str, AspectTally] = Frequent(MOST_ASPECTS, AspectTally)
        self.categories: Frequent[str, LabelCounts] = Frequent(MOST_CATEGORIES, Counter)
        self.groups: Frequent[str, GroupTally] = Frequent(MOST_GROUPS, GroupTally)
        self.group_aspects: Frequent[tuple[str, str], LabelCounts]
        self.group_aspects = Frequent(MOST_GROUP_ASPECTS, Counter)
        self._grouped = grouped

    def add(self, review: Analysis) -> None:
        if review.error is not None:
            self.unreadable += 1
            self.error_examples.offer(shorten(review.error, _ERROR_LENGTH), 0)
            return
        self.reviews += 1
        self.sentiments[review.sentiment] += 1
        if (rating := _rating(review)) is not None:
            self.ratings.add(review, rating)
        for category in review.categories:
            self.category_polarities[category.polarity] += 1
            self.categories.count(short_name(category.category))[category.polarity] += 1
        group = self._add_to_group(review) if self._grouped else None
        for aspect in review.aspects:
            self._add_aspect(aspect, review.text, group)

    def _add_to_group(self, review: Analysis) -> str:
        name = short_name(review.group or "")
        group = self.groups.count(name)
        group.sentiments[review.sentiment] += 1
        group.polarities.update(aspect.polarity for aspect in review.aspects)
        if (rating := _rating(review)) is not None:
            group.rated += 1
            group.rating_total += rating
        return name

    def _add_aspect(self, aspect: Aspect, text: str, group: str | None) -> None:
        spelled = spelling(aspect.term)
        key = lemma(spelled)
        self.aspect_polarities[aspect.polarity] += 1
        self.aspects.count(key).add(aspect, spelled, text)
        if group is not None and aspect.polarity is not None:
            self.group_aspects.count((group, key))[aspect.polarity] += 1


def _rating(review: Analysis) -> float | None:
    return review.rating if review.rating is not None and math.isfinite(review.rating) else None
