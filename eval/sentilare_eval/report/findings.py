"""The report's figures, from the ledger. All are counts of distinct reviews."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sentilare.records import Polarity
from sentilare_eval.report import trends
from sentilare_eval.report.groups import largest_groups
from sentilare_eval.report.ledger import NO_THEME, Ledger
from sentilare_eval.report.mentions import TERM
from sentilare_eval.report.privacy import mask
from sentilare_eval.report.shares import Share, Split
from sentilare_eval.report.stars import Effect, star_effects
from sentilare_eval.report.themes import Theme
from sentilare_eval.report.trends import Timeline, Trend

SHOWN_THEMES, SHOWN_CATEGORIES, SHOWN_CLASSES, OPEN_GROUPS = 10, 20, 12, 8
_PRIORITIES, _HEADLINE_THEMES, _CHARTS = 5, 3, 6
_FEWEST_REVIEWS = 3
"""For a theme to lead the page."""
_MOST_TERMS = 100


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A theme with its figures."""

    number: int
    name: str
    terms: list[str]
    """Those that occur, the commonest first."""
    is_sentence: bool
    """Whether its name is a reviewer's sentence."""
    split: Split
    effect: Effect | None
    trend: Trend | None

    @property
    def direction(self) -> str | None:
        return self.trend.direction if self.trend else None

    @property
    def stars_lost(self) -> float:
        """Over all its complaints, by a cautious estimate: halfway to the interval's mild end."""
        if not self.effect:
            return 0.0
        return self.split.negative * max(-(self.effect.stars + self.effect.high) / 2, 0)


@dataclass(frozen=True)
class Disagreement:
    """The reviews whose text is on one side, and whose rating lies strictly between two."""

    side: int
    ratings: tuple[float, float]
    count: int


class Findings:
    def __init__(self, ledger: Ledger, themes: Sequence[Theme], *, group_by: str | None) -> None:
        self.ledger = ledger
        self.reviews = ledger.value("SELECT count(*) FROM counted")
        query = "SELECT count(rating), avg(rating) FROM reviews WHERE NOT repeat"
        self.rated, self.mean_rating = ledger.ask(query).fetchone()
        self.scale = ledger.scales.common
        self.repeats = ledger.value("SELECT count(*) FROM reviews WHERE repeat AND length")
        query = "SELECT count(sentiment), sum(side > 0), sum(side < 0) FROM counted"
        self.sentiment = Split(*ledger.ask(query).fetchone())
        query = """SELECT theme, count(DISTINCT review), sum(side > 0), sum(side < 0)
                   FROM votes GROUP BY theme"""
        splits = {theme: Split(*counts) for theme, *counts in ledger.ask(query)}
        self.unthemed = splits.pop(NO_THEME, Split())
        self.timeline = Timeline(ledger)
        self.by_number = self._themes(themes, splits)
        self.themes = sorted(
            self.by_number.values(), key=lambda theme: (-theme.split.total, theme.name)
        )
        self.groups = largest_groups(ledger, splits, self.reviews, group_by) if group_by else []
        self.group_count = (
            ledger.value("SELECT count(DISTINCT grp) FROM reviews WHERE length") if group_by else 0
        )
        query = """SELECT name, count(*) AS n, sum(c.side > 0), sum(c.side < 0) FROM categories c
                   JOIN counted USING (review) GROUP BY name ORDER BY n DESC, name"""
        self.categories = [(name, Split(*counts)) for name, *counts in ledger.ask(query)]

    def _themes(self, themes: Sequence[Theme], splits: dict[int, Split]) -> dict[int, Finding]:
        terms: dict[int, list[str]] = defaultdict(list)
        query = "SELECT theme, spelled FROM phrases WHERE kind = ? ORDER BY reviews DESC, key"
        for number, term in self.ledger.ask(query, TERM):
            if len(terms[number]) < _MOST_TERMS:
                terms[number].append(term)
        effects = star_effects(self.ledger)
        criticised = sorted(splits, key=lambda number: -splits[number].negative)
        moves = self.timeline.trends(criticised[: trends.MOST_THEMES])
        return {
            number: Finding(
                number=number,
                name=mask(themes[number].name),
                terms=terms[number],
                is_sentence=_is_named_by_example(themes[number]),
                split=split,
                effect=effects.get(number),
                trend=moves.get(number),
            )
            for number, split in splits.items()
        }

    @property
    def sentiment_is_ordered(self) -> bool:
        return {Polarity.NEGATIVE, Polarity.POSITIVE} <= set(
            self.ledger.rules.sentiment_sides.values()
        )

    @property
    def reviews_are_judged(self) -> bool:
        return bool(self.sentiment.total and self.sentiment_is_ordered)

    @cached_property
    def themes_are_judged(self) -> bool:
        return any(theme.split.positive or theme.split.negative for theme in self.themes)

    @property
    def terms_are_judged(self) -> bool:
        return any(label in self.ledger.rules.polarity_sides for label in self.ledger.polarities)

    @property
    def categories_are_judged(self) -> bool:
        return any(split.positive or split.negative for _, split in self.categories)

    def share(self, theme: Finding, side: int) -> Share:
        """Of all reviews."""
        return Share(theme.split.count(side), self.reviews)

    def ranked(self, side: int) -> list[Finding]:
        voiced = (theme for theme in self.themes if theme.split.count(side))
        return sorted(voiced, key=lambda theme: -theme.split.count(side))

    @cached_property
    def priorities(self) -> list[Finding]:
        """By the stars that go with their complaints. Where that is not clear, by their number."""
        common = [
            theme
            for theme in self.ranked(Polarity.NEGATIVE)
            if theme.split.negative >= _FEWEST_REVIEWS
        ]
        return sorted(common, key=lambda theme: -theme.stars_lost)[:_PRIORITIES]

    def headline(self, side: int) -> list[Finding]:
        """Only themes that it is safe to repeat without their numbers."""
        if side == Polarity.NEGATIVE:
            return self.priorities[:_HEADLINE_THEMES]
        to_fix = {theme.number for theme in self.headline(Polarity.NEGATIVE)}
        return [
            theme
            for theme in sorted(self.ranked(Polarity.POSITIVE), key=lambda theme: theme.is_sentence)
            if theme.split.positive >= max(_FEWEST_REVIEWS, theme.split.negative + 1)
            and theme.number not in to_fix
        ][:_HEADLINE_THEMES]

    @cached_property
    def moving(self) -> list[Finding]:
        """Rising before falling, and the commonest first."""
        moving = (theme for theme in self.ranked(Polarity.NEGATIVE) if theme.direction)
        return sorted(moving, key=lambda theme: theme.direction != trends.RISING)

    @property
    def charted(self) -> list[Finding]:
        themes = (
            *self.moving[: _CHARTS // 2],
            *self.priorities,
            *self.moving,
            *self.ranked(Polarity.NEGATIVE),
        )
        return list({theme.number: theme for theme in themes if theme.trend}.values())[:_CHARTS]

    @cached_property
    def sentiment_classes(self) -> list[tuple[str, Share]]:
        """Best first where there is an order, else commonest first."""
        query = """SELECT sentiment, count(*) AS n FROM counted WHERE sentiment IS NOT NULL
                   GROUP BY sentiment ORDER BY n DESC, sentiment"""
        counts = dict(self.ledger.ask(query))
        ordered = list(self.ledger.rules.sentiment_sides)[::-1] if self.sentiment_is_ordered else []
        labels = dict.fromkeys([*ordered, *counts])
        return [(label, Share(counts.get(label, 0), self.sentiment.total)) for label in labels]

    @cached_property
    def why_not_compared(self) -> str | None:
        """Why texts cannot be compared with their ratings."""
        if not self.rated:
            return "the reviews have no ratings"
        if not self.ledger.value("SELECT count(rating) FROM counted WHERE sentiment IS NOT NULL"):
            return "no rated review has a predicted sentiment"
        if not self.sentiment_is_ordered:
            return "the sentiment model’s classes have no evident order from bad to good"
        return None

    @cached_property
    def disagreements(self) -> list[Disagreement]:
        if self.why_not_compared or not self.scale:
            return []
        low, high = self.scale.outer_thirds
        query = "SELECT count(*) FROM counted WHERE side = ? AND rating > ? AND rating < ?"
        return [
            Disagreement(side, ratings, self.ledger.value(query, side, *ratings))
            for side, ratings in (
                (Polarity.NEGATIVE, (high, math.inf)),
                (Polarity.POSITIVE, (-math.inf, low)),
            )
        ]

    @cached_property
    def low_rated(self) -> tuple[Share, Share] | None:
        """Of the low-rated reviews, those with any complaint, and those with one in a theme."""
        if not self.scale:
            return None
        low = self.scale.outer_thirds[0]
        total = self.ledger.value("SELECT count(*) FROM counted WHERE rating < ?", low)
        query = (
            "SELECT count(DISTINCT review) FROM votes WHERE side = ? AND rating < ? AND theme >= ?"
        )
        found, themed = (
            Share(self.ledger.value(query, Polarity.NEGATIVE, low, n), total) for n in (NO_THEME, 0)
        )
        return (found, themed) if total else None


def _is_named_by_example(theme: Theme) -> bool:
    examples = theme.complaints + theme.praise
    return not theme.terms and any(text.startswith(theme.name.rstrip("…")) for text in examples)
