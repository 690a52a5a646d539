"""The heads that find aspect terms, and that judge all of a sentence's terms in one pass."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, Input, checked_span, overlapping
from sentilare.inference.heads.head import Head, ModelOutput, Supervision
from sentilare.inference.heads.whole_input import LabelHead
from sentilare.records import Aspect, Example, Prediction, Span, label_probabilities
from sentilare.tasks import TERM_POLARITY

TAGS = ("O", "B", "I")
OUTSIDE, BEGIN, INSIDE = range(len(TAGS))


class TagsHead(Head):
    """Finds the spans of terms, as a BIO tag for each word."""

    by_token = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return TAGS

    def reads(self, window: Input) -> Array:
        return window.first_tokens[:, None] + np.arange(2)

    def spans(self, output: ModelOutput) -> dict[Span, float]:
        """Decode the spans. Each ends with its sentence, and is as sure as its least sure tag."""
        logits, encoded = output.logits[self.task], output.encoded
        tags = logits.argmax(axis=1)
        starts = np.concatenate([window.sentence_starts for window in encoded.inputs])
        tags[starts & (tags == INSIDE)] = BEGIN
        if not (runs := tag_runs(tags.tolist())):
            return {}
        certainty = self.probabilities(logits).max(axis=1)
        return {encoded.span(*run): float(certainty[slice(*run)].min()) for run in runs}

    def answer(self, example: Example, output: ModelOutput) -> Prediction:
        """Give the terms, with their polarities if the model has a head for those."""
        aspects, text, spans = [], example.text, self.spans(output)
        for span, confidence in spans.items():
            start, end = span.start, span.end
            aspect = Aspect(term=text[start:end], start=start, end=end, confidence=confidence)
            if TERM_POLARITY in output.heads:
                verdict = output.answer(TERM_POLARITY, Example(text=text, span=span))
                confidence *= verdict.probabilities[str(verdict.label)]
                aspect = replace(aspect, polarity=str(verdict.label), confidence=confidence)
            aspects.append(aspect)
        return Prediction(label=frozenset(spans), aspects=tuple(aspects))

    def targets(self, example: Example, encoded: Encoded) -> Array:
        tags = np.zeros((len(encoded.words), len(TAGS)), np.float32)
        for term, probability in sorted(label_probabilities(example).items()):
            first, last = overlapping(encoded.words, term)
            tags[first:last] = 0, 0, probability
            tags[first : min(first + 1, last)] = 0, probability, 0
        tags[:, OUTSIDE] = 1 - tags.sum(axis=1)
        return tags

    def fields(self, example: Example, answer: Prediction) -> dict[str, Any]:
        return {"aspects": list(map(asdict, answer.aspects))}


class TermPolarityHead(LabelHead):
    """Judges a term by the mean of its own tokens' logits."""

    by_token = True

    def reads(self, window: Input) -> Array:
        """Read each token alone, since the terms are not known before the pass."""
        return window.first_piece + np.arange(len(window.pieces))[:, None] + np.arange(2)

    def select(self, example: Example, output: ModelOutput) -> Array:
        first, last = overlapping(output.encoded.pieces, checked_span(example))
        # A tokenizer can drop every character of a term. All polarities are then alike.
        total: Array = output.logits[self.task][first:last].sum(axis=0, keepdims=True)
        return total / max(1, last - first)

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        targets = np.concatenate([self.targets(example, encoded) for example in examples])
        supervision = []
        for window in encoded.inputs:
            reads = np.array([overlapping(window.pieces, checked_span(e)) for e in examples])
            inside = reads[:, 0] < reads[:, 1]
            supervision.append(Supervision(window.first_piece + reads[inside], targets[inside]))
        return supervision


def tag_runs(tags: Sequence[int]) -> list[tuple[int, int]]:
    """Find the half-open runs of a BIO sequence. A stray I opens one, and every B does."""
    runs: list[tuple[int, int]] = []
    for index, tag in enumerate(tags):
        if tag == INSIDE and runs and runs[-1][1] == index:
            runs[-1] = (runs[-1][0], index + 1)
        elif tag != OUTSIDE:
            runs.append((index, index + 1))
    return runs
