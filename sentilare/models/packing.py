"""Batches without padding. All sequences run as one row, and only attention sees them apart."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, PreTrainedModel

from sentilare.arrays import Array, bounds_of, group_of, ranges
from sentilare.models import codes
from sentilare.models.dropout import dropped

ATTENTION = "sentilare_packed"

# Not cuDNN's, which newer GPUs prefer: it builds a plan for each new shape, and all ours are new.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Batch = dict[str, Tensor]


def pack_tokens(tokens: Array, lengths: Array, keep: Array) -> Batch:
    """`keep` lists the tokens whose final states are wanted, in the shape that they should take.

    Every index is computed here, on the host, so that a GPU never has to report a shape back.
    """
    position = ranges(0, lengths)
    columns = np.arange(lengths.max())
    mask = columns < lengths[:, None]
    return tensors(
        ids=codes.ids(tokens),
        pos=codes.pos(tokens),
        polarity=codes.polarity_row(tokens),
        segment=codes.has(tokens, codes.SECOND_SEGMENT).astype(np.int64),
        position=position,
        mask=mask,
        pad=np.where(mask, bounds_of(lengths)[:-1, None] + columns, 0),
        unpad=group_of(lengths) * len(columns) + position,
        keep=keep,
    )


def join(sequences: Sequence[Array]) -> tuple[Array, Array]:
    return np.concatenate(sequences), np.array([len(sequence) for sequence in sequences])


def tensors(**arrays: Array) -> Batch:
    return {
        name: torch.from_numpy(array.astype(np.int64) if array.dtype.kind in "iu" else array)
        for name, array in arrays.items()
    }


def on_device(batch: Batch, device: torch.device) -> Batch:
    waits = device.type != "cuda"  # Only CUDA orders such a copy before the work that follows it.
    return {name: tensor.to(device, non_blocking=not waits) for name, tensor in batch.items()}


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed: Batch,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Give each sequence a row of its own for this one step, which costs little of the whole."""
    rows, length = packed["mask"].shape

    def padded(states: Tensor) -> Tensor:
        by_token = states[0].transpose(0, 1).index_select(0, packed["pad"].flatten())
        return torch.unflatten(by_token, 0, (rows, length)).transpose(1, 2)

    allowed = packed["mask"][:, None, None, :]
    if sliding_window is not None:
        place = torch.arange(length, device=query.device)
        near = (place[:, None] - place).abs() < sliding_window
        # Padding looks everywhere, since a row with nothing to attend to would be NaN.
        allowed = allowed & (near | ~packed["mask"][:, None, :, None])
    query, key, value = padded(query), padded(key), padded(value)
    if dropout and query.device.type == "cpu":  # Torch has no fused kernel for this case.
        scores = (query * (scaling or query.shape[-1] ** -0.5)) @ key.mT
        scores += torch.where(allowed, 0.0, -torch.inf)
        output = dropped(scores.softmax(-1), dropout) @ value
    else:
        attend = nn.functional.scaled_dot_product_attention
        with nullcontext() if query.device.type == "cpu" else sdpa_kernel(_GPU_KERNELS):
            output = attend(query, key, value, allowed, dropout, scale=scaling)
    return output.transpose(1, 2).flatten(0, 1).index_select(0, packed["unpad"])[None], None


AttentionInterface.register(ATTENTION, packed_attention)


def keep_wanted_states(transformer: PreTrainedModel) -> None:
    """Make the encoder return the states of `keep` only, so that heads run on nothing else."""
    base = transformer.base_model
    encoder = getattr(base, "encoder", base)
    # Past the last attention, tokens no longer meet: the others can skip the feed-forward block.
    layers = getattr(encoder, "layer", None)
    (layers[-1].attention if layers else encoder).register_forward_hook(_select, with_kwargs=True)


def _select(module: nn.Module, arguments: Any, keywords: dict[str, Any], output: Any) -> Any:
    states = output[0][0][keywords["packed"]["keep"]]
    if isinstance(output, tuple):
        return (states, *output[1:])
    output.last_hidden_state = states
    return output
