"""What a rating means, for the report, `learn` and pretraining alike.

    survey = RatingSurvey(declared=None)
    for review in reviews:
        survey.add(review.rating, review.origin, review.text)
    scales = survey.settle()
    rating = scales.convert(review.rating, review.origin)  # On `scales.common`, or None.

A file's scale is the one that it states, or else the narrowest usual one that holds the bulk of
its values. Several scales are brought to one, and a value outside its scale is no rating.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

from sentilare.errors import SentilareError
from sentilare.records import Origin, Polarity
from sentilare.text.verdicts import plain_verdict

_WRITTEN_SCALE = re.compile(r" *(-?\d{1,9}(?:\.\d+)?) *(?:-|–|to) *\+?(-?\d{1,9}(?:\.\d+)?) *")
# The shares of a file's values that may be slips, just past a scale's end and far beyond it.
_NEAR_STRAYS, _FAR_STRAYS = 0.02, 0.2
_FEWEST_TO_INFER, _FEWEST_FOR_SEVEN_POINTS = 5, 30
_TEXTS_A_VALUE, _TEXTS_A_FILE = 200, 5000
_CLEAR_SHARE, _CLEAR_P_VALUE, _FEWEST_ZEROS = 0.8, 0.02, 20


@dataclass(frozen=True, order=True)
class Scale:
    """The worst and the best rating. Where one is best, `worst` is the greater."""

    worst: float
    best: float

    @classmethod
    @lru_cache(maxsize=64)
    def parse(cls, text: str) -> Self:
        """Read a scale as `--rating-scale` takes it, and as `str` writes it."""
        if not (ends := _WRITTEN_SCALE.fullmatch(text)) or float(ends[1]) == float(ends[2]):
            raise SentilareError(
                f"--rating-scale {text[:40]!r} is not WORST-BEST. Write, say, 0-10, or 5-1 where "
                "one is best."
            )
        return cls(float(ends[1]), float(ends[2]))

    @classmethod
    def out_of(cls, top: float, rating: float | None = None) -> Self:
        """Give the scale of a rating such as 4/5. Stars start at one, unless it says 0/5."""
        return cls(1 if 1 < top < 10 and rating != 0 else 0, top)

    def __str__(self) -> str:
        return f"{self.worst:g}-{self.best:g}"

    @property
    def low(self) -> float:
        return min(self.worst, self.best)

    @property
    def high(self) -> float:
        return max(self.worst, self.best)

    def holds(self, value: Any) -> Any:
        """Whether a number, or each of an array, is a rating. Some sites give half a star."""
        return (value >= (0.5 if self == STARS else self.low)) & (value <= self.high)

    def position(self, value: Any) -> Any:
        """Place a number, or each of an array, from 0 for the worst to 1 for the best."""
        return (value - self.worst) / (self.best - self.worst)

    @property
    def outer_thirds(self) -> tuple[float, float]:
        """Low ratings lie below the first, and high ones above the second."""
        third = (self.high - self.low) * (1 / 3 - 1e-9)  # So that rounding moves no edge.
        return self.low + third, self.high - third

    def polarity(self, value: float) -> Polarity:
        """Say whether a rating is bad, good, or in the middle third."""
        below, above = self.outer_thirds
        sign = (value > above) - (value < below)
        return Polarity(sign if self.best > self.worst else -sign)

    def onto(self, other: "Scale", value: Any) -> Any:
        """Carry a number or an array to a rising scale, by its share of the top."""
        rising = value if self.best > self.worst else self.worst + self.best - value
        if (self.low, self.high) == (other.low, other.high):
            return rising
        if min(self.low, other.low) < 0 or self.high == 1:  # A thumb down is one star, not none.
            return other.low + self.position(value) * (other.high - other.low)
        return rising * other.high / self.high


STARS, _THUMBS, _SEVEN_POINTS = Scale(1, 5), Scale(0, 1), Scale(1, 7)
_USUAL = (
    *(_THUMBS, STARS, Scale(-1, 1), Scale(-2, 2), _SEVEN_POINTS, Scale(0, 10), Scale(-5, 5)),
    *(Scale(-10, 10), Scale(0, 100), Scale(-100, 100)),
)


def infer_scale(values: Iterable[float] | Mapping[float, int]) -> Scale | None:
    """Find the narrowest usual scale that holds the bulk of some values, or of their counts."""
    counts: Counter[float] = Counter(values)
    return next((scale for scale in _USUAL if _holds_bulk(scale, counts)), None)


def _holds_bulk(scale: Scale, counts: Counter[float]) -> bool:
    if scale == _THUMBS and not (any(0 <= value < 1 for value in counts) and max(counts) > 0):
        return False  # Ones alone are a file of the worst complaints, and zeros alone are unrated.
    if scale == _SEVEN_POINTS:  # It is rare, so its top must be in plain use.
        is_used = counts.total() >= _FEWEST_FOR_SEVEN_POINTS and 10 * counts[7] >= counts.total()
        return is_used and all(value in range(1, 8) for value in counts)
    # Exports write 0 or -1 where nobody gave stars, which says nothing of the scale.
    unrated = {0} if scale == STARS else set()
    if scale.low >= 0 and max(counts, default=0) > 2 and min(counts) == -1:
        unrated.add(-1)
    total = counts.total() - sum(counts[value] for value in unrated)
    strays = {v: n for v, n in counts.items() if not scale.holds(v) and v not in unrated}
    near = sum(n for value, n in strays.items() if abs(value) <= max(2 * scale.high, 5))
    # A wider scale would show no cliff past this one's top. With zeros, one stray is a second sign.
    cliff = min(counts[scale.high] / 4, total / 10) * (scale.high > 2)
    is_code = len(strays) == 1 and abs(min(strays)) > 50 > scale.high > 2  # 99 for "no answer".
    most_strays = (0.5 if is_code else _FAR_STRAYS) * total
    most_near = max(not (0 in unrated and counts[0]), _NEAR_STRAYS * total, cliff)
    return near <= most_near and sum(strays.values()) <= most_strays


_Source = tuple[str, str | None]
"""A file, and the scale that some of its rows state."""


@dataclass(frozen=True, kw_only=True)
class RatingScales:
    """The scale of each file, and the one to which all their ratings are brought."""

    common: Scale | None = None
    """It rises from the worst to the best. None if nothing is rated."""
    by_source: Mapping[_Source, Scale] = field(default_factory=dict)
    counts: Mapping[Scale, int] = field(default_factory=dict)
    """How many ratings each scale has."""
    outside: Mapping[Scale, int] = field(default_factory=dict)
    """How many values lie outside each scale, and so are no ratings."""

    def convert(self, rating: float | None, origin: Origin) -> float | None:
        """Bring a rating to the common scale. One outside its own scale becomes None."""
        scale = self.by_source.get((origin.file, origin.scale))
        if rating is None or not (scale and self.common and scale.holds(rating)):
            return None
        return float(scale.onto(self.common, rating))


@dataclass
class _Evidence:
    values: Counter[float] = field(default_factory=Counter)
    texts_read: Counter[float] = field(default_factory=Counter)
    by_words: Counter[tuple[float, int]] = field(default_factory=Counter)
    by_words_or_model: Counter[tuple[float, int]] = field(default_factory=Counter)
    sampled: int = 0


class RatingSurvey:
    """Gathers each file's ratings and what their texts say, to settle what the ratings mean."""

    def __init__(self, declared: str | None = None) -> None:
        """`declared` is the value of `--rating-scale`."""
        self._declared = Scale.parse(declared) if declared else None
        self._sources: dict[_Source, _Evidence] = defaultdict(_Evidence)

    def add(self, rating: float | None, origin: Origin, text: str, judged: int = 0) -> None:
        """Count a review. `judged` is the polarity that a model gives its text, if one has."""
        if rating is not None and math.isfinite(rating):
            self._sources[origin.file, origin.scale].values[round(rating, 3)] += 1
            self.add_text(rating, origin, text, judged)

    def add_values(self, counts: Mapping[float, int], origin: Origin) -> None:
        """Count many ratings at once. Follow it with `add_text` for a sample of them."""
        self._sources[origin.file, origin.scale].values.update(counts)

    def add_text(self, rating: float, origin: Origin, text: str, judged: int = 0) -> None:
        evidence, rating = self._sources[origin.file, origin.scale], round(rating, 3)
        if evidence.sampled < _TEXTS_A_FILE and evidence.texts_read[rating] < _TEXTS_A_VALUE:
            evidence.sampled += 1
            evidence.texts_read[rating] += 1
            evidence.by_words[rating, verdict := plain_verdict(text)] += 1
            evidence.by_words_or_model[rating, verdict or judged] += 1

    def settle(self) -> RatingScales:
        """Stop with a message that names `--rating-scale`, where the texts contradict a scale."""
        rated = {source: found for source, found in self._sources.items() if found.values}
        scales = {source: self._scale_of(source, found.values) for source, found in rated.items()}
        sizes = {source: found.values.total() for source, found in rated.items()}
        settled = {scales[source] for source in rated if sizes[source] >= _FEWEST_TO_INFER}
        counts, outside = Counter[Scale](), Counter[Scale]()
        for source, found in rated.items():
            if len(settled) == 1 and sizes[source] < _FEWEST_TO_INFER and not source[1]:
                # A day's export of three reviews is on the scale of the other days.
                (shared,) = settled
                if _fits_as_well(shared, scales[source], found):
                    scales[source] = shared
            scale, name = scales[source], source[0] or "The reviews"
            held = sum(count for value, count in found.values.items() if scale.holds(value))
            if not self._declared:
                _check_against_texts(name, scale, found)
            elif 2 * held < sizes[source] - found.values[0]:
                raise SentilareError(
                    f"{name}: most ratings lie outside --rating-scale {scale}. They run from "
                    f"{min(found.values):g} to {max(found.values):g}."
                )
            counts[scale] += held
            outside[scale] += sizes[source] - held
        rising = [Scale(scale.low, scale.high) for scale, _ in (+counts).most_common()]
        common = STARS if STARS in rising else next(iter(rising), None)
        return RatingScales(common=common, by_source=scales, counts=+counts, outside=+outside)

    def _scale_of(self, source: _Source, values: Counter[float]) -> Scale:
        stated = Scale.parse(source[1]) if source[1] else None
        if stated and not (self._declared and self._declared.high == stated.high):
            return stated
        if scale := self._declared or infer_scale(values):
            return scale
        raise SentilareError(
            f"{source[0] or 'The reviews'}: the ratings run from {min(values):g} to "
            f"{max(values):g}, which is no usual scale. Give it as --rating-scale WORST-BEST, or "
            "name another column with --rating-field."
        )


def _fits_as_well(shared: Scale, own: Scale, evidence: _Evidence) -> bool:
    """Say whether a few ratings, and what their texts say, suit another scale than their own."""

    def agreement(scale: Scale) -> int:
        said = evidence.by_words.items()
        return sum(scale.polarity(value) * verdict * count for (value, verdict), count in said)

    is_far_wider = shared.high > 2 * own.high > 2
    return (
        all(map(shared.holds, evidence.values))
        and not is_far_wider
        and (agreement(shared) >= agreement(own) / 2)
    )


def _check_against_texts(name: str, scale: Scale, evidence: _Evidence) -> None:
    """A model's verdicts count only towards a reversal, which no bias of the model could feign."""
    ends = Counter[tuple[int, int]]()
    for (value, verdict), count in evidence.by_words_or_model.items():
        ends[scale.polarity(value) * scale.holds(value), verdict] += count
    opening = f"{name}: the texts contradict a rating scale from {scale.worst:g} to {scale.best:g}."
    if _is_reversed(ends[-1, 1], ends[-1, -1], ends[1, -1], ends[1, 1]):
        raise SentilareError(
            f"{opening} Those rated {scale.worst:g} praise, and those rated {scale.best:g} "
            f"complain.\nIf {scale.worst:g} is best, give --rating-scale "
            f"{Scale(scale.best, scale.worst)}. If the scale is right, give --rating-scale {scale}."
        )
    words = evidence.by_words
    top = max(filter(scale.holds, evidence.values), key=scale.position, default=scale.best)
    expected = scale.polarity(top)
    # Ones beside a few zeros may as well be the worst stars, so less doubt is enough there.
    most_p = 0.15 if scale == _THUMBS else _CLEAR_P_VALUE
    if expected and _is_clear(words[top, -expected], words[top, expected], most_p):
        cause = f"The best rating given is {top:g}, and those reviews "
        cause += "complain" if expected > 0 else "praise"
    elif scale == STARS and words[0, -1] >= _FEWEST_ZEROS and _is_clear(words[0, -1], words[0, 1]):
        cause = "A 0 would mean unrated, but the reviews that have it complain"
    else:
        return
    raise SentilareError(
        f"{opening} {cause}.\nGive the right one as --rating-scale WORST-BEST, or confirm this "
        f"one with --rating-scale {scale}."
    )


def _is_clear(against: int, agreeing: int, most_p: float = _CLEAR_P_VALUE) -> bool:
    """Most texts are against the scale, and more than a fair coin would explain."""
    total = against + agreeing
    as_many = sum(math.comb(total, count) for count in range(against, total + 1))
    return against >= _CLEAR_SHARE * total and as_many / 2**total <= most_p


def _is_reversed(low_praise: int, low_blame: int, high_blame: int, high_praise: int) -> bool:
    """Both ends mostly say the opposite of their rating, by Fisher's exact test."""
    if low_praise <= low_blame or high_blame <= high_praise:
        return False
    praise, blame, low = low_praise + high_praise, low_blame + high_blame, low_praise + low_blame
    as_far = sum(
        math.comb(praise, n) * math.comb(blame, low - n) for n in range(low_praise, low + 1)
    )
    return as_far / math.comb(praise + blame, low) <= _CLEAR_P_VALUE
