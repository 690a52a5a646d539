"""The polarity of every category at once. Each attends to the words that speak of it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, UnusableExample
from sentilare.models.heads.head import Supervision, input_layers
from sentilare.models.heads.label import LabelHead
from sentilare.records import Example


class CategoryClassifier(nn.Module):
    """`size` logits for each category, from its own weighting of the tokens."""

    def __init__(self, width: int, categories: int, size: int) -> None:
        super().__init__()
        self.norm, self.dropout = input_layers(width)
        self.attention = nn.Linear(width, categories, bias=False)
        # What the categories share lets a rare one learn from the others.
        self.shared, self.own = nn.Linear(width, size), nn.Linear(width, categories * size)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.02 if parameter.ndim > 1 else 0.0)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states, size = self.dropout(self.norm(states)), self.shared.out_features
        scores = self.attention(states).masked_fill(~mask[..., None], -torch.inf)
        own = self.own(states).view(*scores.shape[:2], self.attention.out_features, size)
        by_token = own + self.shared(states)[:, :, None]
        logits: Tensor = (scores.softmax(1)[..., None] * by_token).sum(1).flatten(1)
        return logits


class CategoryLabelHead(LabelHead):
    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"{name}: {label}" for name in self.categories for label in self.labels)

    def new_classifier(self, width: int) -> nn.Module:
        return CategoryClassifier(width, len(self.categories), len(self.labels))

    def select(self, example: Example, encoded: Encoded, merged: Array) -> Array:
        return merged[:, self._columns(example)]

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        """A category with two polarities in one sentence gets half of each."""
        target = np.zeros((1, len(self.categories), len(self.labels)), np.float32)
        for example in examples:
            target.reshape(1, -1)[:, self._columns(example)] += self.targets(example, encoded)
        target /= np.maximum(target.sum(axis=2, keepdims=True), 1)
        return [Supervision(self.reads(one), target.reshape(1, -1)) for one in encoded.inputs]

    def count(self, target: Array) -> int:
        return round(float(target.sum()))

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """A category that is not mentioned has a target of zeros, and so no loss."""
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


HEAD = CategoryLabelHead
