"""What every head knows: the tokens that it reads, its targets, loss, decoding and export."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, Input
from sentilare.inference.spec import HeadSpec
from sentilare.records import Example, Prediction

DROPOUT = 0.1

Classifier = Callable[[Tensor, Tensor], Tensor]
"""From the states of rows of tokens, and their mask, to a row of logits each."""


class Supervision(NamedTuple):
    """What one input teaches one head."""

    reads: Array
    """For each row, its first token and the one past its last."""
    target: Array
    """A row each. Classes are given as probabilities, and NaN means that there is no label."""


class Head(nn.Module):
    """By default it reads all of each input, and chooses one class."""

    classifier: Classifier
    by_token: ClassVar[bool] = False
    """Whether it answers for each token, and so reads a long text whole even in training."""
    joint_weight: ClassVar[float] = 1.0
    """Of its loss, beside other heads'."""
    problem_type: ClassVar[Any] = None
    """What transformers calls such a head."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.labels, self.categories = spec.labels, spec.categories
        self.temperature = spec.temperature

    @property
    def outputs(self) -> tuple[str, ...]:
        """A name for each logit of a row."""
        return self.labels or ("score",)

    def new_classifier(self, width: int) -> nn.Module:
        """For a joint model. A single task has the classifier of its transformers class."""
        return MeanClassifier(width, len(self.outputs))

    def reads(self, one: Input) -> Array:
        return np.array([[0, len(one.codes)]])

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        """Join the logits of a text's inputs. Longer windows count for more."""
        if len(logits) == 1:
            return logits[0]
        lengths = [len(one.codes) for one in encoded.inputs]
        return np.average(np.concatenate(logits), axis=0, weights=lengths, keepdims=True)

    def select(self, example: Example, encoded: Encoded, merged: Array) -> Array:
        """The logits that answer an example, where a text's answer several."""
        return merged

    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        """`logits` are selected."""
        raise NotImplementedError

    def targets(self, example: Example, encoded: Encoded) -> Array:
        """The right answer, in the shape of the selected logits."""
        raise NotImplementedError

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        """For each input of a text, what the text's examples teach."""
        target = self.targets(examples[0], encoded)
        return [Supervision(self.reads(one), target) for one in encoded.inputs]

    def count(self, target: Array) -> int:
        """How many answers the loss is a sum over."""
        return len(target)

    def loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return nn.functional.cross_entropy(logits, target, reduction="sum")

    def log_chances(self, logits: Array, target: Array) -> tuple[Array, Array]:
        """For calibration: each right answer's log probability, and the runner-up's."""
        chances = log_softmax(logits, axis=1)
        return (chances * target).sum(axis=1), np.sort(chances)[:, -2]

    def padded_logits(self, states: Tensor, mask: Tensor) -> Tensor:
        """For export: calibrated logits from a padded batch, for each text or for each token."""
        if not self.by_token:
            return self.classifier(states, mask) / self.temperature
        tokens = states.flatten(0, 1)[:, None]
        logits = self.classifier(tokens, torch.ones_like(tokens[..., 0])) / self.temperature
        return logits.view(states.shape[0], states.shape[1], len(self.outputs))

    def fields(self, example: Example, answer: Prediction) -> dict[str, Any]:
        """The answer as `sentilare predict` prints it."""
        return label_fields(example, answer)

    def chances(self, logits: Array) -> Array:
        """The calibrated softmax of each row. SciPy's checks would cost more than this does."""
        scaled = logits / self.temperature
        powers = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
        chances: Array = powers / powers.sum(axis=-1, keepdims=True)
        return chances


class MeanClassifier(nn.Module):
    """Linear, so that a span's logits are the mean of its tokens' own."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.norm, self.dropout = input_layers(width)
        self.linear = nn.Linear(width, size)
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.dropout(masked_mean(self.norm(states), mask)))
        return logits


def input_layers(width: int) -> tuple[nn.Module, nn.Module]:
    """Backbones differ in the scale of their states, and a new head's rate must suit them all."""
    return nn.LayerNorm(width, elementwise_affine=False), nn.Dropout(DROPOUT)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    weights = mask.to(states.dtype)
    return (states * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)


def label_fields(example: Example, answer: Prediction) -> dict[str, Any]:
    span = example.span
    fields = {
        **({"term": example.text[span.start : span.end], **asdict(span)} if span else {}),
        "category": example.category,
        "target": example.target,
        "label": sorted(answer.label) if isinstance(answer.label, frozenset) else answer.label,
        "confidence": answer.confidence,
        "probabilities": answer.probabilities or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
