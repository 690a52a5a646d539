"""Counts by polarity, and how sure their shares are."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from sentilare_eval.report.scales import NEGATIVE, NEITHER, POSITIVE

LabelCounts = Counter[str | None]
"""None counts what no model has judged."""

_Z_95 = 1.959964


@dataclass(frozen=True, slots=True)
class Share:
    count: int
    total: int

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for few mentions and near 0 or 1."""
        squared = _Z_95**2
        centre = self.count + squared / 2
        radius = _Z_95 * math.sqrt(self.count * (1 - self.value) + squared / 4)
        width = self.total + squared
        return max((centre - radius) / width, 0.0), min((centre + radius) / width, 1.0)


@dataclass(frozen=True, slots=True)
class Split:
    positive: int
    other: int
    """Neutral, mixed, or under a name with no evident direction."""
    negative: int

    @classmethod
    def of(cls, labels: LabelCounts, sides: Mapping[str, int]) -> Self:
        counts: Counter[int] = Counter()
        for label, count in labels.items():
            if label is not None:
                counts[sides.get(label, NEITHER)] += count
        return cls(counts[POSITIVE], counts[NEITHER], counts[NEGATIVE])

    @property
    def total(self) -> int:
        return self.positive + self.other + self.negative

    def share(self, side: int) -> Share:
        counts = {POSITIVE: self.positive, NEITHER: self.other, NEGATIVE: self.negative}
        return Share(counts[side], self.total)

    def leans(self, side: int) -> bool:
        return (self.positive - self.negative) * side > 0
