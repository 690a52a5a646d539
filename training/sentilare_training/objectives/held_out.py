"""Measures the masked LM on reviews that it never trains on, always with the same masks."""

from collections import Counter
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch

from sentilare.arrays import Array
from sentilare_training.data.batches import rank_shares
from sentilare_training.engine.deepspeed_engine import Engine
from sentilare_training.objectives.masking import Masker


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    codes: Array
    passages: Array
    masker: Masker
    micro_batch_size: int

    def figures(self, engine: Engine, *, show_rating: bool) -> dict[str, float]:
        """Measure each head's loss and accuracy. A rating that is not shown is predicted."""
        masker, ranks = replace(self.masker, early_fusion=float(show_rating)), engine.ranks
        masked = masker.mask(self.codes, self.passages, np.random.default_rng(0))
        parts = ceil(len(masked.lengths) / (self.micro_batch_size * ranks.count))
        totals: Counter[str] = Counter()
        for share in rank_shares(masked.lengths, ranks.index, ranks.count, parts):
            totals.update(engine.model(engine.to_device(masked.micro_batch(share))).parts)
        means = ranks.sum(torch.tensor([float(total) for total in totals.values()]))
        return dict(zip(totals, means.tolist(), strict=True))

    def with_wrong_ratings(self) -> "HeldOut":
        """Move each rating half-way round the scale, so that the middle one changes too."""
        passages, levels = self.passages.copy(), np.array(self.masker.ratings)
        wrong = np.roll(levels, len(levels) // 2)[self.masker.rating_rows(passages["rating"])]
        passages["rating"] = np.where(np.isnan(passages["rating"]), np.nan, wrong)
        return replace(self, passages=passages)

    def majority_accuracy(self) -> float | None:
        """Give the accuracy of always answering the commonest rating."""
        given = self.passages["rating"][~np.isnan(self.passages["rating"])]
        if not (len(given) and self.masker.ratings):
            return None
        return float(np.bincount(self.masker.rating_rows(given)).max() / len(given))
