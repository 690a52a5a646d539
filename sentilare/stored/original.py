"""Converts the checkpoint that SentiLARE's authors released, for `sentilare import-original`."""

import json
import pickle
from pathlib import Path

import torch
from torch import Tensor
from transformers import RobertaConfig, RobertaForMaskedLM, RobertaTokenizer

from sentilare.errors import SentilareError
from sentilare.hub import quiet_loading
from sentilare.inference.spec import ModelSpec
from sentilare.knowledge.annotator import Annotator
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.stored.output import new_folder
from sentilare.stored.writer import ModelWriter

_FILES = ("pytorch_model.bin", "config.json", "vocab.json", "merges.txt")
# Our name, then theirs for the table and the head. Their "polarity" is our rating.
_NAMES = {
    "pos": ("pos_tag_embeddings", "pos_head"),
    "polarity": ("senti_embeddings", "senti_head"),
    "rating": ("polarity_embeddings", "pola_head"),
}
# Their rows are negative, positive, neutral.
_POLARITY_ROWS = [0, 2, 1]
_ARCHITECTURE = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "hidden_act"),
    *("intermediate_size", "max_position_embeddings", "type_vocab_size", "layer_norm_eps"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "initializer_range"),
)


def import_original(folder: Path, out: Path) -> None:
    """Write the authors' pretrained checkpoint as a model folder, to use as a `--base`."""
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise SentilareError(
            f"{folder} is not the released checkpoint: it lacks {', '.join(missing)}."
        )
    with new_folder(out) as stage:
        theirs = _read_weights(folder / "pytorch_model.bin")
        _require_pretrained(theirs, folder)
        with quiet_loading(str(folder), "released checkpoint"):
            written = json.loads((folder / "config.json").read_bytes())
            config = RobertaConfig(
                **{name: written[name] for name in _ARCHITECTURE if name in written}
            )
            tokenizer = RobertaTokenizer.from_pretrained(folder)
        annotator = Annotator(attention="released", version=1)
        spec = ModelSpec(
            annotator=annotator.identity,
            variant="full",
            pos=True,
            polarity=True,
            ratings=(1.0, 2.0, 3.0, 4.0, 5.0),
            spaced_words=True,
        )
        model = LabelAwareMLM(RobertaForMaskedLM(config), spec, _NAMES)
        weights = {
            name: _their_value(name, parameter, theirs, folder)
            for name, parameter in model.named_parameters()
        }
        ModelWriter(stage, tokenizer, annotator).write(model, weights)


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        weights: dict[str, Tensor] = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise SentilareError(
            f"{path} is damaged, or holds more than weights. Download it again."
        ) from error
    return weights


def _require_pretrained(theirs: dict[str, Tensor], folder: Path) -> None:
    """Refuse a fine-tuned checkpoint, which has a task's head in place of the other four."""
    parts = {key.partition(".")[0] for key in theirs}
    if "roberta" in parts and "lm_head" not in parts:
        raise SentilareError(
            f"{folder} has no masked-LM head, so it looks fine-tuned. Only the pretrained "
            "checkpoint imports: import that, and give the result to `sentilare finetune --base`."
        )


def _their_value(name: str, ours: Tensor, theirs: dict[str, Tensor], folder: Path) -> Tensor:
    kind, _, rest = name.partition(".")
    table, _, part = rest.partition(".")
    if kind == "tables":
        key = f"roberta.embeddings.{_NAMES[table][0]}.weight"
    elif kind == "heads":
        key = f"{_NAMES[table][1]}.{part.removeprefix('decoder.')}"
    else:
        key = rest
    if key not in theirs or theirs[key].shape != ours.shape:
        raise SentilareError(
            f"{folder} is not the released SentiLARE checkpoint: "
            f"it has no {key} of shape {tuple(ours.shape)}."
        )
    by_polarity = name in ("tables.polarity.weight", "heads.polarity.decoder.bias")
    return (theirs[key][_POLARITY_ROWS] if by_polarity else theirs[key]).float().clone()
