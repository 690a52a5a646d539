"""A term's polarity from its own tokens, so that one pass serves all of a sentence's terms."""

from collections.abc import Sequence

import numpy as np

from sentilare.arrays import Array
from sentilare.inference.encoding import Encoded, Input, checked_span, overlapping
from sentilare.models.heads.head import Supervision
from sentilare.models.heads.label import LabelHead
from sentilare.records import Example


class SpanLabelHead(LabelHead):
    by_token = True

    def reads(self, one: Input) -> Array:
        """Each token alone, since the terms are not known before the pass."""
        return one.first_piece + np.arange(len(one.pieces))[:, None] + np.arange(2)

    def merge(self, encoded: Encoded, logits: Sequence[Array]) -> Array:
        return np.concatenate(logits)

    def select(self, example: Example, encoded: Encoded, merged: Array) -> Array:
        first, last = overlapping(encoded.pieces, checked_span(example))
        # A tokenizer can drop every character of a term. All polarities are then alike.
        logits: Array = merged[first:last].sum(axis=0, keepdims=True) / max(1, last - first)
        return logits

    def supervise(self, examples: Sequence[Example], encoded: Encoded) -> list[Supervision]:
        targets = np.concatenate([self.targets(example, encoded) for example in examples])
        supervision = []
        for one in encoded.inputs:
            reads = np.array([overlapping(one.pieces, checked_span(e)) for e in examples])
            inside = reads[:, 0] < reads[:, 1]
            supervision.append(Supervision(one.first_piece + reads[inside], targets[inside]))
        return supervision


HEAD = SpanLabelHead
