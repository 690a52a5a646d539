"""BERT-IL: an aspect's states in the last five layers, compared with its GloVe vector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from tqdm import tqdm
from transformers import PreTrainedModel

from sentilare.batching import batches_by_length
from sentilare.errors import SentilareError
from sentilare.inference.batch import collate
from sentilare.inference.encoding import Input
from sentilare.inference.outputs import head_reads
from sentilare.inference.spec import BertIlSpec, ModelSpec
from sentilare.models.backbone import encoder_layers, first_states, run_layers
from sentilare.models.batch import Batch, gather, on_device, to_tensors
from sentilare.models.classifiers import masked_mean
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
    """The second paper's model of a polarity task, whose lower layers are frozen."""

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
        (head,) = self.tasks.values()
        self.head = ComparingHead(config.hidden_size, len(head.labels), spec.bert_il)

    def run_frozen_layers(self, inputs: Sequence[Input], device: torch.device) -> None:
        """Give every input its `frozen` states now, so that no epoch has to compute them."""
        lengths = [len(window.codes) for window in inputs]
        batches = list(batches_by_length(lengths, _FROZEN_BATCH_TOKENS))
        for numbers in tqdm(batches, "Running frozen layers", disable=None, leave=False, delay=2):
            chosen = [inputs[number] for number in numbers]
            batch = to_tensors(collate(chosen, head_reads(self.tasks, chosen)))
            states = self._frozen_states(on_device(batch, device))
            parts = states.cpu().split([lengths[number] for number in numbers] if self._top else 1)
            for window, part in zip(chosen, parts, strict=True):
                window.frozen = part.numpy()

    def logits(self, batch: Batch) -> dict[str, Tensor]:
        fields = self._frozen_states(batch) if batch.frozen is None else batch.frozen
        fields = fields.to(self.head.classifier.weight.dtype)
        if self._top:
            top = slice(-len(self._top), None)
            layers = run_layers(self.transformer, fields[None], batch.tokens, top)
            fields = _pool(list(layers), batch)
        return dict.fromkeys(self.tasks, self.head(fields, batch.vectors))

    @torch.no_grad()
    def _frozen_states(self, batch: Batch) -> Tensor:
        """Compute the states below the trained layers or, with none, the five pooled fields."""
        transformer, tokens, training = self.transformer, batch.tokens, self.transformer.training
        transformer.eval()
        try:
            states = first_states(transformer, self.embeddings(tokens), tokens)
            below = slice(-len(self._top) or None)
            layers = [states, *run_layers(transformer, states, tokens, below)]
        finally:
            transformer.train(training)
        return layers[-1][0] if self._top else _pool(layers[-FIELDS:], batch)


def _pool(layers: Sequence[Tensor], batch: Batch) -> Tensor:
    """Average each aspect's pieces in each layer, giving inputs by layers by width."""
    (rows,) = batch.heads.values()
    kept = (states[0].index_select(0, batch.keep) for states in layers)
    return torch.stack([masked_mean(gather(states, rows), rows.mask) for states in kept], 1)
