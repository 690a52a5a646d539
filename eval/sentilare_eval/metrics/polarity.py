"""Scores the two polarity tasks on hard sentences, the None class and SentiHood's measures."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from sentilare.records import Example, Prediction
from sentilare.tasks import NONE_CLASS
from sentilare_eval.metrics.measures import Scores, accuracy, auc, majority_accuracy, mean


class Judged(NamedTuple):
    """One aspect, with what the model said of it."""

    example: Example
    gold: str
    predicted: str
    probabilities: dict[str, float]

    @property
    def polarity(self) -> str:
        """Give the model's answer if it is told that the aspect is present."""
        present = {
            name: probability
            for name, probability in self.probabilities.items()
            if name != NONE_CLASS
        }
        if self.predicted != NONE_CLASS or not present:
            return self.predicted
        return max(present, key=present.__getitem__)


def polarity_scores(examples: Sequence[Example], predictions: Sequence[Prediction]) -> Scores:
    aspects = [
        Judged(example, str(example.label), str(prediction.label), prediction.probabilities)
        for example, prediction in zip(examples, predictions, strict=True)
    ]
    present = [aspect for aspect in aspects if aspect.gold != NONE_CLASS]
    has_none = any(NONE_CLASS in (a.gold, a.predicted, *a.probabilities) for a in aspects)
    scores = _disagreeing(present)
    if has_none:
        scores |= _without_none(present)
    if any(example.target for example in examples):
        scores |= _targeted_sentiment(present)
        if has_none:
            scores |= _targeted_detection(aspects)
    return scores


def _groups(aspects: Iterable[Judged], key: Callable[[Example], Hashable]) -> list[list[Judged]]:
    groups = defaultdict(list)
    for aspect in aspects:
        groups[key(aspect.example)].append(aspect)
    return list(groups.values())


def _disagreeing(present: list[Judged]) -> Scores:
    sentences = _groups(present, lambda example: (example.id, example.text))
    hard = [a for sentence in sentences if len({a.gold for a in sentence}) > 1 for a in sentence]
    return {
        "accuracy_disagreeing": accuracy([a.gold for a in hard], [a.predicted for a in hard]),
        "examples_disagreeing": len(hard),
    }


def _without_none(present: list[Judged]) -> Scores:
    gold = [aspect.gold for aspect in present]
    return {
        "accuracy_without_none": accuracy(gold, [aspect.polarity for aspect in present]),
        "majority_accuracy_without_none": majority_accuracy(gold),
        "examples_without_none": len(present),
    }


def _targeted_sentiment(present: list[Judged]) -> Scores:
    return {
        "sentiment_accuracy": accuracy([a.gold for a in present], [a.polarity for a in present]),
        "sentiment_auc": _category_auc(
            [aspect for aspect in present if aspect.gold in ("positive", "negative")],
            "negative",
            _negative_against_positive,
        ),
    }


def _negative_against_positive(probabilities: dict[str, float]) -> float:
    negative, positive = probabilities["negative"], probabilities.get("positive", 0.0)
    return negative / (negative + positive) if negative + positive else 0.5


def _targeted_detection(aspects: list[Judged]) -> Scores:
    targets = _groups(aspects, lambda example: (example.id, example.text, example.target))
    return {
        "strict_accuracy": mean(all(a.gold == a.predicted for a in target) for target in targets),
        "aspect_strict_accuracy": mean(
            all((a.gold == NONE_CLASS) == (a.predicted == NONE_CLASS) for a in target)
            for target in targets
        ),
        "aspect_macro_f1": _target_f1(targets),
        "aspect_auc": _category_auc(
            aspects, NONE_CLASS, lambda probabilities: probabilities[NONE_CLASS]
        ),
    }


def _target_f1(targets: list[list[Judged]]) -> float | None:
    """Take the F1 of mean precision and mean recall, over the targets that have an aspect."""
    precisions, recalls = [], []
    for target in targets:
        right = {a.example.category for a in target if a.gold != NONE_CLASS}
        given = {a.example.category for a in target if a.predicted != NONE_CLASS}
        if right:
            precisions.append(len(right & given) / max(len(given), 1))
            recalls.append(len(right & given) / len(right))
    precision, recall = mean(precisions), mean(recalls)
    if precision is None or recall is None:
        return None
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def _category_auc(
    aspects: list[Judged], label: str, probability: Callable[[dict[str, float]], float]
) -> float | None:
    """Average over categories the AUC of telling `label` from the rest."""
    if any(label not in aspect.probabilities for aspect in aspects):
        return None
    return mean(
        auc([a.gold == label for a in category], [probability(a.probabilities) for a in category])
        for category in _groups(aspects, lambda example: example.category)
    )
