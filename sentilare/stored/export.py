"""`sentilare export`: a stock transformers model with a model card, and ONNX on request."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from sentilare.errors import SentilareError
from sentilare.files import new_folder
from sentilare.hub import quiet_transformers
from sentilare.models import backbone
from sentilare.models.decoding import output_kind
from sentilare.models.folding import ROWS_A_SEGMENT, folded_table
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.models.spec import ModelSpec
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_pretraining_model, load_task_model
from sentilare.tasks import TAGS

_CARD = Path(__file__).with_name("model_card.md")
_PROBLEMS: dict[str, Any] = {"labels": "multi_label_classification", "number": "regression"}


def export_model(folder: Path, out: Path, *, onnx: bool = False) -> None:
    source = ModelSource.open(folder)
    spec = source.spec
    if spec.bert_il:
        raise SentilareError(f"{folder} is a BERT-IL model, whose head transformers does not have.")
    with new_folder(out) as stage, quiet_transformers():
        model = (
            load_task_model(source, spec, trained=True)
            if spec.task
            else load_pretraining_model(source, spec, set())
        )
        stock = _stock_model(model)
        stock.save_pretrained(stage)
        tokenizer = backbone.load_tokenizer(source.name)
        tokenizer.save_pretrained(stage)
        (stage / "README.md").write_text(_card(spec, stock, bool(model.tables)), encoding="utf-8")
        if onnx:
            _write_onnx(stock, stage / "model.onnx")


@torch.no_grad()
def _stock_model(model: KnowledgeModel) -> PreTrainedModel:
    spec, config = model.spec, model.transformer.config
    weights = model.transformer.state_dict()
    if model.tables:
        names = [name for name in weights if name.endswith("token_type_embeddings.weight")]
        if not names:
            raise SentilareError(
                f"A {config.model_type} model has no token types to fold its knowledge into. "
                "Use it through `sentilare.load`."
            )
        weights[names[0]] = folded_table(model, weights[names[0]])
        config.type_vocab_size = len(weights[names[0]])
    if spec.task:
        kind = output_kind(spec)
        labels = TAGS if kind == "tags" else spec.labels or ("score",)
        config.id2label = dict(enumerate(labels))
        config.label2id = {name: index for index, name in enumerate(labels)}
        config.problem_type = _PROBLEMS.get(kind)
    config._attn_implementation = "sdpa"
    stock = type(model.transformer)(config)
    stock.load_state_dict(weights)
    if spec.task:  # With the calibration folded in too, its probabilities are ours.
        *_, last = (
            m for m in stock.get_submodule("classifier").modules() if isinstance(m, nn.Linear)
        )
        for parameter in last.parameters():
            parameter.div_(spec.temperature)
    stock.eval()
    return stock


def _card(spec: ModelSpec, stock: PreTrainedModel, folded: bool) -> str:
    general, _, feeding = _CARD.read_text(encoding="utf-8").partition("<!-- knowledge -->\n")
    if spec.spaced_words:
        feeding = feeding[: feeding.index("For a single text")]
    fields = {
        "architecture": type(stock).__name__,
        "task": spec.task or "none: it is only pretrained",
        "labels": ", ".join(f"`{label.replace('`', chr(39))}`" for label in spec.labels) or "none",
        "variant": spec.variant or "none",
        "max_length": spec.max_length,
        "attention": spec.annotator.attention,
        "fast": spec.annotator.fast,
        "encoder": (spec.annotator.encoder or "none").partition("@")[0],
        "rows": ROWS_A_SEGMENT,
    }
    return (general + feeding * folded).format(**fields)


def _write_onnx(stock: PreTrainedModel, path: Path) -> None:
    names = ["input_ids", "attention_mask"]
    names += ["token_type_ids"] if hasattr(stock.config, "type_vocab_size") else []

    class Logits(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.stock = stock

        def forward(self, *inputs: torch.Tensor) -> Any:
            return self.stock(**dict(zip(names, inputs, strict=True))).logits

    # With padding in it, or the trace would leave the mask out.
    mask = torch.ones(3, 7, dtype=torch.long).tril(4)
    example = (mask * 5, mask, torch.zeros_like(mask))[: len(names)]
    axes = {name: {0: "batch", 1: "tokens"} for name in names}
    by_token = Logits()(*example).ndim == 3
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Logits().eval(),
            example,
            str(path),
            input_names=names,
            output_names=["logits"],
            dynamic_axes={**axes, "logits": axes["input_ids"] if by_token else {0: "batch"}},
            dynamo=False,
        )
