"""`sentilare export`: a stock transformers model with a model card, and ONNX on request."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from sentilare.errors import SentilareError
from sentilare.hub import quiet_transformers
from sentilare.inference.heads.head import Head
from sentilare.inference.spec import ModelSpec
from sentilare.inference.stock_inputs import ROWS_A_SEGMENT, input_names, knowledge_row
from sentilare.models import backbone
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.models.onnx_export import export_onnx
from sentilare.models.task_model import JointModel, TaskModel
from sentilare.records import POS_NAMES
from sentilare.stored.card import model_card
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_pretraining_model, load_task_model
from sentilare.stored.output import new_folder
from sentilare.text.cleaning import APOSTROPHES, EMOJI_RUN


def export_model(folder: Path, out: Path, *, onnx: bool = False) -> None:
    """Write a model for use without sentilare, into a new folder."""
    source = ModelSource.open(folder)
    spec = source.spec
    if spec.bert_il:
        raise SentilareError(f"{folder} is a BERT-IL model, whose head transformers does not have.")
    with new_folder(out) as stage, quiet_transformers():
        model = (
            load_task_model(source, spec, trained=True)
            if spec.heads
            else load_pretraining_model(source, spec, set())
        )
        heads = model.tasks if isinstance(model, TaskModel) else {}
        stock, tokenizer = _stock_model(model), backbone.load_tokenizer(source.name)
        graph = stage / "model.onnx"
        if isinstance(model, JointModel):
            save_file(model.heads.state_dict(prefix="heads."), stage / "heads.safetensors")
            if onnx:
                _write_onnx(stock, model, graph)
                _describe_onnx(graph, tokenizer, heads, spec)
        else:
            for head in heads.values():
                _fold_head(stock, head)
            if onnx:
                _write_onnx(stock, model, graph)
        stock.save_pretrained(stage)
        tokenizer.save_pretrained(stage)
        card = stage / "README.md"
        card.write_text(model_card(spec, stock, heads), encoding="utf-8")
        for path in stage.iterdir():  # safetensors writes its files for their owner alone.
            path.chmod(card.stat().st_mode)


@torch.no_grad()
def _stock_model(model: KnowledgeModel) -> PreTrainedModel:
    """Copy a model's transformer, with its knowledge folded into the token types."""
    config = model.transformer.config
    weights = model.transformer.state_dict()
    if model.tables:
        names = [name for name in weights if name.endswith("token_type_embeddings.weight")]
        if not names:
            raise SentilareError(
                f"A {config.model_type} model has no token types to fold its knowledge into. "
                "Use it through `sentilare.load`."
            )
        weights[names[0]] = _folded_table(model, weights[names[0]])
        config.type_vocab_size = len(weights[names[0]])
    config._attn_implementation = "sdpa"
    stock: Any = type(model.transformer)(config)
    if getattr(model.transformer, "pooler", True) is None:
        stock.pooler = None
    stock.load_state_dict(weights)
    evaluating: PreTrainedModel = stock.eval()
    return evaluating


def _folded_table(model: KnowledgeModel, segments: Tensor) -> Tensor:
    """Add the knowledge tables to each segment's row, exactly as the encoder adds embeddings."""
    pos, polarity = (grid.ravel() for grid in np.mgrid[: len(POS_NAMES), -1:2])
    inputs = {"pos": pos, "polarity": polarity + 1, "rating": [len(model.spec.ratings)]}
    knowledge = torch.zeros(ROWS_A_SEGMENT, model.width)
    for name, table in model.tables.items():
        knowledge[knowledge_row(pos, polarity)] += table(torch.as_tensor(inputs[name]))
    return (segments[:, None] + knowledge).flatten(0, 1)


@torch.no_grad()
def _fold_head(stock: PreTrainedModel, head: Head) -> None:
    """Name the classifier's logits and fold its temperature in, so its probabilities are ours."""
    stock.config.id2label = dict(enumerate(head.outputs))
    stock.config.label2id = {name: index for index, name in enumerate(head.outputs)}
    stock.config.problem_type = head.problem_type
    *_, last = (m for m in stock.get_submodule("classifier").modules() if isinstance(m, nn.Linear))
    for parameter in last.parameters():
        parameter.div_(head.temperature)


def _write_onnx(stock: PreTrainedModel, model: KnowledgeModel, path: Path) -> None:
    """Export the stock model's logits or, on top of a bare encoder, each head's."""

    def forward(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        output = stock(**inputs)[0]
        if not isinstance(model, JointModel):
            return {"logits": output}
        mask = inputs["attention_mask"] > 0
        return {task: _head_logits(model, head, output, mask) for task, head in model.tasks.items()}

    # With padding in it, or the trace would leave the mask out.
    mask = torch.ones(3, 7, dtype=torch.long).tril(4)
    names = input_names(model.spec, stock.config.to_dict())
    sample = dict(zip(names, (mask * 5, mask, torch.zeros_like(mask)), strict=False))
    export_onnx(nn.ModuleList([stock, model]), forward, sample, path, ("batch", "tokens"))


def _head_logits(model: JointModel, head: Head, states: Tensor, mask: Tensor) -> Tensor:
    """Compute calibrated logits from a padded batch, for each text or for each token."""
    temperatures = torch.tensor(head.temperatures)
    if not head.by_token:
        return model.classify(head.task, states, mask) / temperatures
    tokens = states.flatten(0, 1)[:, None]
    logits = model.classify(head.task, tokens, torch.ones_like(tokens[..., 0])) / temperatures
    return logits.view(states.shape[0], states.shape[1], len(head.outputs))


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
