"""A joint model's heads for categories. Each category attends to the words that speak of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, UnusableExample
from sentilare.inference.heads.head import ModelOutput, Supervision
from sentilare.inference.heads.whole_input import LabelHead, LabelsHead
from sentilare.records import Category, Example, Prediction
from sentilare.tasks import CATEGORY_POLARITY

if TYPE_CHECKING:
    from torch import Tensor


class CategoriesHead(LabelsHead):
    """Finds the categories that a sentence speaks of."""

    @property
    def queries(self) -> int:
        return len(self.labels)

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        """Give the categories, with their polarities if the model has a head for those."""
        detected, categories = super().answer(example, output), []
        for name in (name for name in self.labels if detected.probabilities[name] > 0.5):
            polarity, confidence = None, detected.probabilities[name]
            if CATEGORY_POLARITY in output.heads:
                verdict = output.answer(
                    CATEGORY_POLARITY, Example(text=example.text, category=name)
                )
                polarity = str(verdict.label)
                confidence = verdict.probabilities[polarity]
            categories.append(Category(category=name, polarity=polarity, confidence=confidence))
        return replace(detected, categories=tuple(categories))


class CategoryPolarityHead(LabelHead):
    """Judges every category at once."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"{name}: {label}" for name in self.categories for label in self.labels)

    @property
    def queries(self) -> int:
        return len(self.categories)

    def select(self, example: Example, output: ModelOutput) -> Array:
        return output.logits[self.task][:, self._columns(example)]

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        """Give half of each to a category that has two polarities in one sentence."""
        target = np.zeros((1, len(self.categories), len(self.labels)), np.float32)
        for example in examples:
            target.reshape(1, -1)[:, self._columns(example)] += self.targets(example, encoded)
        target /= np.maximum(target.sum(axis=2, keepdims=True), 1)
        return [Supervision(self.reads(window), target.reshape(1, -1)) for window in encoded.inputs]

    def count(self, target: Array) -> int:
        return round(float(target.sum()))

    def loss(self, logits: "Tensor", target: "Tensor") -> "Tensor":
        """Sum over the categories. One that is not mentioned has a target of zeros, and no loss."""
        size = len(self.labels)
        return super().loss(logits.reshape(-1, size), target.reshape(-1, size))

    def _columns(self, example: Example) -> slice:
        if example.category not in self.categories:
            raise UnusableExample(
                f"The model never saw the category {(example.category or '')[:60]!r}. "
                f"It knows: {', '.join(self.categories)}."
            )
        start = self.categories.index(example.category) * len(self.labels)
        return slice(start, start + len(self.labels))
