"""The best of an example's choices. Each is an input of its own, and gets one logit."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded
from sentilare.models.heads.head import Head, Supervision
from sentilare.records import Example, Prediction


class ChoiceHead(Head):
    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        return np.concatenate(logits).T

    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        chances, best = self.chances(logits[0]).tolist(), int(logits[0].argmax())
        by_index = {str(index): chance for index, chance in enumerate(chances)}
        return Prediction(label=best, confidence=chances[best], probabilities=by_index)

    def targets(self, example: Example, encoded: Encoded) -> Array:
        return np.array([np.arange(len(encoded.inputs)) == example.label], np.float32)

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        """A choice's target says whether it is right, and whether it is its example's first."""
        right = self.targets(examples[0], encoded)[0]
        return [
            Supervision(self.reads(one), np.array([[right[index], index == 0]], np.float32))
            for index, one in enumerate(encoded.inputs)
        ]

    def count(self, target: Array) -> int:
        return int(target[:, 1].sum())

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        example = target[:, 1].cumsum(0)
        rivals = torch.where(example[:, None] == example, logits[:, 0], -torch.inf)
        return (target[:, 0] * (rivals.logsumexp(1) - logits[:, 0])).sum()


HEAD = ChoiceHead
