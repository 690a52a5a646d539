"""Real architectures and real tokenizers, small enough to train in a second."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from sentilare_training.doctor.random_models import word_pieces
from support import sample_texts

FAMILIES = ("bert", "roberta", "albert", "modernbert")


def byte_pairs(folder):
    trained = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator(sample_texts(), 900, show_progress=False, special_tokens=specials)
    trained.save_model(str(folder))
    return transformers.RobertaTokenizer.from_pretrained(folder)


def save_backbone(folder, family, dropout, layers):
    tokenizer = word_pieces() if family in ("bert", "albert") else byte_pairs(folder)
    dropouts = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    particular = {
        "bert": dropouts,
        "roberta": {**dropouts, "type_vocab_size": 1},
        "albert": {**dropouts, "embedding_size": 16, "classifier_dropout_prob": dropout},
        "modernbert": {"local_attention": 8, "classifier_pooling": "mean"}
        | {"cls_token_id": 0, "bos_token_id": 0, "sep_token_id": 2, "eos_token_id": 2},
    }[family]
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=4,
        intermediate_size=48,
        max_position_embeddings=130,
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.1,
        **particular,
    )
    torch.manual_seed(0)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
