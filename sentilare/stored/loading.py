"""Loads models to train or to run, with the weights that their source can give them."""

from torch import Tensor, nn
from transformers import AutoModel, AutoModelForMaskedLM

from sentilare.inference.spec import ModelSpec
from sentilare.models import backbone
from sentilare.models.bert_il import BertIl
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.task_model import JointModel, StockModel, TaskModel
from sentilare.stored.folder import ModelSource

_ARCHITECTURES: dict[str, type[TaskModel]] = {
    "stock": StockModel,
    "bert-il": BertIl,
    "joint": JointModel,
}


def load_task_model(source: ModelSource, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """Load a model. Unless it is `trained`, its heads are set for a new run on this base."""
    architecture, weights = _ARCHITECTURES[spec.architecture], source.own_weights()
    model = architecture(architecture.load_backbone(source.name, spec), spec)
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith("tables.")})
    if not trained:
        model.start_heads(source.spec, {k: v for k, v in weights.items() if k.startswith("heads.")})
    return model


def load_pretraining_model(
    source: ModelSource, spec: ModelSpec, targets: set[str], *, random_tables: bool = False
) -> LabelAwareMLM:
    """Load a label-aware masked LM, with a head for each of the tables in `targets`."""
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
    """Copy the pooler through which BERT and ALBERT classify, and which pretraining leaves out.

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
