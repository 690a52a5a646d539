"""The heads that answer for a whole input: a class, several classes, a number, or a choice."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded
from sentilare.inference.heads.head import Head, ModelOutput, Supervision
from sentilare.records import Example, Prediction, SoftExample, label_probabilities

if TYPE_CHECKING:
    from torch import Tensor


class LabelHead(Head):
    """Chooses one class for a text, a pair of texts, or an aspect that is given with its text."""

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        (logits,) = self.select(example, output)
        probabilities, best = self.probabilities(logits).tolist(), int(logits.argmax())
        return Prediction(
            label=self.labels[best],
            confidence=probabilities[best],
            probabilities=dict(zip(self.labels, probabilities, strict=True)),
        )

    def targets(self, example: Example, encoded: Encoded) -> Array:
        given = label_probabilities(example)
        return np.array([[given.get(name, 0) for name in self.labels]], np.float32)


class LabelsHead(Head):
    """Chooses any number of classes for a text, with a sigmoid for each."""

    problem_type = "multi_label_classification"

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        """Take a class to be present if any window speaks of it."""
        return np.asarray(np.concatenate(logits).max(axis=0, keepdims=True))

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        sigmoids = np.exp(_log_sigmoid(self.select(example, output)[0] / self.temperature))
        probabilities = dict(zip(self.labels, sigmoids.tolist(), strict=True))
        present = frozenset(name for name in self.labels if probabilities[name] > 0.5)
        return Prediction(label=present, probabilities=probabilities)

    def targets(self, example: Example, encoded: Encoded) -> Array:
        """Give NaN for the classes that a soft example does not list: it says nothing of them."""
        given = label_probabilities(example)
        unlisted = np.nan if isinstance(example, SoftExample) else 0
        return np.array([[given.get(name, unlisted) for name in self.labels]], np.float32)

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        """Sum each row's mean binary cross-entropy, over the classes that it has labels for."""
        known = (~target.isnan()).to(logits.dtype)
        entropy = logits.logaddexp(logits.new_zeros(())) - logits * target.nan_to_num()
        return (entropy * known / known.sum(1, keepdim=True).clamp(min=1)).sum()

    def log_probabilities(self, logits: Array, target: Array) -> tuple[Array, Array]:
        known = ~np.isnan(target)
        yes, no, target = _log_sigmoid(logits[known]), _log_sigmoid(-logits[known]), target[known]
        return target * yes + (1 - target) * no, target * no + (1 - target) * yes


class NumberHead(Head):
    """Gives a number for a pair of texts, such as their similarity."""

    problem_type = "regression"

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        return Prediction(label=float(self.select(example, output)[0, 0]))

    def targets(self, example: Example, encoded: Encoded) -> Array:
        return np.array([[example.label]], np.float32)

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        return (logits - target).square().sum()

    def log_probabilities(self, logits: Array, target: Array) -> tuple[Array, Array]:
        return np.empty(0), np.empty(0)  # A number has no probability to calibrate.


class ChoiceHead(Head):
    """Picks the best of an example's choices. Each is an input of its own, and gets one logit."""

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        return np.concatenate(logits).T

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        (logits,) = self.select(example, output)
        probabilities, best = self.probabilities(logits).tolist(), int(logits.argmax())
        by_index = {str(index): value for index, value in enumerate(probabilities)}
        return Prediction(label=best, confidence=probabilities[best], probabilities=by_index)

    def targets(self, example: Example, encoded: Encoded) -> Array:
        return np.array([np.arange(len(encoded.inputs)) == example.label], np.float32)

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        """Mark whether each choice is right, and whether it is its example's first."""
        right = self.targets(examples[0], encoded)[0]
        return [
            Supervision(self.reads(choice), np.array([[right[index], index == 0]], np.float32))
            for index, choice in enumerate(encoded.inputs)
        ]

    def count(self, target: Array) -> int:
        return int(target[:, 1].sum())

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        example = target[:, 1].cumsum(0)
        rivals = logits[:, 0].where(example[:, None] == example, -np.inf)
        return (target[:, 0] * (rivals.logsumexp(1) - logits[:, 0])).sum()


def _log_sigmoid(logits: Array) -> Array:
    return np.asarray(-np.logaddexp(0, -logits))
