"""Which of a model's class names are good, and which are bad."""

import re
from collections.abc import Iterable

from sentilare.records import Polarity

_DIRECTIONS = {
    **dict.fromkeys(("negative", "neg", "bad", "poor"), Polarity.NEGATIVE),
    **dict.fromkeys(("neutral", "neu", "mixed", "conflict"), Polarity.NEUTRAL),
    **dict.fromkeys(("positive", "pos", "good"), Polarity.POSITIVE),
}
_STRENGTHS = {
    **dict.fromkeys(("slightly", "somewhat", "weakly"), 0.4),
    "": 0.7,
    **dict.fromkeys(("very", "strongly", "extremely"), 1.0),
}
_NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?)(?:[ _-]?stars?)?", re.IGNORECASE)
_NEUTRAL_MARGIN = 0.2


def leanings(labels: Iterable[str]) -> dict[str, float]:
    """Place each label from -1 to 1, lowest first. Those with no evident place are absent."""
    names = list(labels)
    found = _number_leanings(names) or _word_leanings(names)
    return dict(sorted(found.items(), key=lambda item: (item[1], item[0])))


def sides(labels: Iterable[str]) -> dict[str, Polarity]:
    """Give the polarity of each label that `leanings` can place."""
    return {label: _polarity(leaning) for label, leaning in leanings(labels).items()}


def _polarity(leaning: float) -> Polarity:
    # The tolerance keeps rounding from treating the two edges of the margin differently.
    if abs(leaning) <= _NEUTRAL_MARGIN + 1e-9:
        return Polarity.NEUTRAL
    return Polarity.POSITIVE if leaning > 0 else Polarity.NEGATIVE


def _number_leanings(labels: list[str]) -> dict[str, float]:
    numbers = {name: float(match[1]) for name in labels if (match := _NUMBER.fullmatch(name))}
    if len(set(numbers.values())) < 2:
        return {}
    low, high = min(numbers.values()), max(numbers.values())
    if low < 0:
        low, high = -max(-low, high), max(-low, high)
    elif low > high / 2:  # Where only 4 and 5 occur, 4 is not bad: that scale starts at 1.
        low = min(low, 1)
    return {name: 2 * (number - low) / (high - low) - 1 for name, number in numbers.items()}


def _word_leanings(labels: list[str]) -> dict[str, float]:
    found = {}
    for label in labels:
        adverb, _, word = re.sub(r"[\s_-]+", " ", label.lower()).strip().rpartition(" ")
        if word in _DIRECTIONS and adverb in _STRENGTHS:
            found[label] = _DIRECTIONS[word] * _STRENGTHS[adverb]
    return found
