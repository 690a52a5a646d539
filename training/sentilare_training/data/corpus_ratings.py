"""Brings the ratings of a corpus, which are stored as they were written, to one scale."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from sentilare.arrays import Array, bounds_of
from sentilare.ratings import RatingSurvey
from sentilare.records import Origin
from sentilare.stored.corpus import Corpus, parse_shard

logger = logging.getLogger(__name__)

_SHARDS_READ = 16
"""Their texts are checked against the scales."""


class CorpusRatings:
    def __init__(self, corpus: Corpus, by_shard: Iterable[Array], declared: str | None) -> None:
        """Find each file's scale from the shards' ratings, unless one is `declared`."""
        self._origins = [Origin(file, scale) for file, scale, _ in corpus.manifest.origins]
        self._run_bounds = bounds_of([rows for *_, rows in corpus.manifest.origins])
        self._shard_bounds = bounds_of([shard.rows for shard in corpus.shards])
        survey = RatingSurvey(declared or corpus.manifest.rating_scale)
        stride = -(-len(corpus.shards) // _SHARDS_READ)
        for number, ratings in enumerate(by_shard):
            texts = []
            if number % stride == 0:
                texts = parse_shard(corpus.shard_bytes(corpus.shards[number]))["text"].to_pylist()
            for origin, part in self._runs(number):
                values, counts = np.unique(ratings[part].round(3), return_counts=True)
                rated = zip(values.tolist(), counts.tolist(), strict=True)
                survey.add_values({value: n for value, n in rated if value == value}, origin)
                for rating, text in zip(ratings[part].tolist(), texts[part], strict=False):
                    if rating == rating:  # NaN is unrated.
                        survey.add_text(rating, origin, text)
        self.scales = survey.settle()
        for scale, count in self.scales.outside.items():
            logger.warning("%d ratings lie outside the scale %s, and are unrated.", count, scale)
        if len(self.scales.counts) > 1:
            logger.info("Ratings on several scales are brought to %s.", self.scales.common)

    def convert(self, shard: int, ratings: Array) -> Array:
        """Give the ratings of a shard on the common scale, with NaN for the unrated."""
        converted = np.full(len(ratings), np.nan)
        for origin, part in self._runs(shard):
            scale, values = self.scales.by_source.get((origin.file, origin.scale)), ratings[part]
            if scale and self.scales.common:
                carried = scale.onto(self.scales.common, values)
                converted[part] = np.where(scale.holds(values), carried, np.nan)
        return converted

    def _runs(self, shard: int) -> Iterator[tuple[Origin, slice]]:
        first, last = self._shard_bounds[shard : shard + 2]
        run = int(self._run_bounds.searchsorted(first, "right")) - 1
        while self._run_bounds[run] < last:
            start, end = self._run_bounds[run : run + 2] - first
            yield self._origins[run], slice(max(start, 0), end)
            run += 1
