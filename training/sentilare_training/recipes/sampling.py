"""Draws a bounded sample of the distinct reviews in any files, for `learn` and `suggest`."""

import logging
import re
from array import array
from collections import Counter
from dataclasses import dataclass, replace
from heapq import heappop, heappush

import numpy as np
from tqdm import tqdm
from xxhash import xxh3_64_intdigest

from sentilare.errors import SentilareError
from sentilare.ratings import RatingScales, RatingSurvey, Scale
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Rejected, Review

logger = logging.getLogger(__name__)

_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())


@dataclass(frozen=True, kw_only=True)
class Sample:
    reviews: list[Review]
    """In the order of their texts' hashes, so that any stretch of them is a fair sample too."""
    rows: int
    distinct: int
    unusable: int
    """Rows that could not be read, or have no words."""
    scale: Scale | None
    """The one scale to which all the ratings were brought, if they were surveyed."""


def text_key(text: str) -> int:
    """Hash a text, whatever its case, spaces and punctuation. A text with no words gives 0."""
    plain = text if text.isascii() else re.sub(r"\W+", "", text)  # Ten times as slow as the rest.
    letters = plain.casefold().encode().translate(None, _ASCII_SIGNS)
    return xxh3_64_intdigest(letters) if letters else 0


def sample_reviews(stream: ReviewStream, size: int, survey: RatingSurvey | None = None) -> Sample:
    """Keep the reviews with the lowest hashes, so that the rows' order and repeats change nothing.

    A `survey` sees every row's rating, and the sample's ratings are then on its common scale.
    """
    kept: dict[int, Review] = {}
    highest: list[int] = []
    keys, causes = array("Q"), Counter[str]()
    first_fault = None
    for row in tqdm(stream, "Reading", unit=" rows", disable=None, delay=2, leave=False):
        if survey and isinstance(row, Review):
            survey.add(row.rating, row.origin, row.text)
        if isinstance(row, Rejected):
            causes[row.cause] += 1
            first_fault = first_fault or row
        elif not (key := text_key(row.text)):
            causes["the text has no words"] += 1
        else:
            keys.append(key)
            if key not in kept:
                heappush(highest, -key)
            if key not in kept or kept[key].rating is None:
                kept[key] = row
            if len(kept) > size:
                del kept[-heappop(highest)]
    why = "; ".join(f"{count:,} as {cause}" for cause, count in causes.most_common())
    why += f". The first is {first_fault}" if first_fault else ""
    if not kept:
        raise SentilareError(
            f"No row holds a review: left out {why}." if causes else "The input has no reviews."
        )
    if causes:
        logger.warning("Left out rows: %s.", why)
    reviews, scales = [kept[key] for key in sorted(kept)], survey.settle() if survey else None
    return Sample(
        reviews=_on_common_scale(reviews, scales) if scales else reviews,
        scale=scales.common if scales else None,
        rows=len(keys) + causes.total(),
        distinct=len(np.unique(np.asarray(keys))),
        unusable=causes.total(),
    )


def _on_common_scale(reviews: list[Review], scales: RatingScales) -> list[Review]:
    for scale, count in scales.outside.items():
        logger.warning("%d ratings lie outside the scale %s, and count as unrated.", count, scale)

    def converted(review: Review) -> Review:
        rating = scales.convert(review.rating, review.origin)
        if rating is not None and scales.common and not scales.common.holds(rating):
            rating = scales.common.low  # 0 of 10 would be 0 stars, which is read as unrated.
        return replace(review, rating=rating)

    return list(map(converted, reviews))
