"""Stock transformers encoders, and the few facts in which their families differ."""

from typing import Any

from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from sentilare.errors import SentilareError
from sentilare.hub import quiet_loading
from sentilare.models.packing import ATTENTION, Batch
from sentilare.models.subwords import Subwords

# For each family, the modules that take a final state to the logits of the masked word.
WORD_HEADS = {
    "bert": ("cls",),
    "roberta": ("lm_head",),
    "xlm-roberta": ("lm_head",),
    "albert": ("predictions",),
    "modernbert": ("head", "decoder"),
}


def load_config(source: str) -> PreTrainedConfig:
    with quiet_loading(source, "model"):
        config: PreTrainedConfig = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if config.model_type not in WORD_HEADS:
        raise SentilareError(
            f"{source} is a {config.model_type} model. The backbones that work are: "
            f"{', '.join(WORD_HEADS)}."
        )
    return config


def load_tokenizer(source: str) -> PreTrainedTokenizerBase:
    with quiet_loading(source, "tokenizer of"):
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            source, trust_remote_code=False
        )
    return tokenizer


def subwords_of(tokenizer: PreTrainedTokenizerBase, spaced_words: bool) -> Subwords:
    return Subwords(tokenizer.backend_tokenizer.to_str(), spaced_words)


def load_transformer(
    auto_class: Any, source: str, **settings: Any
) -> tuple[PreTrainedModel, set[str]]:
    """Also names the weights that `source` lacks, which start at random.

    `settings` replace those of the config.
    """
    with quiet_loading(source, "model"):
        transformer, report = auto_class.from_pretrained(
            source,
            attn_implementation=ATTENTION,
            dtype="float32",
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,  # Or, on CUDA, every train() and eval() fetches code from the hub.
            **settings,
        )
    return transformer, set(report["missing_keys"])


def first_position(config: PreTrainedConfig) -> int:
    """RoBERTa counts positions from just after its padding id."""
    return int(config.pad_token_id) + 1 if "roberta" in config.model_type else 0


def longest_sequence(config: PreTrainedConfig) -> int:
    return int(config.max_position_embeddings) - first_position(config)


def has_segments(config: PreTrainedConfig) -> bool:
    return getattr(config, "type_vocab_size", 0) > 1


def encoder_layers(transformer: PreTrainedModel) -> list[nn.Module]:
    """ALBERT has one, which it runs again and again."""
    base: Any = transformer.base_model
    if transformer.config.model_type == "albert":
        return list(base.encoder.albert_layer_groups)
    return list(
        base.layers if transformer.config.model_type == "modernbert" else base.encoder.layer
    )


def encoder_inputs(
    transformer: PreTrainedModel, embeddings: Tensor, batch: Batch
) -> dict[str, Any]:
    config = transformer.config
    inputs = {
        "inputs_embeds": embeddings[None],
        "position_ids": batch["position"][None] + first_position(config),
        "attention_mask": batch["mask"],
        "packed": batch,
    }
    return {**inputs, "token_type_ids": batch["segment"][None]} if has_segments(config) else inputs
