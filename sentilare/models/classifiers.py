"""The layers of a joint model's heads: from rows of states and their mask to a row of logits."""

import torch
from torch import Tensor, nn

from sentilare.inference.heads.head import Head

DROPOUT = 0.1


def new_classifier(head: Head, width: int) -> nn.Module:
    """Build the layer that a head describes."""
    if head.queries:
        return AttentionClassifier(width, head.queries, len(head.outputs) // head.queries)
    return MeanClassifier(width, len(head.outputs))


class MeanClassifier(nn.Module):
    """Classifies the mean state. It is linear, so a span's logits are the mean of its tokens'."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.norm, self.dropout = _input_layers(width)
        self.linear = nn.Linear(width, size)
        nn.init.normal_(self.linear.weight, std=0.02)
        nn.init.zeros_(self.linear.bias)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.dropout(masked_mean(self.norm(states), mask)))
        return logits


class AttentionClassifier(nn.Module):
    """Gives `size` logits for each query, such as a category, from its own weighting of tokens."""

    def __init__(self, width: int, queries: int, size: int) -> None:
        super().__init__()
        self.norm, self.dropout = _input_layers(width)
        self.attention = nn.Linear(width, queries, bias=False)
        # What the queries share lets a rare one learn from the others.
        self.shared, self.own = nn.Linear(width, size), nn.Linear(width, queries * size)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.02 if parameter.ndim > 1 else 0.0)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states, size = self.dropout(self.norm(states)), self.shared.out_features
        scores = self.attention(states).masked_fill(~mask[..., None], -torch.inf)
        own = self.own(states).view(*scores.shape[:2], self.attention.out_features, size)
        by_token = own + self.shared(states)[:, :, None]
        logits: Tensor = (scores.softmax(1)[..., None] * by_token).sum(1).flatten(1)
        return logits


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """Average each row's states over the tokens that its mask shows."""
    weights = mask.to(states.dtype)
    return (states * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)


def _input_layers(width: int) -> tuple[nn.Module, nn.Module]:
    # Backbones differ in the scale of their states, and a new head's rate must suit them all.
    return nn.LayerNorm(width, elementwise_affine=False), nn.Dropout(DROPOUT)
