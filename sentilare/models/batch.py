"""What a model takes in one call, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from sentilare.arrays import Array

Nested = TypeVar("Nested")


class Tokens(NamedTuple):
    """The sequences of a batch, end to end and without padding. Most fields are per token."""

    ids: Tensor
    pos: Tensor
    polarity: Tensor
    segment: Tensor
    position: Tensor
    mask: Tensor
    """The attention mask that the sequences would have if they were padded."""
    pad: Tensor
    """For each place of `mask`, the token that stands there."""
    unpad: Tensor
    """For each token, its place in the flattened `mask`."""
    rating: Tensor | None = None
    """Only early fusion shows one."""


class Rows(NamedTuple):
    """One head's part of a batch. It gives a row of logits for each row of `tokens`."""

    tokens: Tensor
    """Indices into the kept states, padded to one length."""
    mask: Tensor
    target: Tensor | None = None
    weight: Tensor | None = None
    """One over the head's count of targets in the whole global batch."""

    def of(self, states: Tensor) -> Tensor:
        """The states that the head reads: rows by tokens by width."""
        read = states.index_select(0, self.tokens.flatten())
        return read.view(self.tokens.shape[0], self.tokens.shape[1], states.shape[1])


class Batch(NamedTuple):
    tokens: Tokens
    keep: Tensor
    """The tokens whose final states some head reads."""
    heads: dict[str, Rows]
    frozen: Tensor | None = None
    """For BERT-IL, what its frozen layers made of the tokens, once that is known."""
    vectors: Tensor | None = None
    """For BERT-IL, each aspect's GloVe vector."""


class Output(NamedTuple):
    loss: Tensor
    """This micro-batch's share of the global batch's loss: shares add up to the whole."""
    parts: dict[str, Tensor]
    """Further figures to log, which add up in the same way."""


def tensor(array: Array | float) -> Tensor:
    if isinstance(array, float):
        return torch.tensor(array, dtype=torch.float32)
    return torch.from_numpy(array.astype(np.int64) if array.dtype.kind in "iu" else array)


def map_tensors(change: Callable[[Tensor], Any], value: Nested) -> Nested:
    """A batch, or any part of one, with each of its tensors changed."""
    changed: Any = None
    if isinstance(value, Tensor):
        changed = change(value)
    elif isinstance(value, dict):
        changed = {name: map_tensors(change, part) for name, part in value.items()}
    elif isinstance(value, tuple):
        changed = type(value)(*(map_tensors(change, part) for part in value))
    result: Nested = changed
    return result


def on_device(batch: Batch, device: torch.device) -> Batch:
    waits = device.type != "cuda"  # Only CUDA orders such a copy before the work that follows it.
    return map_tensors(lambda part: part.to(device, non_blocking=not waits), batch)
