"""Makes real architectures with random weights, and a tokenizer for them, with no download."""

import json
import re
import string
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers

from sentilare.files import folder_digests, write_json
from sentilare.hub import quiet_transformers
from sentilare.knowledge import pack
from sentilare.knowledge.encoder import PROBE, SentenceEncoder
from sentilare_training.recipes.demo import REVIEWS


def sample_texts() -> list[str]:
    return [json.loads(line)["text"] for line in REVIEWS.read_bytes().splitlines()]


def word_pieces(words: int = 700) -> transformers.BertTokenizer:
    """List a vocabulary in which the sample's commonest words are whole, and others spelled out."""
    counts = Counter(re.findall(r"[a-z]+", " ".join(sample_texts()).lower()))
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    pieces += [f"##{letter}" for letter in letters] + [w for w, _ in counts.most_common(words)]
    return transformers.BertTokenizer(vocab={p: n for n, p in enumerate(dict.fromkeys(pieces))})


def save_bert(folder: Path, dropout: float = 0.0, **sizes: Any) -> Path:
    """Save a random BERT, by default without dropout, whose masks differ by device and rank."""
    tokenizer = word_pieces(2000)
    sizes.setdefault("vocab_size", len(tokenizer))
    config = transformers.BertConfig(
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        initializer_range=0.05,  # At the usual 0.02, a fault in attention would hardly show.
        **sizes,
    )
    torch.manual_seed(0)
    with quiet_transformers():
        transformers.BertForMaskedLM(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def save_pack(folder: Path, layers: int = 6) -> pack.Pack:
    """Save the built-in pack with a random encoder of MiniLM's shape: as slow, but wrong."""
    backbone = save_bert(
        folder / "backbone",
        hidden_size=384,
        num_attention_heads=12,
        intermediate_size=1536,
        num_hidden_layers=layers,
    )
    encoder, out = SentenceEncoder(str(backbone), device="cpu"), folder / "pack"
    pack.Pack().copy_to(out)
    encoder.save(out / pack.ENCODER)
    header = json.loads((out / pack.HEADER).read_bytes())
    (out / pack.HEADER).unlink()
    probe = encoder.encode([PROBE])[0].tolist()
    changed = {"encoder": "random", "files": folder_digests(out), "probe": probe}
    write_json(out / pack.HEADER, header | changed)
    return pack.Pack(out)
