"""The spans of aspect terms, as a BIO tag for each word."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, Input, overlapping
from sentilare.models.heads.head import Head, Supervision
from sentilare.records import Aspect, Example, Prediction, Span, label_chances

TAGS = ("O", "B", "I")
OUTSIDE, BEGIN, INSIDE = range(len(TAGS))


class TagsHead(Head):
    by_token = True
    joint_weight = 5.0  # Most words are plainly no term, which makes their mean loss small.

    @property
    def outputs(self) -> tuple[str, ...]:
        return TAGS

    def reads(self, one: Input) -> Array:
        return one.focus[:, None] + np.arange(2)

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        return np.concatenate(logits)

    def decode(self, example: Example, encoded: Encoded, logits: Array) -> Prediction:
        """A term is as certain as the least certain of its tags, and ends with its sentence."""
        aspects, tags = [], logits.argmax(axis=1)
        starts = np.concatenate([one.sentence_starts for one in encoded.inputs])
        tags[starts & (tags == INSIDE)] = BEGIN
        if runs := tag_runs(tags.tolist()):
            certainty, words = self.chances(logits).max(axis=1), encoded.words
            for first, last in runs:
                start, end = int(words[first, 0]), int(words[last - 1, 1])
                term, confidence = example.text[start:end], float(certainty[first:last].min())
                aspects.append(Aspect(term=term, start=start, end=end, confidence=confidence))
        spans = frozenset(Span(aspect.start, aspect.end) for aspect in aspects)
        return Prediction(label=spans, aspects=tuple(aspects))

    def targets(self, example: Example, encoded: Encoded) -> Array:
        tags = np.zeros((len(encoded.words), len(TAGS)), np.float32)
        for term, chance in sorted(label_chances(example).items()):
            first, last = overlapping(encoded.words, term)
            tags[first:last] = 0, 0, chance
            tags[first : min(first + 1, last)] = 0, chance, 0
        tags[:, OUTSIDE] = 1 - tags.sum(axis=1)
        return tags

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        ends = np.cumsum([len(one.focus) for one in encoded.inputs])
        targets = np.split(self.targets(examples[0], encoded), ends[:-1])
        return list(map(Supervision, map(self.reads, encoded.inputs), targets))

    def fields(self, example: Example, answer: Prediction) -> dict[str, Any]:
        return {"aspects": [asdict(aspect) for aspect in answer.aspects]}


def tag_runs(tags: Sequence[int]) -> list[tuple[int, int]]:
    """The half-open runs of a BIO sequence. A stray I opens one, and every B does."""
    runs: list[tuple[int, int]] = []
    for index, tag in enumerate(tags):
        if tag == INSIDE and runs and runs[-1][1] == index:
            runs[-1] = (runs[-1][0], index + 1)
        elif tag != OUTSIDE:
            runs.append((index, index + 1))
    return runs


HEAD = TagsHead
