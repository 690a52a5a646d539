"""Models to train or to run, with the weights that their source can give them."""

from typing import Any

from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from sentilare.models import backbone
from sentilare.models.bert_il import BertIl
from sentilare.models.heads import heads_of
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.spec import ModelSpec
from sentilare.models.task_model import TaskModel
from sentilare.stored.folder import ModelSource


def load_task_model(source: ModelSource, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """`trained` keeps the source's head. Otherwise its encoder and knowledge carry over, and
    those of a joint model's heads whose labels are the same."""
    model: TaskModel
    if spec.bert_il:
        model = BertIl(backbone.load_transformer(AutoModel, source.name)[0], spec)
    elif spec.is_joint:
        encoder: Any = backbone.load_transformer(AutoModel, source.name)[0]
        encoder.pooler = None  # No head reads it, and ZeRO needs a gradient for every parameter.
        model = TaskModel(encoder, spec)
    else:
        (head,) = heads_of(spec).values()
        auto: Any = AutoModelForSequenceClassification
        auto = AutoModelForTokenClassification if head.by_token else auto
        transformer, _ = backbone.load_transformer(auto, source.name, num_labels=len(head.outputs))
        model = TaskModel(transformer, spec)
        if not trained:
            _reset(transformer.get_submodule("classifier"))
    kept = ("tables.", *(f"heads.{task}." for task in _same_heads(source.spec, spec)))
    weights = source.own_weights()
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith(kept)})
    return model


def load_pretraining_model(
    source: ModelSource, spec: ModelSpec, targets: set[str]
) -> LabelAwareMLM:
    transformer, missing = backbone.load_transformer(AutoModelForMaskedLM, source.name)
    model = LabelAwareMLM(transformer, spec, targets)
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


def pooler_weights(source: ModelSource) -> dict[str, Tensor]:
    """BERT and ALBERT classify through a pooler, which their masked LMs would leave behind."""
    if backbone.load_config(source.name).model_type not in ("bert", "albert"):
        return {}
    encoder, missing = backbone.load_transformer(AutoModel, source.name)
    return {
        f"transformer.{encoder.base_model_prefix}.{name}": parameter.detach().clone()
        for name, parameter in encoder.named_parameters()
        if name.startswith("pooler.") and name not in missing
    }


def _same_heads(base: ModelSpec, spec: ModelSpec) -> list[str]:
    return [
        task
        for task, head in spec.heads.items()
        if (old := base.heads.get(task))
        and (old.labels, old.categories) == (head.labels, head.categories)
    ]


def _reset(head: nn.Module) -> None:
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
