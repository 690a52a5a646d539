"""Sentence vectors from a sentence-transformers model, on a GPU when there is one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from sentilare.arrays import Array
from sentilare.batching import batches_by_length
from sentilare.errors import SentilareError
from sentilare.hub import quiet_loading, quiet_transformers
from sentilare.knowledge.gloss_index import unit

# A pack stores this sentence's vector, which tells its encoder from any other of the same name.
PROBE = "The soup was cold, but the waiter could not have been kinder."

# A CPU is fastest while a batch stays in its cache, and a GPU once it is full.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 512, 32_768


class Encoder(Protocol):
    def encode(self, sentences: Sequence[str]) -> Array:
        """Unit vectors, in the order of `sentences`."""


class SentenceEncoder:
    def __init__(self, source: str, *, half: bool = True, device: str | None = None) -> None:
        """`half` applies on a GPU only."""
        from sentence_transformers import SentenceTransformer

        with quiet_loading(source, "sentence encoder"):
            self.model: SentenceTransformer = SentenceTransformer(source, device=device)
        on_gpu = self.model.device.type == "cuda"
        self._batch_tokens = GPU_BATCH_TOKENS if on_gpu else CPU_BATCH_TOKENS
        if on_gpu and half:
            self.model.half()

    def encode(self, sentences: Sequence[str]) -> Array:
        batches = list(batches_by_length(self._token_counts(sentences), self._batch_tokens))
        parts = [
            self.model.encode(
                [sentences[i] for i in batch], batch_size=len(batch), show_progress_bar=False
            )
            for batch in batches
        ]
        return unit(np.concatenate(parts)[np.argsort(np.concatenate(batches))])

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save(str(folder), create_model_card=False)

    def _token_counts(self, sentences: Sequence[str]) -> list[int]:
        if not callable(self.model.tokenizer):  # Word-vector models, which pad nothing.
            return [1] * len(sentences)
        tokens = self.model.tokenizer(list(sentences), truncation=True)
        return [len(ids) for ids in tokens["input_ids"]]


def check_probe(encoder: Encoder, expected: Sequence[float], name: str) -> None:
    vector = encoder.encode([PROBE])[0]
    if len(vector) != len(expected) or vector @ np.array(expected) < 0.9995:
        raise SentilareError(
            f"The encoder {name} is not the one that made the knowledge pack's gloss vectors. "
            "Restore it, or make a new pack with `sentilare knowledge build`."
        )
