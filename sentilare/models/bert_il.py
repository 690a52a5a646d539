"""BERT-IL: an aspect's states in the last five layers, compared with its GloVe vector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.arrays import bounds_of
from sentilare.batching import batches_by_length
from sentilare.errors import SentilareError
from sentilare.models.backbone import encoder_layers
from sentilare.models.encoding import Encoded, Input
from sentilare.models.packing import Batch, join, on_device, pack_tokens, tensors
from sentilare.models.spec import BertIlSpec, ModelSpec
from sentilare.models.task_model import TaskModel

FIELDS, HEADS, PROJECTED, DROPOUT = 5, 8, 512, 0.1
_FROZEN_BATCH_TOKENS = 2048


class Interaction(nn.Module):
    """AutoInt with the layers as its fields (equations 1 and 2)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.residual = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )

    def forward(self, fields: Tensor) -> Tensor:
        query, key, value = (
            projection(fields).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        # AutoInt does not scale its inner products.
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)
        return torch.relu(mixed.transpose(1, 2).flatten(2) + self.residual(fields))


class ComparingHead(nn.Module):
    def __init__(self, width: int, classes: int, spec: BertIlSpec) -> None:
        super().__init__()
        self.mode = spec.mode
        self.dropout = nn.Dropout(DROPOUT)
        if spec.mode != "baseline":
            self.interaction = Interaction(width)
            self.contextual = nn.Linear(FIELDS * width, PROJECTED)
        if spec.glove_width:
            self.general = nn.Linear(spec.glove_width, PROJECTED)
        parts = {"faithful": 2, "compare": 4, "no-glove": 1}
        self.classifier = nn.Linear(
            parts[spec.mode] * PROJECTED if spec.mode in parts else width, classes
        )

    def forward(self, fields: Tensor, vectors: Tensor | None) -> Tensor:
        if self.mode == "baseline":
            features = [fields[:, -1]]
        else:
            features = [self.contextual(self.dropout(self.interaction(fields).flatten(1)))]
        if vectors is not None:
            contextual, general = features[0], self.general(vectors.to(fields.dtype))
            compared = [(contextual - general).abs(), contextual * general]
            features += [general, *compared] if self.mode == "compare" else [general]
        logits: Tensor = self.classifier(self.dropout(torch.cat(features, 1)))
        return logits


class BertIl(TaskModel):
    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__(transformer, spec)
        assert spec.bert_il
        config, trained = transformer.config, spec.bert_il.trained_layers
        if config.num_hidden_layers < FIELDS or config.hidden_size % HEADS:
            raise SentilareError(
                f"BERT-IL needs a backbone of at least {FIELDS} layers, "
                f"whose width is a multiple of {HEADS}."
            )
        if trained and config.model_type == "albert":
            raise SentilareError("ALBERT's layers share their weights. Use --il-layers frozen.")
        self.requires_grad_(False)
        self._top = encoder_layers(transformer)[-trained:] if trained else []
        for layer in self._top:
            layer.requires_grad_(True)
        self.head = ComparingHead(config.hidden_size, len(spec.labels), spec.bert_il)

    def collate(self, inputs: Sequence[Input]) -> Batch:
        tokens, lengths = join([one.codes for one in inputs])
        starts = bounds_of(lengths)[:-1]
        pooling = np.zeros((len(inputs), len(tokens)), np.float32)
        for row, start, one in zip(pooling, starts, inputs, strict=True):
            row[start + one.focus] = 1 / len(one.focus)
        extras = {"pooling": pooling}
        if vectors := [one.vector for one in inputs if one.vector is not None]:
            extras["vectors"] = np.stack(vectors)
        if frozen := [one.frozen for one in inputs if one.frozen is not None]:
            extras["frozen"] = np.concatenate(frozen)
        return pack_tokens(tokens, lengths, starts) | tensors(**extras)

    def run_frozen_layers(self, encoded: Sequence[Encoded], device: torch.device) -> None:
        """Give every input its `frozen` states now, so that no epoch has to compute them."""
        places = [(one.inputs, index) for one in encoded for index in range(len(one.inputs))]
        lengths = [len(inputs[index].codes) for inputs, index in places]
        for numbers in batches_by_length(lengths, _FROZEN_BATCH_TOKENS):
            chosen = [places[number] for number in numbers]
            batch = self.collate([inputs[index] for inputs, index in chosen])
            states = self._frozen_states(on_device(batch, device))
            parts = states.cpu().split([lengths[number] for number in numbers] if self._top else 1)
            for (inputs, index), part in zip(chosen, parts, strict=True):
                inputs[index] = replace(inputs[index], frozen=part.numpy())

    def logits(self, batch: Batch) -> Tensor:
        frozen = batch["frozen"] if "frozen" in batch else self._frozen_states(batch)
        frozen = frozen.to(self.head.classifier.weight.dtype)
        fields = _pool(self._run_top(frozen[None], batch), batch) if self._top else frozen
        logits: Tensor = self.head(fields, batch.get("vectors"))
        return logits

    @torch.no_grad()
    def _frozen_states(self, batch: Batch) -> Tensor:
        """The tokens' states below the trained layers or, with none, the five pooled fields."""
        base, training = self.transformer.base_model, self.transformer.training
        base.eval()
        try:
            if self._top:
                return self._state_below_top(batch)
            layers = base(**self.encoder_inputs(batch), output_hidden_states=True).hidden_states
            return _pool(layers[-FIELDS:], batch)
        finally:
            base.train(training)

    def _state_below_top(self, batch: Batch) -> Tensor:
        inputs = self.encoder_inputs(batch)
        base: Any = self.transformer.base_model
        names = ["inputs_embeds"] if self._is_modern else ["inputs_embeds", "position_ids"]
        states = base.embeddings(
            **{name: inputs[name] for name in (*names, "token_type_ids") if name in inputs}
        )
        for layer in encoder_layers(self.transformer)[: -len(self._top)]:
            states = self._run_layer(layer, states, batch)
        below: Tensor = states[0]
        return below

    def _run_top(self, states: Tensor, batch: Batch) -> list[Tensor]:
        layers = []
        for layer in self._top:
            states = self._run_layer(layer, states, batch)
            layers.append(states)
        if self._is_modern:
            base: Any = self.transformer.base_model
            layers[-1] = base.final_norm(states)
        return layers

    def _run_layer(self, layer: nn.Module, states: Tensor, batch: Batch) -> Tensor:
        extras = {}
        if self._is_modern:
            base: Any = self.transformer.base_model
            positions = batch["position"][None]
            extras["position_embeddings"] = base.rotary_emb(states, positions, layer.attention_type)
        result: Tensor = layer(states, packed=batch, **extras)
        return result

    @property
    def _is_modern(self) -> bool:
        return self.transformer.config.model_type == "modernbert"


def _pool(layers: Sequence[Tensor], batch: Batch) -> Tensor:
    """Inputs by layers by width: the mean of each aspect's pieces."""
    return torch.stack([batch["pooling"].to(states.dtype) @ states[0] for states in layers], 1)
