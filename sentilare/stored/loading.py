"""Models to train or to run, with the weights that their source can give them."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from sentilare.inference.spec import ModelSpec
from sentilare.models import backbone
from sentilare.models.bert_il import BertIl
from sentilare.models.heads import heads_of
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.task_model import TaskModel
from sentilare.stored.folder import ModelSource
from sentilare.tasks import SENTIMENT, TERM_POLARITY


def load_task_model(source: ModelSource, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """`trained` keeps the source's head. Otherwise its encoder and knowledge carry over, and
    what a joint model's heads know of the same labels."""
    model: TaskModel
    if spec.bert_il:
        model = BertIl(backbone.load_transformer(AutoModel, source.name)[0], spec)
    elif spec.is_joint:
        encoder: Any = backbone.load_transformer(AutoModel, source.name)[0]
        encoder.pooler = None  # No head reads it, and ZeRO needs a gradient for every parameter.
        # Most words are too rare in labelled data to learn, and the others would drift from them.
        encoder.get_input_embeddings().requires_grad_(False)
        model = TaskModel(encoder, spec)
    else:
        (head,) = heads_of(spec).values()
        auto: Any = AutoModelForSequenceClassification
        auto = AutoModelForTokenClassification if head.by_token else auto
        transformer, _ = backbone.load_transformer(auto, source.name, num_labels=len(head.outputs))
        model = TaskModel(transformer, spec)
        if not trained:
            _reset(transformer.get_submodule("classifier"))
    weights = source.own_weights()
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith("tables.")})
    if spec.is_joint and not trained:
        _start_heads(model, source.spec, weights)
    return model


def load_pretraining_model(
    source: ModelSource, spec: ModelSpec, targets: set[str], *, random_tables: bool = False
) -> LabelAwareMLM:
    transformer, missing = backbone.load_transformer(AutoModelForMaskedLM, source.name)
    model = LabelAwareMLM(transformer, spec, targets)
    for table in model.tables.parameters() if random_tables else ():
        nn.init.normal_(table, std=0.02)
    head = backbone.WORD_HEADS[transformer.config.model_type]
    model.word_head_is_new = any(name.partition(".")[0] in head for name in missing)
    weights = {k: v for k, v in source.own_weights().items() if k.startswith(("tables.", "heads."))}
    if "tables.rating.weight" in weights and source.spec.ratings != spec.ratings:
        # On another scale only "unknown" keeps its meaning, so every row starts from that one.
        unknown = weights["tables.rating.weight"][-1:]
        weights = {name: value for name, value in weights.items() if ".rating." not in name}
        weights["tables.rating.weight"] = unknown.expand(len(spec.ratings) + 1, -1)
    model.load_weights(weights)
    return model


def pooler_weights(source: ModelSource, *, prefixed: bool = True) -> dict[str, Tensor]:
    """BERT and ALBERT classify through a pooler, which pretraining would leave behind.

    The names are `prefixed` as under a head of transformers', or else as in a bare encoder.
    """
    if backbone.load_config(source.name).model_type not in ("bert", "albert"):
        return {}
    encoder, missing = backbone.load_transformer(AutoModel, source.name)
    prefix = f"transformer.{encoder.base_model_prefix}" if prefixed else "transformer"
    return {
        f"{prefix}.{name}": parameter.detach().clone()
        for name, parameter in encoder.named_parameters()
        if name.startswith("pooler.") and name not in missing
    }


@torch.no_grad()
def _start_heads(model: TaskModel, base: ModelSpec, weights: dict[str, Tensor]) -> None:
    """Each starts from the base's for its task. A new sentiment head takes the terms' polarity."""
    for task, head in model.tasks.items():
        donor = TERM_POLARITY if task == SENTIMENT and task not in base.heads else task
        if (old := base.heads.get(donor)) is None:
            continue
        same = (old.labels, old.categories) == (head.labels, head.categories)
        names = [label.casefold() for label in old.labels]
        for name, parameter in head.named_parameters():
            theirs = weights[f"heads.{donor}.{name}"]
            if same:
                parameter.copy_(theirs)
            elif donor in (SENTIMENT, TERM_POLARITY):  # These have a row of weights for each class.
                for row, label in enumerate(map(str.casefold, head.labels)):
                    parameter[row] = (
                        theirs[names.index(label)] if label in names else parameter[row]
                    )


def _reset(head: nn.Module) -> None:
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
