"""The tally as rows: aspects, categories and groups, and their rankings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from sentilare_eval.report.bounded import Best, Entry
from sentilare_eval.report.scales import NEGATIVE, NEITHER, POSITIVE
from sentilare_eval.report.shares import LabelCounts, Split
from sentilare_eval.report.tally import QUOTES, GroupTally, Tally
from sentilare_eval.report.text import Quote

Sides = Mapping[str, int]

_FEWEST_MENTIONS = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Topic:
    """An aspect or a category."""

    key: str
    name: str
    """An aspect's commonest spelling: readers know "fries", not its lemma "fry"."""
    mentions: int
    exact: bool
    """If not, its counts are lower bounds."""
    polarities: LabelCounts
    split: Split
    quotes: Mapping[str | None, Best[Quote]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Group:
    name: str
    reviews: int
    exact: bool
    mean_rating: float | None
    sentiment: Split
    opinions: Split
    """Of its aspect mentions."""
    praise: Topic | None
    complaint: Topic | None


def aspect_topics(tally: Tally, sides: Sides) -> list[Topic]:
    """Most mentioned first."""
    return [
        Topic(
            key=key,
            name=_aspect_name(tally, key),
            mentions=entry.count,
            exact=entry.exact,
            polarities=entry.value.polarities,
            split=Split.of(entry.value.polarities, sides),
            quotes=entry.value.quotes,
        )
        for key, entry in tally.aspects.most_frequent()
    ]


def category_topics(tally: Tally, sides: Sides) -> list[Topic]:
    return [_topic(key, key, entry, sides) for key, entry in tally.categories.most_frequent()]


def enough_mentions(aspects: Sequence[Topic]) -> int:
    """It grows with the corpus: among a million reviews, twenty mentions are a curiosity."""
    return max(_FEWEST_MENTIONS, max((aspect.mentions for aspect in aspects), default=0) // 100)


def ranked(aspects: Sequence[Topic], side: int) -> list[Topic]:
    """By the low end of the interval of `side`'s share, with the rarely mentioned last.

    The interval alone would put 2 of 2 (from 34%) above 300 of 1,000 (from 27%).
    """
    enough = enough_mentions(aspects)
    return sorted(
        (aspect for aspect in aspects if aspect.split.share(side).count),
        key=lambda aspect: (aspect.mentions < enough, -aspect.split.share(side).interval[0]),
    )


def chosen_quotes(aspect: Topic, sides: Sides) -> list[tuple[int, Quote]]:
    """Praise and criticism in turn, the commoner first. Neutral quotes fill what room is left."""
    by_side: dict[int, list[tuple[int, Quote]]] = defaultdict(list)
    for polarity, _ in aspect.polarities.most_common():
        side = sides.get(polarity or "", NEITHER)
        by_side[side] += [(side, quote) for quote in aspect.quotes[polarity].items()]
    neutral = by_side.pop(NEITHER, [])
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_side.values())))
    return [*in_turn, *neutral][:QUOTES]


def largest_groups(tally: Tally, sides: Sides, limit: int) -> list[Group]:
    largest = dict(tally.groups.most_frequent()[:limit])
    aspects: dict[str, list[Topic]] = defaultdict(list)
    for (group, key), entry in tally.group_aspects.entries.items():
        if group in largest:
            aspects[group].append(_topic(key, _aspect_name(tally, key), entry, sides))
    return [
        _group(name, entry, aspects[name], tally.sentiment_sides, sides)
        for name, entry in largest.items()
    ]


def _group(
    name: str, entry: Entry[GroupTally], aspects: list[Topic], sentiment_sides: Sides, sides: Sides
) -> Group:
    group = entry.value
    return Group(
        name=name,
        reviews=entry.count,
        exact=entry.exact,
        mean_rating=group.rating_total / group.rated if group.rated else None,
        sentiment=Split.of(group.sentiments, sentiment_sides),
        opinions=Split.of(group.polarities, sides),
        praise=_commonest(aspects, POSITIVE),
        complaint=_commonest(aspects, NEGATIVE),
    )


def _commonest(aspects: list[Topic], side: int) -> Topic | None:
    """By the margin over the other side, or "food" would be every group's praise and complaint."""

    def strength(aspect: Topic) -> tuple[int, int]:
        count, against = aspect.split.share(side).count, aspect.split.share(-side).count
        return max(count - against, 0), count

    voiced = (aspect for aspect in aspects if aspect.split.share(side).count)
    return max(voiced, key=strength, default=None)


def _topic(key: str, name: str, entry: Entry[LabelCounts], sides: Sides) -> Topic:
    return Topic(
        key=key,
        name=name,
        mentions=entry.count,
        exact=entry.exact,
        polarities=entry.value,
        split=Split.of(entry.value, sides),
    )


def _aspect_name(tally: Tally, key: str) -> str:
    entry = tally.aspects.entries.get(key)
    return entry.value.spellings.most_common(1)[0][0] if entry else key
