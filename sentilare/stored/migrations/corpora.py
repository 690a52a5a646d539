"""Lifts an earlier release's corpus, and the meaning that its runs gave to ratings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.ratings import Scale

RATINGS_AS_WRITTEN = "as written"
"""The rating scale in the identity of a run that release 1 or 2 began."""


def lift(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Give a manifest today's form. Before version 3, it did not name each row's file."""
    rows = sum(shard["rows"] for shard in manifest["shards"])
    return manifest | {"rating_scale": None, "origins": [("", None, rows)]}


def keeps_written_ratings(begun: Mapping[str, Any] | None) -> bool:
    """Say whether a run with this identity is one whose rating table has a row for every value."""
    return begun is not None and begun.get("rating_scale", RATINGS_AS_WRITTEN) == RATINGS_AS_WRITTEN


def scale_as_written(by_shard: Iterable[Array]) -> Scale | None:
    """Take the range of the ratings for their scale, as a run of release 1 or 2 did."""
    ends = [end(ratings) for ratings in by_shard for end in (np.fmin.reduce, np.fmax.reduce)]
    low, high = float(np.fmin.reduce(ends)), float(np.fmax.reduce(ends))
    return Scale(min(low, 1) if low > high / 2 else low, high) if low < high else None
