"""Lifts an earlier release's corpus, and the meaning that its runs gave to ratings."""

from collections.abc import Sequence
from typing import Any

from sentilare.ratings import Scale

RATINGS_AS_WRITTEN = "as written"
"""The rating scale in the identity of a run that release 1 or 2 began."""


def lift(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Before version 3, a corpus did not say which file each row came from."""
    rows = sum(shard["rows"] for shard in manifest["shards"])
    return manifest | {"rating_scale": None, "origins": [("", None, rows)]}


def scale_as_written(ratings: Sequence[float]) -> Scale:
    """Such a run took the range of the ratings for their scale, and has to go on with it."""
    low, high = min(ratings), max(ratings)
    return Scale(min(low, 1) if low > high / 2 else low, high)
