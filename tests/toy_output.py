"""All that a new output needs: words that judge, each with a polarity and the term before it."""

from dataclasses import dataclass, replace

import numpy as np

from sentilare.inference.encoding import overlapping
from sentilare.inference.heads.head import Head
from sentilare.records import Prediction, Span
from sentilare.tasks import TERMS, Task

TASK = Task("f1", joint_head="toy_output:VerdictsHead", joint_weight=5.0, column="verdicts")


@dataclass(frozen=True)
class Verdict:
    start: int
    end: int
    polarity: str
    aspects: tuple[int, ...]


class VerdictsHead(Head):
    by_token = True
    outputs = ("none", "negative", "positive")

    @classmethod
    def read_label(cls, example, items, fields, options):
        found = ((options.read_span(example.text, item), item["polarity"]) for item in items)
        return replace(example, label=frozenset(found))

    def reads(self, window):
        return window.first_tokens[:, None] + np.arange(2)

    def targets(self, example, encoded):
        classes = np.zeros(len(encoded.words), int)
        for span, polarity in example.label:
            classes[slice(*overlapping(encoded.words, span))] = self.outputs.index(polarity)
        return np.eye(3, dtype=np.float32)[classes]

    def answer(self, example, output):
        terms, verdicts = output.answer(TERMS, example).aspects, []
        classes = self.select(example, output).argmax(axis=1)
        for word in np.flatnonzero(classes):
            span = output.encoded.span(word, word + 1)
            before = tuple(index for index, term in enumerate(terms) if term.end <= span.start)
            verdicts.append(Verdict(span.start, span.end, self.outputs[classes[word]], before[-1:]))
        label = frozenset((Span(v.start, v.end), v.polarity) for v in verdicts)
        return Prediction(label=label, found={"verdicts": tuple(verdicts)})

    def in_review(self, item, offset, aspects):
        earlier = sum(aspect.start < offset for aspect in aspects)
        links = tuple(earlier + index for index in item.aspects)
        return replace(super().in_review(item, offset, aspects), aspects=links)
