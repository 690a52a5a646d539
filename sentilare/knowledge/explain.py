"""Explains each word's polarity by its senses and the attention on them."""

from dataclasses import dataclass

import numpy as np

from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.bounds import OPEN
from sentilare.knowledge.lexicon import NO_ENTRY
from sentilare.records import Word


@dataclass(frozen=True, kw_only=True)
class Sense:
    rank: int
    positive: float
    negative: float
    weight: float | None
    """Its attention weight. None where the word's sign is fixed."""
    gloss: str | None
    """None where the pack has no gloss text."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    word: Word
    lemma: str | None
    fixed: bool
    """Whether the sign is known without the sentence."""
    senses: tuple[Sense, ...]


def explain_words(annotator: Annotator, text: str) -> list[Explanation]:
    tagged = annotator.tag([text])
    waiting = np.flatnonzero(tagged.polarity == OPEN)
    weights: dict[int, list[float]] = {}
    if len(waiting):
        words = annotator.open_words(tagged, waiting)
        contexts = annotator.scorer.encoder.encode(words.sentences)[words.sentence]
        for index, entry, context in zip(waiting.tolist(), words.entry, contexts, strict=True):
            weights[index] = annotator.scorer.weights(np.array([entry]), context[None]).tolist()
    annotation = next(annotator.resolve(tagged).annotations())
    return [
        _explain(annotator, word, entry, weights.get(index))
        for index, (word, entry) in enumerate(zip(annotation.words, tagged.entry, strict=True))
    ]


def _explain(
    annotator: Annotator, word: Word, entry: int, weights: list[float] | None
) -> Explanation:
    if entry == NO_ENTRY:
        return Explanation(word=word, lemma=None, fixed=True, senses=())
    lexicon, glosses = annotator.pack.lexicon, annotator.pack.gloss_text
    listed = lexicon.senses(entry)
    senses = tuple(
        Sense(
            rank=int(rank),
            positive=int(lexicon.positive[synset]) / 1000,
            negative=int(lexicon.negative[synset]) / 1000,
            weight=weights[index] if weights else None,
            gloss=glosses[synset] if glosses else None,
        )
        for index, (rank, synset) in enumerate(
            zip(lexicon.rank[listed], lexicon.synset[listed], strict=True)
        )
    )
    return Explanation(
        word=word, lemma=lexicon.entries[entry][1:], fixed=not weights, senses=senses
    )
