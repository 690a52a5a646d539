"""A fine-tuned model: an encoder with its knowledge, and a head for each of its tasks."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.arrays import Array, bounds_of
from sentilare.inference.encoding import Input
from sentilare.inference.spec import ModelSpec
from sentilare.models import backbone
from sentilare.models.batch import Batch, Output, Rows, tensor
from sentilare.models.heads import heads_of
from sentilare.models.heads.head import Head, Supervision
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.models.packing import pack_sequences


class Lesson(NamedTuple):
    """An input, and what it teaches each head that it has labels for."""

    input: Input
    supervision: Mapping[str, Supervision]


class TaskModel(KnowledgeModel):
    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__(transformer, spec)
        self.tasks: dict[str, Head] = heads_of(spec)
        self.heads = nn.ModuleDict(self.tasks)  # So that their weights are the model's.
        for head in self.tasks.values():
            head.classifier = (
                head.new_classifier(transformer.config.hidden_size)
                if spec.is_joint
                else partial(backbone.classify, transformer, head.by_token)
            )

    def collate(self, inputs: Sequence[Input]) -> Batch:
        """A batch to predict."""
        reads = {name: list(map(head.reads, inputs)) for name, head in self.tasks.items()}
        return self._batch(inputs, reads)

    def collate_lessons(self, lessons: Sequence[Lesson], weights: Mapping[str, float]) -> Batch:
        """A batch to learn from. Every head is in it: ZeRO fails if one rank skips a parameter."""
        reads, targets = {}, {}
        for name, head in self.tasks.items():
            nothing = Supervision(np.empty((0, 2), int), np.empty((0, len(head.outputs)), "f4"))
            taught = [lesson.supervision.get(name, nothing) for lesson in lessons]
            reads[name] = [one.reads for one in taught]
            targets[name] = np.concatenate([one.target for one in taught])
        batch = self._batch([lesson.input for lesson in lessons], reads)
        for name, rows in batch.heads.items():
            target, weight = tensor(targets[name]), tensor(weights[name])
            batch.heads[name] = rows._replace(target=target, weight=weight)
        return batch

    def logits(self, batch: Batch) -> dict[str, Tensor]:
        states = self.states(batch.tokens, batch.keep)
        return {
            name: self.tasks[name].classifier(rows.of(states), rows.mask)
            for name, rows in batch.heads.items()
        }

    def forward(self, batch: Batch) -> Output | dict[str, Tensor]:
        """The loss if the batch has targets, else each head's logits."""
        logits = {name: rows.float() for name, rows in self.logits(batch).items()}
        losses = {
            f"{name}_loss": self.tasks[name].loss(logits[name], rows.target) * rows.weight
            for name, rows in batch.heads.items()
            if rows.target is not None and rows.weight is not None
        }
        if not losses:
            return logits
        parts = {name: loss.detach() for name, loss in losses.items()} if len(losses) > 1 else {}
        return Output(torch.stack(list(losses.values())).sum(), parts)

    def _batch(self, inputs: Sequence[Input], reads: Mapping[str, list[Array]]) -> Batch:
        sequences = [one.codes for one in inputs]
        starts = bounds_of(list(map(len, sequences)))[:-1]
        first_only = not self.spec.is_joint and backbone.reads_first_token(self.transformer.config)
        places, masks = {}, {}
        for name, some in reads.items():
            rows = np.concatenate(some) + np.repeat(starts, list(map(len, some)))[:, None]
            lengths = rows[:, 1:] - rows[:, :1]
            columns = np.arange(1 if first_only else lengths.max(initial=1))
            masks[name] = columns < lengths
            places[name] = rows[:, :1] + columns * masks[name]
        keep = np.unique(np.concatenate([some.ravel() for some in places.values()]))
        heads = {
            name: Rows(tensor(np.searchsorted(keep, some)), tensor(masks[name]))
            for name, some in places.items()
        }
        return Batch(pack_sequences(sequences), tensor(keep), heads)
