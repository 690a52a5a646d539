"""A fine-tuned network: an encoder with its knowledge, and a dict of heads."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedModel,
)

from sentilare.inference.heads import heads_of
from sentilare.inference.spec import ModelSpec
from sentilare.models import backbone
from sentilare.models.batch import Batch, Output, gather
from sentilare.models.classifiers import new_classifier
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.tasks import SENTIMENT, TERM_POLARITY


class TaskModel(KnowledgeModel):
    """Gives each head's logits, or their loss. A subclass brings the layers behind the heads."""

    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__(transformer, spec)
        self.tasks = heads_of(spec, getattr(transformer.config, "classifier_pooling", None))

    @classmethod
    def load_backbone(cls, name: str, spec: ModelSpec) -> PreTrainedModel:
        """Load the transformer that this architecture is built on."""
        return backbone.load_transformer(AutoModel, name)[0]

    def start_heads(self, base: ModelSpec, weights: Mapping[str, Tensor]) -> None:
        """Set the heads for a new run, given its base and the weights of that one's heads."""

    def classify(self, task: str, states: Tensor, mask: Tensor) -> Tensor:
        """Turn rows of states into a row of logits each."""
        raise NotImplementedError

    def logits(self, batch: Batch) -> dict[str, Tensor]:
        states = self.states(batch.tokens, batch.keep)
        return {
            task: self.classify(task, gather(states, rows), rows.mask)
            for task, rows in batch.heads.items()
        }

    def forward(self, batch: Batch) -> Output | dict[str, Tensor]:
        """Give the loss if the batch has targets, and else each head's logits."""
        logits = {task: rows.float() for task, rows in self.logits(batch).items()}
        losses = {
            f"{task}_loss": self.tasks[task].loss(logits[task], rows.target) * rows.weight
            for task, rows in batch.heads.items()
            if rows.target is not None and rows.weight is not None
        }
        if not losses:
            return logits
        parts = {name: loss.detach() for name, loss in losses.items()} if len(losses) > 1 else {}
        return Output(torch.stack(list(losses.values())).sum(), parts)


class StockModel(TaskModel):
    """The papers' model of one task, whose head is its transformers class's own classifier."""

    @classmethod
    def load_backbone(cls, name: str, spec: ModelSpec) -> PreTrainedModel:
        (head,) = heads_of(spec).values()
        auto: Any = AutoModelForSequenceClassification
        auto = AutoModelForTokenClassification if head.by_token else auto
        return backbone.load_transformer(auto, name, num_labels=len(head.outputs))[0]

    def start_heads(self, base: ModelSpec, weights: Mapping[str, Tensor]) -> None:
        """Start the classifier anew, even if the base has one of the same size."""
        for layer in self.transformer.get_submodule("classifier").modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def classify(self, task: str, states: Tensor, mask: Tensor) -> Tensor:
        return backbone.classify(self.transformer, self.tasks[task].by_token, states, mask)


class JointModel(TaskModel):
    """A bare encoder, with a light layer of our own for each head."""

    def __init__(self, transformer: PreTrainedModel, spec: ModelSpec) -> None:
        super().__init__(transformer, spec)
        width = transformer.config.hidden_size
        self.heads = nn.ModuleDict(
            {
                task: nn.ModuleDict({"classifier": new_classifier(head, width)})
                for task, head in self.tasks.items()
            }
        )

    @classmethod
    def load_backbone(cls, name: str, spec: ModelSpec) -> PreTrainedModel:
        encoder = super().load_backbone(name, spec)
        encoder.pooler = None  # type: ignore[assignment]  # Unread, so ZeRO would get no gradient.
        # Most words are too rare in labelled data to learn, and the others would drift from them.
        encoder.get_input_embeddings().requires_grad_(False)
        return encoder

    @torch.no_grad()
    def start_heads(self, base: ModelSpec, weights: Mapping[str, Tensor]) -> None:
        """Start each from the base's for its task. A new sentiment head takes the terms' one."""
        donors = {name.split(".")[1] for name in weights} & base.heads.keys()
        for task, head in self.tasks.items():
            donor = TERM_POLARITY if task == SENTIMENT and task not in donors else task
            if donor not in donors:
                continue
            old = base.heads[donor]
            names = [label.casefold() for label in old.labels]
            for name, parameter in self.heads[task].named_parameters():
                theirs = weights[f"heads.{donor}.{name}"]
                if (old.labels, old.categories) == (head.labels, head.categories):
                    parameter.copy_(theirs)
                elif donor in (SENTIMENT, TERM_POLARITY):  # These have a row for each class.
                    for row, label in enumerate(map(str.casefold, head.labels)):
                        if label in names:
                            parameter[row] = theirs[names.index(label)]

    def classify(self, task: str, states: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.heads[task].get_submodule("classifier")(states, mask)
        return logits
