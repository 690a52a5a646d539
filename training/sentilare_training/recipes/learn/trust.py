"""Measures what a new model gets right on the user's own reviews and labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sentilare.ratings import Scale
from sentilare.readers.labelled import read_labelled
from sentilare.readers.options import LabelOptions
from sentilare.records import Analysis
from sentilare.stored.header import read_header
from sentilare.tasks import TASKS
from sentilare_eval.evaluation import evaluate
from sentilare_eval.gold import by_task
from sentilare_eval.report.shares import Share
from sentilare_eval.report.text import printable

_TERMS_SHOWN = 15


def star_agreement(held_out: Sequence[Analysis], scale: Scale) -> dict[str, Any] | None:
    """Measure agreement with low and high ratings apart, or always "positive" would look good."""
    below, above = scale.outer_thirds
    low = [review for review in held_out if review.rating is not None and review.rating < below]
    high = [review for review in held_out if review.rating is not None and review.rating > above]
    if not (low or high):
        return None
    outcomes = {
        "low_rated_called_negative": [review.sentiment == "negative" for review in low],
        "high_rated_called_positive": [review.sentiment == "positive" for review in high],
    }
    return {
        name: {
            "reviews": len(right),
            "share": sum(right) / len(right),
            "interval": [round(end, 2) for end in Share(sum(right), len(right)).interval],
        }
        for name, right in outcomes.items()
        if right
    }


def label_scores(model: Path, held_out: Path) -> dict[str, Any]:
    """Score a model on held-out labels. As in training, a row may lack a task or a polarity."""
    rows = read_labelled(str(held_out), LabelOptions(), quiet=True)
    heads = read_header(model)[0].heads
    gold = {task: examples for task, examples in by_task(rows).items() if task in heads}
    scores = evaluate(model, str(held_out), LabelOptions(), gold=gold)
    return {name: scores[name] for name in ("examples", "joint_f1") if name in scores} | {
        f"{task} {TASKS[task].criterion}": figures[TASKS[task].criterion]
        for task, figures in scores["tasks"].items()
    }


def commonest_terms(analyses: Sequence[Analysis]) -> dict[str, dict[str, int]]:
    """Count the reviews that name, criticise and praise each of the commonest terms."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for analysis in analyses:
        named = {(printable(a.term).casefold(), a.polarity) for a in analysis.aspects}
        for term in {term for term, _ in named}:
            counts[term]["reviews"] += 1
        for term, polarity in named:
            counts[term][str(polarity)] += 1
    commonest = sorted(counts, key=lambda term: (-counts[term]["reviews"], term))[:_TERMS_SHOWN]
    shown = ("reviews", "negative", "positive")
    return {term: {name: counts[term][name] for name in shown} for term in commonest}
