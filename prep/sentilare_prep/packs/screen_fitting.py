"""Fits a pack's screen to sample reviews, for `sentilare knowledge build --reviews`."""

from collections.abc import Sequence

import numpy as np

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.attention import logit_terms
from sentilare.knowledge.bounds import OPEN
from sentilare.knowledge.context import ContextScorer
from sentilare.knowledge.encoder import SentenceEncoder
from sentilare.knowledge.gloss_index import GlossIndex
from sentilare.knowledge.identity import CONTEXTUAL, Attention
from sentilare.knowledge.pack import GLOSS_INDEX, Pack

_RIDGE = 1e-3
# With fewer, the regression fits its own sample too well, and its error there means nothing.
_SENTENCES_A_DIMENSION = 10
# An entry seen seldom is taken to err this much more than sentences at large would suggest,
# with the weight of so many sightings.
_RARE_FACTOR, _RARE_WEIGHT = 1.6, 10


def fit_screen(pack: Pack, encoder: SentenceEncoder, reviews: Sequence[str]) -> dict[str, Array]:
    """Fit the screen's regression, and measure its errors under each attention."""
    annotator = Annotator(pack, version=2)
    tagged = annotator.tag(reviews)
    is_open = np.any([pack.signs(attention) == OPEN for attention in CONTEXTUAL], axis=0)
    words = annotator.open_words(tagged, np.flatnonzero(is_open[tagged.entry]))
    means = encoder.input_embeddings().means(words.sentences).astype(np.float64)
    if len(means) < (needed := _SENTENCES_A_DIMENSION * means.shape[1]):
        raise SentilareError(
            f"--reviews has {len(means):,} distinct sentences with an open word, and the screen "
            f"needs {needed:,}. Give it more reviews."
        )
    vectors = encoder.encode(words.sentences)
    gram = means.T @ means
    gram += _RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    regression = np.linalg.solve(gram, means.T @ vectors).astype(np.float16)
    estimates = (means @ regression).astype(np.float32)
    errors = vectors - estimates
    covariance = errors.T @ errors / len(errors)

    fields, index = {"regression": regression}, GlossIndex(pack.folder / GLOSS_INDEX)
    seen = np.bincount(words.entry, minlength=len(is_open))
    for attention in CONTEXTUAL:
        scorer = ContextScorer(pack, attention)
        missed = scorer.scores(words, vectors) - scorer.scores(words, estimates)
        squares = np.bincount(words.entry, missed**2, len(is_open))
        for entry in np.flatnonzero(is_open).tolist():
            gradient = _gradient(pack, index, attention, entry)
            squares[entry] += _RARE_WEIGHT * _RARE_FACTOR**2 * (gradient @ covariance @ gradient)
        fields[attention] = np.sqrt(squares / (seen + _RARE_WEIGHT)).astype(np.float32)
    return fields


def _gradient(pack: Pack, index: GlossIndex, attention: Attention, entry: int) -> Array:
    """Return the gradient of an entry's score with respect to its context, at a context of zero."""
    lexicon, senses = pack.lexicon, pack.lexicon.senses(entry)
    slope, offset = logit_terms(attention, lexicon.rank[senses])
    weights, difference = np.exp(offset) / np.exp(offset).sum(), lexicon.difference[senses]
    pulls = weights * slope * (difference - weights @ difference)
    gradient: Array = pulls @ index.vectors(lexicon.synset[senses])
    return gradient
