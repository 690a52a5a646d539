"""The report's two thresholds, and how good its themes are.

    python benchmarks/report_quality.py themes TRAIN.xml TEST.xml.gold     # SemEval 2016
    python benchmarks/report_quality.py confidence MODEL DEV.jsonl...

Each threshold is chosen on the training or dev file. The test file is scored once, at that value.
"""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import tyro
from defusedxml import ElementTree

import sentilare
from sentilare_eval.report.grouping import TERM_COSINE, Grouping
from sentilare_eval.report.text import spelling
from sentilare_eval.report.themes import term_key
from sentilare_eval.report.vectors import Vectors

PRECISION_TO_SPARE = 0.05
"""Categories are far coarser than themes, so F1 would favour putting all food in one theme. The
threshold is instead the lowest that gives up no more than this of the lemmas' precision."""
Gold = list[tuple[str, str]]


def themes(train: Path, test: Path, /) -> None:
    """Group the gold terms into themes, and score those against the gold categories by B-cubed."""
    with tempfile.TemporaryDirectory() as scratch:
        vectors = Vectors(Path(scratch, "vectors"))
        gold = _opinions(train)
        floor = _score("train, lemmas", gold, term_key) - PRECISION_TO_SPARE
        chosen = 1.0
        for cosine in (n / 100 for n in range(90, 35, -5)):
            if _score(f"train, cosine {cosine:.2f}", gold, _fit(gold, vectors, cosine)) >= floor:
                chosen = cosine
        print(f"chosen: {chosen:.2f}; in use: {TERM_COSINE:.2f}")
        gold = _opinions(test)
        _score("test, lemmas", gold, term_key)
        _score(f"test, cosine {chosen:.2f}", gold, _fit(gold, vectors, chosen))


def _opinions(path: Path) -> Gold:
    found = (element.attrib for element in ElementTree.parse(path).iter("Opinion"))
    return [(spelling(o["target"]), o["category"]) for o in found if o["target"] != "NULL"]


def _fit(gold: Gold, vectors: Vectors, cosine: float) -> Callable[[str], str]:
    spelled: dict[str, str] = {}
    for term, _ in Counter(term for term, _ in gold).most_common():
        spelled.setdefault(term_key(term), term)
    grouping = Grouping(vectors, term_cosine=cosine)
    grouping.themes.clear()  # Every gold term is scored, so none is set aside.
    grouping.fit_terms(
        [spelled[key] for key, _ in Counter(term_key(t) for t, _ in gold).most_common()]
    )
    names = {term_key(term): theme.name for theme in grouping.themes for term in theme.terms}
    return lambda term: names[term_key(term)]


def _score(name: str, gold: Gold, theme_of: Callable[[str], str]) -> float:
    pairs = [(theme_of(term), category) for term, category in gold]
    both, sizes, categories = Counter(pairs), *map(Counter, zip(*pairs, strict=True))
    precision = fmean(both[pair] / sizes[pair[0]] for pair in pairs)
    recall = fmean(both[pair] / categories[pair[1]] for pair in pairs)
    top = sum(size for _, size in sizes.most_common(20)) / len(pairs)
    print(
        f"{name:<22}{len(sizes):>5} groups of {len(pairs):,}  precision {precision:.3f}  "
        f"recall {recall:.3f}  F1 {2 / (1 / precision + 1 / recall):.3f}  in the top 20 {top:.0%}"
    )
    return precision


def confidence(model: Path, dev: Sequence[Path], /, int8: bool = False) -> None:
    """Measure how much praise and blame has the right span and polarity, at each confidence.

    The default is near the best of both F1 and F0.5.
    F0.5 weighs precision above recall, since a reader sees the wrong quotes and not the missed.
    """
    rows = [json.loads(line) for path in dev for line in path.read_text("utf-8").splitlines()]
    sides = ("negative", "positive")
    gold = {
        (n, aspect["start"], aspect["end"], aspect["polarity"])
        for n, row in enumerate(rows)
        for aspect in row["aspects"]
        if aspect["polarity"] in sides
    }
    found = [
        (aspect.confidence, (n, aspect.start, aspect.end, aspect.polarity) in gold)
        for n, analysis in enumerate(sentilare.analyze(rows, model, int8=int8))
        for aspect in analysis.aspects
        if aspect.polarity in sides
    ]
    print(f"{len(rows):,} sentences, {len(gold):,} gold opinions")
    for least in (n / 10 for n in range(10)):
        kept = [is_right for confidence, is_right in found if confidence >= least]
        print(
            f"{least:.1f}  precision {sum(kept) / max(len(kept), 1):.3f}  "
            f"recall {sum(kept) / len(gold):.3f}  "
            f"F1 {2 * sum(kept) / (len(gold) + len(kept)):.3f}  "
            f"F0.5 {1.25 * sum(kept) / (0.25 * len(gold) + len(kept)):.3f}"
        )


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"themes": themes, "confidence": confidence})
