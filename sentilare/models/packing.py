"""Attention for packed batches. All sequences run as one row, and only it sees them apart."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from sentilare.inference.batch import Tokens
from sentilare.models.dropout import dropped

ATTENTION = "sentilare_packed"

# Not cuDNN's, which newer GPUs prefer: it builds a plan for each new shape, and all ours are new.
_GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed: Tokens[Tensor],
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Give each sequence a row of its own for this one step, which costs little of the whole."""
    rows, length = packed.mask.shape

    def padded(states: Tensor) -> Tensor:
        by_token = states[0].transpose(0, 1).index_select(0, packed.pad.flatten())
        return torch.unflatten(by_token, 0, (rows, length)).transpose(1, 2)

    allowed = packed.mask[:, None, None, :]
    if sliding_window is not None:
        place = torch.arange(length, device=query.device)
        near = (place[:, None] - place).abs() < sliding_window
        # Padding looks everywhere, since a row with nothing to attend to would be NaN.
        allowed = allowed & (near | ~packed.mask[:, None, :, None])
    query, key, value = padded(query), padded(key), padded(value)
    if dropout and query.device.type == "cpu":  # Torch has no fused kernel for this case.
        scores = (query * (scaling or query.shape[-1] ** -0.5)) @ key.mT
        scores += torch.where(allowed, 0.0, -torch.inf)
        output = dropped(scores.softmax(-1), dropout) @ value
    else:
        attend = nn.functional.scaled_dot_product_attention
        with nullcontext() if query.device.type == "cpu" else sdpa_kernel(_GPU_KERNELS):
            output = attend(query, key, value, allowed, dropout, scale=scaling)
    return output.transpose(1, 2).flatten(0, 1).index_select(0, packed.unpad)[None], None


AttentionInterface.register(ATTENTION, packed_attention)
