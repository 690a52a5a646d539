"""Labels to training targets, and logits back to predictions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from sentilare.arrays import Array
from sentilare.models.encoding import Encoded
from sentilare.models.spec import ModelSpec
from sentilare.records import Aspect, Example, Prediction, Span
from sentilare.tasks import TAGS, TASKS, OutputKind

OUTSIDE, BEGIN, INSIDE = range(len(TAGS))


def output_kind(spec: ModelSpec) -> OutputKind:
    assert spec.task
    return TASKS[spec.task].output


def output_size(spec: ModelSpec) -> int:
    return {"tags": len(TAGS), "number": 1, "choice": 1}.get(output_kind(spec), len(spec.labels))


def targets(spec: ModelSpec, example: Example, encoded: Encoded) -> Array:
    """One row for each row of `merged_logits`."""
    kind, label = output_kind(spec), example.label
    if isinstance(label, frozenset):
        if kind == "tags":
            return _tags(_unit_spans(encoded), [span for span in label if isinstance(span, Span)])
        return np.array([[name in label for name in spec.labels]], np.float32)
    if kind == "label":
        return np.array([spec.labels.index(str(label))])
    return np.array([label], np.float32 if kind == "number" else np.int64)


def merged_logits(spec: ModelSpec, encoded: Encoded, logits: Sequence[Array]) -> Array:
    """Join the logits of an example's inputs: a row for each tag, or else a single row."""
    kind = output_kind(spec)
    rows: Array = np.concatenate(logits).astype(np.float64)
    if kind == "tags":
        return rows
    if kind == "choice":
        return rows.T
    if kind == "labels":  # A category is present if any window speaks of it.
        return np.asarray(rows.max(axis=0, keepdims=True))
    lengths = [len(one.codes) for one in encoded.inputs]
    return np.average(rows, axis=0, weights=lengths, keepdims=True)


def decode(spec: ModelSpec, text: str, encoded: Encoded, logits: Array) -> Prediction:
    """`logits` are merged."""
    kind, scaled = output_kind(spec), logits / spec.temperature
    if kind == "number":
        return Prediction(label=float(logits[0, 0]))
    if kind == "tags":
        return _terms(text, _unit_spans(encoded), scaled)
    if kind == "labels":
        chances = dict(zip(spec.labels, expit(scaled[0]).tolist(), strict=True))
        present = frozenset(name for name, chance in chances.items() if chance > 0.5)
        return Prediction(label=present, probabilities=chances)
    probabilities, best = softmax(scaled[0]).tolist(), int(scaled[0].argmax())
    names = spec.labels if kind == "label" else [str(i) for i in range(len(probabilities))]
    return Prediction(
        label=names[best] if kind == "label" else best,
        confidence=probabilities[best],
        probabilities=dict(zip(names, probabilities, strict=True)),
    )


def tag_runs(tags: Sequence[int]) -> list[tuple[int, int]]:
    """The half-open runs of a BIO sequence. A stray I opens one, and every B does."""
    runs: list[tuple[int, int]] = []
    for index, tag in enumerate(tags):
        if tag == INSIDE and runs and runs[-1][1] == index:
            runs[-1] = (runs[-1][0], index + 1)
        elif tag != OUTSIDE:
            runs.append((index, index + 1))
    return runs


def _unit_spans(encoded: Encoded) -> Array:
    return np.concatenate([one.spans for one in encoded.inputs if one.spans is not None])


def _tags(units: Array, terms: list[Span]) -> Array:
    tags = np.full(len(units), OUTSIDE)
    for term in sorted(terms):
        covered = np.flatnonzero((units[:, 1] > term.start) & (units[:, 0] < term.end))
        tags[covered] = INSIDE
        tags[covered[:1]] = BEGIN
    return tags


def _terms(text: str, units: Array, logits: Array) -> Prediction:
    """A term is as certain as the least certain of its tags."""
    certainty = softmax(logits, axis=1).max(axis=1) if len(logits) else logits
    aspects = []
    for first, last in tag_runs(logits.argmax(axis=1).tolist()):
        start, end = int(units[first, 0]), int(units[last - 1, 1])
        confidence = float(certainty[first:last].min())
        aspects.append(Aspect(term=text[start:end], start=start, end=end, confidence=confidence))
    spans = frozenset(Span(aspect.start, aspect.end) for aspect in aspects)
    return Prediction(label=spans, aspects=tuple(aspects))
