"""One class for a text, a pair of texts, or an aspect that is given with its text."""

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded
from sentilare.models.heads.head import Head
from sentilare.records import Example, Prediction, label_chances


class LabelHead(Head):
    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        chances, best = self.chances(logits[0]).tolist(), int(logits[0].argmax())
        return Prediction(
            label=self.labels[best],
            confidence=chances[best],
            probabilities=dict(zip(self.labels, chances, strict=True)),
        )

    def targets(self, example: Example, encoded: Encoded) -> Array:
        chances = label_chances(example)
        return np.array([[chances.get(name, 0) for name in self.labels]], np.float32)


HEAD = LabelHead
