"""Batches as tensors, and what a model gives back in training."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sentilare.arrays import Array
from sentilare.inference.batch import PackedBatch, Rows, map_parts

Batch = PackedBatch[Tensor]


class Output(NamedTuple):
    """A micro-batch's losses."""

    loss: Tensor
    """This micro-batch's share of the global batch's loss: shares add up to the whole."""
    parts: dict[str, Tensor]
    """Further figures to log, which add up in the same way."""


def tensor(array: Array) -> Tensor:
    """Share an array's memory. Integers become int64, which torch indexes with."""
    is_integer = array.dtype.kind in "iu"
    return torch.from_numpy(array.astype(np.int64, copy=False) if is_integer else array)


def to_tensors(batch: Any) -> Any:
    """Turn the arrays of a batch, or of any piece of one, into tensors."""
    return map_parts(tensor, batch)


def on_device(batch: Batch, device: torch.device) -> Batch:
    """Copy a batch to a device."""
    waits = device.type != "cuda"  # Only CUDA orders such a copy before the work that follows it.
    moved: Batch = map_parts(lambda part: part.to(device, non_blocking=not waits), batch)
    return moved


def gather(states: Tensor, rows: Rows[Tensor]) -> Tensor:
    """Pick the kept states that a head reads: rows by tokens by width."""
    read = states.index_select(0, rows.tokens.flatten())
    return read.view(rows.tokens.shape[0], rows.tokens.shape[1], states.shape[1])
