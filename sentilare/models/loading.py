"""Models to train or to run, with the weights that their source can give them."""

from torch import nn
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from sentilare.models import backbone
from sentilare.models.bert_il import BertIl
from sentilare.models.decoding import output_kind, output_size
from sentilare.models.folder import ModelSource
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.spec import ModelSpec
from sentilare.models.task_model import TaskModel


def load_task_model(source: ModelSource, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """`trained` keeps the source's head. Otherwise only its encoder and knowledge carry over."""
    model: TaskModel
    if spec.bert_il:
        model = BertIl(backbone.load_transformer(AutoModel, source.name), spec)
    else:
        tagging = output_kind(spec) == "tags"
        auto = AutoModelForTokenClassification if tagging else AutoModelForSequenceClassification
        transformer = backbone.load_transformer(auto, source.name, num_labels=output_size(spec))
        model = TaskModel(transformer, spec)
        if not trained:
            _reset(transformer.get_submodule("classifier"))
    weights = source.own_weights()
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith("tables.")})
    return model


def load_pretraining_model(
    source: ModelSource, spec: ModelSpec, targets: set[str]
) -> LabelAwareMLM:
    model = LabelAwareMLM(
        backbone.load_transformer(AutoModelForMaskedLM, source.name), spec, targets
    )
    weights = {k: v for k, v in source.own_weights().items() if k.startswith(("tables.", "heads."))}
    if "tables.rating.weight" in weights and source.spec.ratings != spec.ratings:
        # On another scale only "unknown" keeps its meaning, so every row starts from that one.
        unknown = weights["tables.rating.weight"][-1:]
        weights = {name: value for name, value in weights.items() if ".rating." not in name}
        weights["tables.rating.weight"] = unknown.expand(len(spec.ratings) + 1, -1)
    model.load_weights(weights)
    return model


def _reset(head: nn.Module) -> None:
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
