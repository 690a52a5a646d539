"""Any number of classes for a text: a sigmoid for each category."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit
from torch import Tensor, nn

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded
from sentilare.models.heads.category_label import CategoryClassifier
from sentilare.models.heads.head import Head
from sentilare.records import Example, Prediction, SoftExample, label_chances


class LabelsHead(Head):
    problem_type = "multi_label_classification"

    def new_classifier(self, width: int) -> nn.Module:
        return CategoryClassifier(width, len(self.labels), 1)

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        """A category is present if any window speaks of it."""
        return np.asarray(np.concatenate(logits).max(axis=0, keepdims=True))

    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        scaled = logits[0] / self.temperature
        chances = dict(zip(self.labels, expit(scaled).tolist(), strict=True))
        present = frozenset(name for name, chance in chances.items() if chance > 0.5)
        return Prediction(label=present, probabilities=chances)

    def targets(self, example: Example, encoded: Encoded) -> Array:
        """A soft example says nothing of the categories that it does not list."""
        chances = label_chances(example)
        unlisted = np.nan if isinstance(example, SoftExample) else 0
        return np.array([[chances.get(name, unlisted) for name in self.labels]], np.float32)

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        known = (~target.isnan()).to(logits.dtype)
        weights = known / known.sum(1, keepdim=True).clamp(min=1)
        return nn.functional.binary_cross_entropy_with_logits(
            logits, target.nan_to_num(), weights, reduction="sum"
        )

    def log_chances(self, logits: Array, target: Array) -> tuple[Array, Array]:
        known = ~np.isnan(target)
        yes, no, target = log_expit(logits[known]), log_expit(-logits[known]), target[known]
        return target * yes + (1 - target) * no, target * no + (1 - target) * yes


HEAD = LabelsHead
