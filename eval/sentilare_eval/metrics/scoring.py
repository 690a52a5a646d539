"""Computes a task's metrics from its examples and a model's predictions, ready for JSON."""

from collections.abc import Callable, Sequence, Set
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.opinions import NO_TERM, Triplet
from sentilare.records import Example, Prediction
from sentilare.tasks import CATEGORIES, OPINIONS, POLARITY_TASKS, TASKS, TERMS
from sentilare_eval.metrics import measures
from sentilare_eval.metrics.measures import Scores
from sentilare_eval.metrics.polarity import polarity_scores

# SentiLARE's section 4.8: SST-Less has at most this many positive or negative words a sentence.
FEW_POLAR_WORDS = 7

_Scorer = Callable[[list[Any], list[Any]], Scores]
JudgedSpan = tuple[int, int, str]
"""A term's start, end and polarity."""


def score(task: str, examples: Sequence[Example], predictions: Sequence[Prediction]) -> Scores:
    """Score predictions. An undefined metric is None, but the criterion is 0, so runs compare."""
    _require_labels(examples)
    if len(examples) != len(predictions):
        raise ValueError(f"{len(predictions)} predictions for {len(examples)} examples")
    kind = TASKS[task]
    gold: list[Any] = [example.label for example in examples]
    predicted: list[Any] = [prediction.label for prediction in predictions]
    usual: _Scorer = measures.overlap if isinstance(gold[0], frozenset) else _label_scores
    scores = _SCORERS.get(task, usual)(gold, predicted)
    if task in POLARITY_TASKS:
        scores |= polarity_scores(examples, predictions)
    return {"examples": len(examples), **scores, kind.criterion: scores[kind.criterion] or 0.0}


def joint_f1(gold: Sequence[Set[JudgedSpan]], predicted: Sequence[Set[JudgedSpan]]) -> Scores:
    """Score extraction and polarity together, from a set for each sentence. Both must be right."""
    scores = measures.overlap(gold, predicted)
    return {**scores, "f1": scores["f1"] or 0.0}


def by_polar_words(
    examples: Sequence[Example], predictions: Sequence[Prediction], counts: Sequence[int]
) -> Scores:
    """Score SST-Less and SST-More, from each example's count of positive and negative words."""
    right: dict[str, list[bool]] = {"less": [], "more": []}
    for example, prediction, count in zip(examples, predictions, counts, strict=True):
        subset = "less" if count <= FEW_POLAR_WORDS else "more"
        right[subset].append(str(example.label) == str(prediction.label))
    scores: Scores = {}
    for subset, marks in right.items():
        scores |= {f"accuracy_{subset}": measures.mean(marks), f"examples_{subset}": len(marks)}
    return scores


def _require_labels(examples: Sequence[Example]) -> None:
    if not examples:
        raise SentilareError("There are no examples to score. Give a file with labelled examples.")
    for number, example in enumerate(examples, 1):
        if example.label is None:
            raise SentilareError(
                f"Example {number} ({example.text[:40]!r}) has no label, so it cannot be scored. "
                "Label it, or use `sentilare predict`."
            )


def _label_scores(gold: list[Any], predicted: list[Any]) -> Scores:
    gold, predicted = list(map(str, gold)), list(map(str, predicted))
    classes = measures.per_class([{name} for name in gold], [{name} for name in predicted])
    accuracy = measures.accuracy(gold, predicted)
    return {
        "accuracy": accuracy,
        "macro_f1": measures.mean(figures["f1"] for figures in classes.values()),
        # With one label an example, each error is one false alarm and one miss.
        "micro_f1": accuracy,
        "f1": accuracy,
        "majority_accuracy": measures.majority_accuracy(gold),
        "per_class": classes,
        "confusion": measures.confusion(gold, predicted),
    }


def _category_scores(gold: list[Set[str]], predicted: list[Set[str]]) -> Scores:
    classes = measures.per_class(gold, predicted)
    return {
        **measures.overlap(gold, predicted),
        "macro_f1": measures.mean(figures["f1"] for figures in classes.values()),
        "per_class": classes,
    }


def _term_scores(gold: list[Set[Any]], predicted: list[Set[Any]]) -> Scores:
    with_terms = [index for index, spans in enumerate(gold) if spans]
    subset = measures.overlap([gold[i] for i in with_terms], [predicted[i] for i in with_terms])
    return {
        **measures.overlap(gold, predicted),
        "f1_with_terms": subset["f1"],
        "examples_with_terms": len(with_terms),
    }


def _opinion_scores(gold: list[Set[Triplet]], predicted: list[Set[Triplet]]) -> Scores:
    """Score exact triplets. ASTE's own measure knows no opinion without a term."""
    sides = (gold, predicted)
    linked = ([{t for t in found if t.term != NO_TERM} for found in side] for side in sides)
    phrases = ([{t[:2] for t in found} for found in side] for side in sides)
    return {
        **measures.overlap(gold, predicted),
        "triplet_f1": measures.overlap(*linked)["f1"],
        "phrase_f1": measures.overlap(*phrases)["f1"],
    }


# Every other task has one right label an example, or one right set.
_SCORERS: dict[str, _Scorer] = {
    TERMS: _term_scores,
    OPINIONS: _opinion_scores,
    CATEGORIES: _category_scores,
    "pair-regression": measures.regression,
}
