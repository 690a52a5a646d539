"""The signs of open words, from their sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from sentilare.arrays import Array, group_of
from sentilare.devices import use_gpu
from sentilare.files import cache_folder, json_digest, made_once
from sentilare.knowledge.attention import attention_weights, sum_by_word
from sentilare.knowledge.encoder import Encoder, SentenceEncoder, check_probe
from sentilare.knowledge.gloss_index import GlossIndex, gpu_is_quicker
from sentilare.knowledge.identity import Attention
from sentilare.knowledge.onnx_encoder import GRAPH, OnnxEncoder, export_encoder
from sentilare.knowledge.pack import GLOSS_INDEX, Pack

_WORDS_A_STEP = 1024
# About 30,000 reviews. A shorter run could never win back the seconds that FAISS takes to start.
_WORDS_BEFORE_GPU_INDEX = 100_000


@dataclass(frozen=True, kw_only=True)
class OpenWords:
    sentences: Sequence[str]
    """The distinct sentences that hold an open word."""
    sentence: Array
    """Per open word, its index in `sentences`."""
    entry: Array


class ContextScorer:
    def __init__(self, pack: Pack, attention: Attention, encoder: Path | None = None) -> None:
        """`encoder` is a local copy of the pack's encoder, to use in place of the hub's."""
        self._pack, self._attention = pack, attention
        self._source = str(encoder or pack.encoder_source)
        self._index = GlossIndex(pack.folder / GLOSS_INDEX)
        self._words_scored = 0

    def signs(self, words: OpenWords) -> Array:
        contexts = self.encoder.encode(words.sentences)
        self._consider_gpu_index(len(words.entry))
        signs = []
        for first in range(0, len(words.entry), _WORDS_A_STEP):
            part = slice(first, first + _WORDS_A_STEP)
            senses, counts = self._pack.lexicon.senses_of(words.entry[part])
            weights = self.weights(words.entry[part], contexts[words.sentence[part]])
            signs.append(
                np.sign(sum_by_word(weights * self._pack.lexicon.difference[senses], counts))
            )
        return np.concatenate(signs)

    def weights(self, entries: Array, contexts: Array) -> Array:
        """The attention on every sense of `entries`, joined, given a context vector for each."""
        lexicon = self._pack.lexicon
        senses, counts = lexicon.senses_of(entries)
        glosses = self._index.vectors(lexicon.synset[senses])
        cosine = np.einsum("sd,sd->s", glosses, contexts[group_of(counts)])
        return attention_weights(self._attention, cosine, lexicon.rank[senses], counts)

    @cached_property
    def encoder(self) -> Encoder:
        encoder = SentenceEncoder(self._source) if use_gpu() else self._cpu_encoder()
        check_probe(encoder, self._pack.probe, self._source)
        return encoder

    def _consider_gpu_index(self, words: int) -> None:
        """Once in a long run, and only after the encoder has shown that the GPU works."""
        before, self._words_scored = self._words_scored, self._words_scored + words
        is_due = before < _WORDS_BEFORE_GPU_INDEX <= self._words_scored
        if is_due and use_gpu() and gpu_is_quicker(self._pack.folder / GLOSS_INDEX):
            self._index.move_to_gpu()

    def _cpu_encoder(self) -> Encoder:
        key = json_digest(self._pack.encoder_name, self._pack.probe)
        folder = made_once(cache_folder("encoders") / key, self._export)
        if (folder / GRAPH).exists():
            return OnnxEncoder(folder)
        return SentenceEncoder(self._source, device="cpu")

    def _export(self, folder: Path) -> None:
        encoder = SentenceEncoder(self._source, device="cpu")
        check_probe(encoder, self._pack.probe, self._source)
        folder.mkdir()
        if not export_encoder(encoder, folder):
            (folder / GRAPH).unlink(missing_ok=True)
