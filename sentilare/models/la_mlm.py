"""The label-aware masked language model (SentiLARE, section 3.3)."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.inference.spec import ModelSpec
from sentilare.models.backbone import WORD_HEADS
from sentilare.models.batch import Batch, Output, gather
from sentilare.models.knowledge_model import KnowledgeModel


class TiedHead(nn.Module):
    def __init__(self, hidden_size: int, table: nn.Embedding) -> None:
        super().__init__()
        self.dense = nn.Linear(hidden_size, table.embedding_dim)
        self.layer_norm = nn.LayerNorm(table.embedding_dim)
        self.decoder = nn.Linear(table.embedding_dim, table.num_embeddings)
        self.decoder.weight = table.weight
        nn.init.normal_(self.dense.weight, std=0.02)
        nn.init.zeros_(self.dense.bias)
        nn.init.zeros_(self.decoder.bias)

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self.decoder(self.layer_norm(nn.functional.gelu(self.dense(states))))
        return logits


class LabelAwareMLM(KnowledgeModel):
    def __init__(
        self, transformer: PreTrainedModel, spec: ModelSpec, targets: Collection[str]
    ) -> None:
        """`transformer` brings the head for words. `targets` names the tables that get one too."""
        super().__init__(transformer, spec)
        self.word_head_is_new = False
        self.heads = nn.ModuleDict(
            {
                name: TiedHead(transformer.config.hidden_size, table)
                for name, table in self.tables.items()
                if name in targets and isinstance(table, nn.Embedding)
            }
        )

    @torch.no_grad()
    def start_word_head(self, counts: Tensor) -> None:
        """Start from the words' frequencies, given each id's count.

        A bias learns too slowly to find them, so the encoder and the embeddings would be bent to.
        """
        decoder: Any = self.transformer.get_output_embeddings()
        if decoder.bias is not None:
            smoothed = nn.functional.pad(counts, (0, len(decoder.bias) - len(counts))) + 1
            decoder.bias.copy_((smoothed / smoothed.sum()).log())

    def logits(self, batch: Batch) -> dict[str, Tensor]:
        """Run every head, even on nothing: ZeRO fails if one rank skips a parameter."""
        states = self.states(batch.tokens, batch.keep)
        masked, first = (gather(states, batch.heads[name])[:, 0] for name in ("word", "rating"))
        logits = {"word": masked}
        for name in WORD_HEADS[self.transformer.config.model_type]:
            logits["word"] = getattr(self.transformer, name)(logits["word"])
        for name, head in self.heads.items():
            # "Unknown" is an input only.
            logits[name] = head(first)[:, :-1] if name == "rating" else head(masked)
        return logits

    def forward(self, batch: Batch) -> Output:
        """Sum each loss, weighted by one over its count in the whole global batch."""
        losses, accuracies = {}, {}
        for name, logits in self.logits(batch).items():
            target, weight = batch.heads[name].target, batch.heads[name].weight
            assert target is not None and weight is not None
            total = nn.functional.cross_entropy(logits.float(), target, reduction="sum")
            losses[f"{name}_loss"] = total * weight
            if not self.training:
                accuracies[f"{name}_accuracy"] = (logits.argmax(1) == target).sum() * weight
        parts = {name: loss.detach() for name, loss in losses.items()}
        return Output(torch.stack(list(losses.values())).sum(), parts | accuracies)
