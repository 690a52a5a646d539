"""A number for a pair of texts, such as their similarity."""

import numpy as np
from torch import Tensor, nn

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded
from sentilare.models.heads.head import Head
from sentilare.records import Example, Prediction


class NumberHead(Head):
    problem_type = "regression"

    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        return Prediction(label=float(logits[0, 0]))

    def targets(self, example: Example, encoded: Encoded) -> Array:
        return np.array([[example.label]], np.float32)

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return nn.functional.mse_loss(logits, target, reduction="sum")

    def log_chances(self, logits: Array, target: Array) -> tuple[Array, Array]:
        return np.empty(0), np.empty(0)  # A number has no probability to calibrate.


HEAD = NumberHead
