"""Settles the sign of each open word, which depends on the sentence around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sentilare.arrays import Array, group_of
from sentilare.cache import Entry
from sentilare.devices import use_gpu
from sentilare.files import json_digest
from sentilare.knowledge.attention import attention_weights, sum_by_word
from sentilare.knowledge.encoder import SentenceEncoder, check_probe
from sentilare.knowledge.gloss_index import GlossIndex, gpu_is_quicker
from sentilare.knowledge.identity import Attention
from sentilare.knowledge.onnx_encoder import (
    GRAPH,
    OnnxEncoder,
    export_encoder,
    export_rough,
    exported_embeddings,
)
from sentilare.knowledge.pack import GLOSS_INDEX, Pack
from sentilare.knowledge.screen import INT8_MARGIN, MARGIN, Screen, widening

_WORDS_A_STEP = 1024
# About 30,000 reviews. A shorter run could never win back the seconds that FAISS takes to start.
_WORDS_BEFORE_GPU_INDEX = 100_000


@dataclass(frozen=True, kw_only=True)
class OpenWords:
    """Words whose sign depends on their sentence, together with those sentences."""

    sentences: Sequence[str]
    """The distinct sentences that hold an open word."""
    sentence: Array
    """Per open word, its index in `sentences`."""
    entry: Array

    def select(self, indices: Array) -> "OpenWords":
        kept, sentence = np.unique(self.sentence[indices], return_inverse=True)
        sentences = [self.sentences[index] for index in kept]
        return OpenWords(sentences=sentences, sentence=sentence, entry=self.entry[indices])


class _Stage(NamedTuple):
    encode: Callable[[Sequence[str]], Array]
    margin: Array
    """Per entry, how far from zero a score must be for its sign to be accepted."""


class ContextScorer:
    """Scores open words by comparing their sentence's vector with those of their glosses."""

    def __init__(
        self,
        pack: Pack,
        attention: Attention,
        encoder: Path | None = None,
        screen: Screen | None = None,
    ) -> None:
        """Open the gloss index. `encoder` is a local copy to use in place of the hub's."""
        self._pack, self._attention, self._screen = pack, attention, screen
        self._source = str(encoder or pack.encoder_source)
        self._index = GlossIndex(pack.folder / GLOSS_INDEX)
        self._words_scored = 0

    def signs(self, words: OpenWords) -> Array:
        """Return each word's sign. A sentence goes on to a costlier stage only while unsure."""
        scores, todo = np.zeros(len(words.entry)), np.arange(len(words.entry))
        for encode, margin in self._stages:
            pending = words.select(todo)
            scores[todo] = self.scores(pending, encode(pending.sentences))
            needed = margin[pending.entry] * widening(pending.sentences)[pending.sentence]
            unsure = np.abs(scores[todo]) < needed
            todo = todo[np.isin(pending.sentence, pending.sentence[unsure])]
            if not len(todo):
                break
        self._consider_gpu_index(len(words.entry))
        signs: Array = np.sign(scores)
        return signs

    def scores(self, words: OpenWords, contexts: Array) -> Array:
        """Return each word's score, given a vector for each sentence."""
        scores = []
        for first in range(0, len(words.entry), _WORDS_A_STEP):
            part = slice(first, first + _WORDS_A_STEP)
            senses, counts = self._pack.lexicon.senses_of(words.entry[part])
            weights = self.weights(words.entry[part], contexts[words.sentence[part]])
            scores.append(sum_by_word(weights * self._pack.lexicon.difference[senses], counts))
        return np.concatenate(scores)

    def weights(self, entries: Array, contexts: Array) -> Array:
        """Return the attention on all the senses of `entries`, given a context vector for each."""
        lexicon = self._pack.lexicon
        senses, counts = lexicon.senses_of(entries)
        glosses = self._index.vectors(lexicon.synset[senses])
        cosine = np.einsum("sd,sd->s", glosses, contexts[group_of(counts)])
        return attention_weights(self._attention, cosine, lexicon.rank[senses], counts)

    @cached_property
    def encoder(self) -> SentenceEncoder | OnnxEncoder:
        return load_encoder(self._pack, self._source)

    @cached_property
    def _stages(self) -> list[_Stage]:
        exact, screen = self.encoder, self._screen
        last = _Stage(exact.encode, np.zeros(len(self._pack.lexicon.entries)))
        if not screen:
            return [last]
        rough = []
        if isinstance(exact, OnnxEncoder):
            name = f"{exact.folder.name}-int8"
            folder = Entry("encoders", name, partial(export_rough, exact)).keep()
            embeddings = exported_embeddings(folder)
            if (folder / GRAPH).exists():
                rough.append(_Stage(OnnxEncoder(folder).encode, INT8_MARGIN * screen.deviation))
        else:
            embeddings = exact.input_embeddings()
        estimate = partial(screen.estimate, embeddings)
        return [_Stage(estimate, MARGIN * screen.deviation), *rough, last]

    def _consider_gpu_index(self, words: int) -> None:
        """Move the gloss index to the GPU once a run has proved long, if it is faster there."""
        before, self._words_scored = self._words_scored, self._words_scored + words
        is_due = before < _WORDS_BEFORE_GPU_INDEX <= self._words_scored
        if is_due and use_gpu() and gpu_is_quicker(self._pack.folder / GLOSS_INDEX):
            self._index.move_to_gpu()


def load_encoder(pack: Pack, source: str) -> SentenceEncoder | OnnxEncoder:
    """Load the pack's encoder from `source`, in the form that is fastest on this machine."""
    encoder = SentenceEncoder(source) if use_gpu() else _cpu_encoder(pack, source)
    check_probe(encoder, pack.probe, source)
    return encoder


def _cpu_encoder(pack: Pack, source: str) -> SentenceEncoder | OnnxEncoder:
    key = json_digest(pack.encoder_name, pack.probe)
    folder = Entry("encoders", key, partial(_export, pack, source)).keep()
    if (folder / GRAPH).exists():
        return OnnxEncoder(folder)
    return SentenceEncoder(source, device="cpu")


def _export(pack: Pack, source: str, folder: Path) -> None:
    encoder = SentenceEncoder(source, device="cpu")
    check_probe(encoder, pack.probe, source)
    folder.mkdir()
    if not export_encoder(encoder, folder):
        (folder / GRAPH).unlink(missing_ok=True)
