"""What the page shows, chosen from the tally."""

from collections.abc import Sequence
from functools import cached_property

from sentilare_eval.report import topics
from sentilare_eval.report.scales import NEGATIVE, POSITIVE, sides
from sentilare_eval.report.shares import LabelCounts, Share, Split
from sentilare_eval.report.tally import Tally
from sentilare_eval.report.text import Quote
from sentilare_eval.report.topics import Topic

SHOWN_ASPECTS = 8
SHOWN_CATEGORIES = 20
SHOWN_GROUPS = 30
SHOWN_CLASSES = 12
_HEADLINE_ASPECTS = 3


class Findings:
    def __init__(self, tally: Tally, polarity_labels: Sequence[str]) -> None:
        self.tally = tally
        self.sentiment = Split.of(tally.sentiments, tally.sentiment_sides)
        self.sentiment_is_ordered = {NEGATIVE, POSITIVE} <= set(tally.sentiment_sides.values())
        self.aspect_sides = sides([*polarity_labels, *_names(tally.aspect_polarities)])
        self.category_sides = sides([*polarity_labels, *_names(tally.category_polarities)])
        self.opinions = Split.of(tally.aspect_polarities, self.aspect_sides)
        self.category_opinions = Split.of(tally.category_polarities, self.category_sides)
        self.aspects = topics.aspect_topics(tally, self.aspect_sides)
        self.enough_mentions = topics.enough_mentions(self.aspects)
        self.praised = topics.ranked(self.aspects, POSITIVE)[:SHOWN_ASPECTS]
        self.criticised = topics.ranked(self.aspects, NEGATIVE)[:SHOWN_ASPECTS]
        self.discussed = self.aspects[:SHOWN_ASPECTS]
        self.categories = topics.category_topics(tally, self.category_sides)[:SHOWN_CATEGORIES]
        self.groups = topics.largest_groups(tally, self.aspect_sides, SHOWN_GROUPS)

    @property
    def aspects_are_judged(self) -> bool:
        return bool(self.opinions.total and self.aspect_sides)

    @property
    def categories_are_judged(self) -> bool:
        return bool(self.category_opinions.total and self.category_sides)

    @property
    def reviews_are_judged(self) -> bool:
        return bool(self.sentiment.total and self.sentiment_is_ordered)

    @cached_property
    def quoted(self) -> dict[str, Topic]:
        """Every aspect in a list, once, by its key."""
        return {aspect.key: aspect for aspect in self.praised + self.criticised + self.discussed}

    def quotes(self, aspect: Topic) -> list[tuple[int, Quote]]:
        return topics.chosen_quotes(aspect, self.aspect_sides)

    def headline(self, side: int) -> list[str]:
        """Only aspects that it is safe to repeat without their numbers."""
        return [
            aspect.name
            for aspect in (self.praised if side == POSITIVE else self.criticised)
            if aspect.mentions >= self.enough_mentions and aspect.split.leans(side)
        ][:_HEADLINE_ASPECTS]

    @cached_property
    def sentiment_classes(self) -> list[tuple[str, Share]]:
        """Best first where there is an order, else commonest first."""
        counts = self.tally.sentiments
        ordered = reversed(self.tally.sentiment_sides) if self.sentiment_is_ordered else ()
        labels = dict.fromkeys([*ordered, *_names(counts)])
        return [(label, Share(counts[label], self.sentiment.total)) for label in labels]

    @property
    def shown_classes(self) -> list[tuple[str, Share]]:
        return self.sentiment_classes[:SHOWN_CLASSES]

    @property
    def why_not_compared(self) -> str | None:
        """Why texts cannot be compared with their ratings."""
        seen = self.tally.ratings.seen
        if not seen.count:
            return "the reviews have no ratings"
        if not self.tally.ratings.compared:
            return "no rated review has a predicted sentiment"
        if not self.sentiment_is_ordered:
            return "the sentiment model’s classes have no evident order from bad to good"
        if seen.low == seen.high:
            return "every review has the same rating"
        return None


def _names(counts: LabelCounts) -> list[str]:
    return [label for label, _ in counts.most_common() if label is not None]
