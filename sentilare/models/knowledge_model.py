"""A stock encoder whose input also holds each token's tag, polarity and rating."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.inference.batch import Tokens
from sentilare.inference.spec import ModelSpec
from sentilare.models.backbone import final_states
from sentilare.records import POLARITY_NAMES, POS_NAMES


class KnowledgeModel(nn.Module):
    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__()
        self.transformer, self.spec = transformer, spec
        config = transformer.config
        sizes = {
            "pos": spec.pos * len(POS_NAMES),
            "polarity": spec.polarity * len(POLARITY_NAMES),
            "rating": len(spec.ratings) + 1 if spec.ratings else 0,
        }
        self.width: int = getattr(config, "embedding_size", config.hidden_size)
        self.tables = nn.ModuleDict(
            {name: nn.Embedding(size, self.width) for name, size in sizes.items() if size}
        )
        for table in self.tables.parameters():
            nn.init.zeros_(table)  # So that step 0 is the base model.

    @torch.no_grad()
    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Copy in the parameters that `weights` names, and leave the rest as they are."""
        for name, parameter in self.named_parameters():
            if name in weights:
                parameter.copy_(weights[name])

    def embeddings(self, tokens: Tokens[Tensor]) -> Tensor:
        """Add each token's knowledge to its embedding. A rating that is not shown is unknown."""
        unknown = tokens.ids.new_full((1,), len(self.spec.ratings))
        embeddings: Tensor = self.transformer.get_input_embeddings()(tokens.ids)
        for name, table in self.tables.items():
            rows = getattr(tokens, name)
            embeddings = embeddings + table(unknown if rows is None else rows)
        return embeddings

    def states(self, tokens: Tokens[Tensor], keep: Tensor) -> Tensor:
        return final_states(self.transformer, self.embeddings(tokens), tokens, keep)
