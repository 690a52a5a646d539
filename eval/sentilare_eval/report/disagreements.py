"""Reviews whose text says the opposite of their rating.

What is a high rating is known only after the last review, so reviews wait in bins by rating.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from sentilare.records import Analysis
from sentilare_eval.report.bounded import Best
from sentilare_eval.report.scales import NEGATIVE, NEITHER, POSITIVE, Scale, side
from sentilare_eval.report.text import short_name, shorten

MOST_BINS = 512
EXAMPLES = 4
_EXCERPT_LENGTH = 320
_MIDDLE_THIRD = 1 / 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    id: str
    group: str
    rating: float
    text: str


@dataclass(kw_only=True)
class Disagreement:
    """The reviews whose text is on one side and whose rating is on the other."""

    text_side: int
    count: int = 0
    exact: bool = True
    examples: Best[Excerpt] = field(default_factory=lambda: Best(EXAMPLES))


@dataclass(slots=True)
class _Bin:
    low: float = math.inf
    high: float = -math.inf
    count: int = 0
    examples: Best[Excerpt] = field(default_factory=lambda: Best(EXAMPLES))

    def add(self, low: float, high: float, count: int) -> None:
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.count += count


class Ratings:
    def __init__(self, sentiment_sides: Mapping[str, int]) -> None:
        self.seen = _Bin()
        self.total = 0.0
        self.compared = 0
        """Reviews with a rating, a text and a sentiment."""
        self._sides = sentiment_sides
        self._bins: dict[tuple[int, float], _Bin] = {}
        self._bin_width = 0.0
        """Zero while each rating has its own bin, as with stars."""

    @property
    def scale(self) -> Scale:
        return Scale.spanning(self.seen.low, self.seen.high)

    def add(self, review: Analysis, rating: float) -> None:
        self.seen.add(rating, rating, 1)
        self.total += rating
        if review.sentiment is None or not review.text.strip():
            return
        self.compared += 1
        if text_side := self._sides.get(review.sentiment, NEITHER):
            self._file(review, rating, text_side)

    def disagreements(self) -> list[Disagreement]:
        """High and low are the outer thirds of the scale. Needs two different ratings."""
        found = {text_side: Disagreement(text_side=text_side) for text_side in (NEGATIVE, POSITIVE)}
        for (text_side, _), bin_ in self._bins.items():
            ends = {side(self.scale.leaning(end), _MIDDLE_THIRD) for end in (bin_.low, bin_.high)}
            if ends == {-text_side}:
                found[text_side].count += bin_.count
                found[text_side].examples.absorb(bin_.examples)
            elif -text_side in ends:
                found[text_side].exact = False
        return list(found.values())

    def _file(self, review: Analysis, rating: float, text_side: int) -> None:
        bin_ = self._bin(text_side, rating)
        bin_.add(rating, rating, 1)
        confidence = review.confidence or 0.0
        if bin_.examples.wants(confidence):
            excerpt = Excerpt(
                id=short_name(review.id or ""),
                group=short_name(review.group or ""),
                rating=rating,
                text=shorten(review.text, _EXCERPT_LENGTH),
            )
            bin_.examples.offer(excerpt, confidence)
        if len(self._bins) > MOST_BINS:
            self._widen_bins()

    def _bin(self, text_side: int, rating: float) -> _Bin:
        key = text_side, rating // self._bin_width if self._bin_width else rating
        if key not in self._bins:
            self._bins[key] = _Bin()
        return self._bins[key]

    def _widen_bins(self) -> None:
        # Two sides share the bins, and half of the room is left for the range to grow.
        self._bin_width = (self.seen.high - self.seen.low) / (MOST_BINS // 4)
        narrow_bins, self._bins = self._bins, {}
        for (text_side, _), narrow in narrow_bins.items():
            wide = self._bin(text_side, narrow.low)
            wide.add(narrow.low, narrow.high, narrow.count)
            wide.examples.absorb(narrow.examples)
