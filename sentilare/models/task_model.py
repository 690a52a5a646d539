"""A fine-tuned model: knowledge in, and a stock transformers head on top."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.arrays import bounds_of
from sentilare.models.encoding import Input
from sentilare.models.knowledge_model import KnowledgeModel, Output
from sentilare.models.packing import Batch, join, keep_wanted_states, pack_tokens
from sentilare.models.spec import ModelSpec
from sentilare.tasks import TASKS


class TaskModel(KnowledgeModel):
    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__(transformer, spec)
        assert spec.task
        self.task = TASKS[spec.task]
        if not spec.bert_il:
            keep_wanted_states(transformer)

    def collate(self, inputs: Sequence[Input]) -> Batch:
        tokens, lengths = join([one.codes for one in inputs])
        starts = bounds_of(lengths)[:-1]
        if self.task.output == "tags":
            focus = [start + one.focus for start, one in zip(starts, inputs, strict=True)]
            return pack_tokens(tokens, lengths, np.concatenate(focus)[None])
        batch = pack_tokens(tokens, lengths, starts[:, None])
        if getattr(self.transformer.config, "classifier_pooling", None) == "mean":
            batch["keep"] = batch["pad"]
        return batch

    def logits(self, batch: Batch) -> Tensor:
        """A row for each input or, when tagging, for each token in focus."""
        logits: Tensor = self.transformer(**self.encoder_inputs(batch)).logits
        return logits.flatten(0, -2)

    def forward(self, **batch: Tensor) -> Output | Tensor:
        """The loss if the batch has targets, else the logits."""
        logits = self.logits(batch).float()
        if "target" not in batch:
            return logits
        return Output(self._summed_loss(logits, batch) * batch["weight"], {})

    def _summed_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        target = batch["target"]
        if self.task.output == "number":
            return nn.functional.mse_loss(logits[:, 0], target, reduction="sum")
        if self.task.output == "labels":
            loss = nn.functional.binary_cross_entropy_with_logits(logits, target, reduction="sum")
            return loss / target.shape[1]
        if self.task.output == "choice":
            # Examples may differ in their number of choices. -1 marks the missing ones.
            logits = logits[batch["choices"], 0].masked_fill(batch["choices"] < 0, -torch.inf)
        return nn.functional.cross_entropy(logits, target, reduction="sum")
