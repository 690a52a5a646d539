"""Computes measures of labels, sets and numbers. An undefined measure is None, never NaN."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence, Set
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import mean_squared_error, precision_recall_fscore_support, roc_auc_score

Scores = dict[str, Any]


def defined(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def mean(values: Iterable[float | None]) -> float | None:
    """Average the values that are defined."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def accuracy(gold: Sequence[str], predicted: Sequence[str]) -> float | None:
    return mean(right == given for right, given in zip(gold, predicted, strict=True))


def majority_accuracy(gold: Sequence[str]) -> float | None:
    """Give the accuracy of always answering the commonest label of `gold`."""
    return max(Counter(gold).values()) / len(gold) if gold else None


def overlap(gold: Sequence[Set[Hashable]], predicted: Sequence[Set[Hashable]]) -> Scores:
    """Compute micro precision, recall and F1 from each example's right and predicted sets."""
    marks = [
        (item in right, item in given)
        for right, given in zip(gold, predicted, strict=True)
        for item in right | given
    ]
    if not marks:
        return {"precision": None, "recall": None, "f1": None}
    precision, recall, f1, _ = precision_recall_fscore_support(
        *np.array(marks).T, average="binary", zero_division=np.nan
    )
    return {"precision": defined(precision), "recall": defined(recall), "f1": defined(f1)}


def per_class(gold: Sequence[Set[str]], predicted: Sequence[Set[str]]) -> dict[str, Scores]:
    """Score every class that is either right or predicted somewhere."""
    return {
        name: {
            **overlap([names & {name} for names in gold], [names & {name} for names in predicted]),
            "support": sum(name in names for names in gold),
        }
        for name in sorted({name for names in (*gold, *predicted) for name in names})
    }


def confusion(gold: Sequence[str], predicted: Sequence[str]) -> Scores:
    labels = sorted({*gold, *predicted})
    counts = Counter(zip(gold, predicted, strict=True))
    matrix = [[counts[right, given] for given in labels] for right in labels]
    return {"labels": labels, "matrix": matrix}


def auc(gold: Sequence[bool], probabilities: Sequence[float]) -> float | None:
    if len(set(gold)) < 2 or not np.isfinite(probabilities).all():
        return None
    return float(roc_auc_score(gold, probabilities))


def regression(gold: Sequence[float], predicted: Sequence[float]) -> Scores:
    scores: Scores = {"pearson": None, "spearman": None, "mse": None}
    if not np.isfinite([gold, predicted]).all():
        return scores
    scores["mse"] = defined(mean_squared_error(gold, predicted))
    if len(set(gold)) > 1 and len(set(predicted)) > 1:
        # Centred here, or scipy warns of an untrained model's nearly constant answers.
        centred = [np.asarray(values) - np.mean(values) for values in (gold, predicted)]
        scores["pearson"] = defined(stats.pearsonr(*centred).statistic)
        scores["spearman"] = defined(stats.spearmanr(gold, predicted).statistic)
    return scores
