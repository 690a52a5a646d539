"""`sentilare export`: a stock transformers model with a model card, and ONNX on request."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from sentilare.errors import SentilareError
from sentilare.files import new_folder
from sentilare.hub import quiet_transformers
from sentilare.inference.spec import ModelSpec
from sentilare.models import backbone
from sentilare.models.folding import folded_table
from sentilare.models.heads.head import Head
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.models.task_model import TaskModel
from sentilare.stored.card import model_card
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_pretraining_model, load_task_model
from sentilare.text.cleaning import APOSTROPHES, EMOJI_RUN

_ONNX = "model.onnx"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def export_model(folder: Path, out: Path, *, onnx: bool = False) -> None:
    source = ModelSource.open(folder)
    spec = source.spec
    if spec.bert_il:
        raise SentilareError(f"{folder} is a BERT-IL model, whose head transformers does not have.")
    with new_folder(out) as stage, quiet_transformers():
        model = (
            load_task_model(source, spec, trained=True)
            if spec.task_heads
            else load_pretraining_model(source, spec, set())
        )
        heads = model.tasks if isinstance(model, TaskModel) else {}
        stock = _stock_model(model)
        if spec.is_joint:
            weights = {k: v for k, v in source.own_weights().items() if k.startswith("heads.")}
            save_file(weights, stage / "heads.safetensors")
        elif heads:
            _fold_head(stock, *heads.values())
        stock.save_pretrained(stage)
        tokenizer = backbone.load_tokenizer(source.name)
        tokenizer.save_pretrained(stage)
        card = stage / "README.md"
        card.write_text(model_card(spec, stock, heads, bool(model.tables)), encoding="utf-8")
        if onnx:
            typed = hasattr(stock.config, "type_vocab_size") and (model.tables or not spec.is_joint)
            _write_onnx(_Padded(stock, heads if spec.is_joint else {}), bool(typed), stage / _ONNX)
        if onnx and spec.is_joint:
            _describe_onnx(stage / _ONNX, tokenizer, heads, spec)
        for path in stage.iterdir():  # safetensors writes its files for their owner alone.
            path.chmod(card.stat().st_mode)


@torch.no_grad()
def _stock_model(model: KnowledgeModel) -> PreTrainedModel:
    config = model.transformer.config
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
    config._attn_implementation = "sdpa"
    stock: Any = type(model.transformer)(config)
    if model.spec.is_joint:
        stock.pooler = None
    stock.load_state_dict(weights)
    evaluating: PreTrainedModel = stock.eval()
    return evaluating


@torch.no_grad()
def _fold_head(stock: PreTrainedModel, head: Head) -> None:
    """With the calibration folded in too, the stock model's probabilities are ours."""
    stock.config.id2label = dict(enumerate(head.outputs))
    stock.config.label2id = {name: index for index, name in enumerate(head.outputs)}
    stock.config.problem_type = head.problem_type
    *_, last = (m for m in stock.get_submodule("classifier").modules() if isinstance(m, nn.Linear))
    for parameter in last.parameters():
        parameter.div_(head.temperature)


class _Padded(nn.Module):
    """A stock model's logits or, given a joint model's heads, each one's."""

    def __init__(self, stock: PreTrainedModel, heads: dict[str, Head]) -> None:
        super().__init__()
        self.stock, self.heads, self.modules_of_heads = stock, heads, nn.ModuleDict(heads)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.stock(**dict(zip(_INPUTS, inputs, strict=False)))[0]
        logits = (head.padded_logits(output, inputs[1] > 0) for head in self.heads.values())
        return tuple(logits) or (output,)


def _write_onnx(model: _Padded, has_token_types: bool, path: Path) -> None:
    # With padding in it, or the trace would leave the mask out.
    mask = torch.ones(3, 7, dtype=torch.long).tril(4)
    example = (mask * 5, mask, torch.zeros_like(mask))[: 2 + has_token_types]
    inputs = dict(zip(_INPUTS, example, strict=False))
    outputs = dict(zip(model.heads or ["logits"], model.eval()(*example), strict=True))
    by_token = {0: "batch", 1: "tokens"}
    axes = {name: by_token if part.ndim == 3 else {0: "batch"} for name, part in outputs.items()}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            example,
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dict.fromkeys(inputs, by_token) | axes,
            dynamo=False,
        )


def _describe_onnx(
    path: Path, tokenizer: PreTrainedTokenizerBase, heads: dict[str, Head], spec: ModelSpec
) -> None:
    """Put the tokenizer and the names of the logits into the file, so that it needs no other."""
    import onnx

    own = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    own.no_padding()
    own.no_truncation()
    steps = [normalizers.Replace(Regex(APOSTROPHES.pattern), "'"), own.normalizer]
    own.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    # Byte pairs lose no word to an emoji, and would lose the space before one to this split.
    if spec.annotator.cleans and isinstance(own.model, models.WordPiece):
        apart = pre_tokenizers.Split(Regex(EMOJI_RUN.pattern), "isolated")
        own.pre_tokenizer = pre_tokenizers.Sequence([apart, own.pre_tokenizer])
    graph = onnx.load(path, load_external_data=False)
    properties = {
        "tokenizer": own.to_str(),
        "outputs": json.dumps({task: head.outputs for task, head in heads.items()}),
        "max_length": str(spec.max_length),
    }
    onnx.helper.set_model_props(graph, properties)
    onnx.save(graph, path)
