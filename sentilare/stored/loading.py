"""Models to train or to run, with the weights that their source can give them."""

from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from sentilare.models import backbone
from sentilare.models.bert_il import BertIl
from sentilare.models.decoding import output_kind, output_size
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.spec import ModelSpec
from sentilare.models.task_model import TaskModel
from sentilare.stored.folder import ModelSource


def load_task_model(source: ModelSource, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """`trained` keeps the source's head. Otherwise only its encoder and knowledge carry over."""
    model: TaskModel
    if spec.bert_il:
        model = BertIl(backbone.load_transformer(AutoModel, source.name)[0], spec)
    else:
        tagging = output_kind(spec) == "tags"
        auto = AutoModelForTokenClassification if tagging else AutoModelForSequenceClassification
        transformer, _ = backbone.load_transformer(auto, source.name, num_labels=output_size(spec))
        model = TaskModel(transformer, spec)
        if not trained:
            _reset(transformer.get_submodule("classifier"))
    weights = source.own_weights()
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith("tables.")})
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


def _reset(head: nn.Module) -> None:
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
