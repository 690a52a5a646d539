"""What a new model gets right on the user's own reviews and labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sentilare.ratings import Scale
from sentilare.readers.joint import read_labelled
from sentilare.readers.options import LabelOptions
from sentilare.records import Analysis
from sentilare.stored.header import read_header
from sentilare.tasks import TASKS
from sentilare_eval.evaluation import evaluate
from sentilare_eval.gold import Gold
from sentilare_eval.report.shares import Share
from sentilare_eval.report.text import printable

_TERMS_SHOWN = 15


def star_agreement(held_out: Sequence[Analysis], scale: Scale) -> dict[str, Any]:
    """Each side on its own, or a model that called every review positive would look good."""
    below, above = scale.outer_thirds
    low = [one for one in held_out if one.rating is not None and one.rating < below]
    high = [one for one in held_out if one.rating is not None and one.rating > above]
    outcomes = {
        "low_rated_called_negative": [one.sentiment == "negative" for one in low],
        "high_rated_called_positive": [one.sentiment == "positive" for one in high],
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
    """Read as training reads them, so a row may lack some of the tasks, and a term its polarity."""
    gold: Gold = defaultdict(list)
    for sentence in read_labelled(str(held_out), LabelOptions(), quiet=True):
        for task, examples in sentence.tasks.items():
            gold[task] += examples
    heads = read_header(model)[0].heads
    gold = {task: some for task, some in gold.items() if some and task in heads}
    scores = evaluate(model, str(held_out), LabelOptions(), gold=gold)
    return {name: scores[name] for name in ("examples", "joint_f1") if name in scores} | {
        f"{task} {TASKS[task].criterion}": some[TASKS[task].criterion]
        for task, some in scores["tasks"].items()
    }


def commonest_terms(analyses: Sequence[Analysis]) -> dict[str, dict[str, int]]:
    """In how many reviews each is named, criticised and praised."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for analysis in analyses:
        named = {(printable(one.term).casefold(), one.polarity) for one in analysis.aspects}
        for term in {term for term, _ in named}:
            counts[term]["reviews"] += 1
        for term, polarity in named:
            counts[term][str(polarity)] += 1
    commonest = sorted(counts, key=lambda term: (-counts[term]["reviews"], term))[:_TERMS_SHOWN]
    shown = ("reviews", "negative", "positive")
    return {term: {name: counts[term][name] for name in shown} for term in commonest}
