"""`analyze` with a joint model, beside a chain of single-task models on the same backbone.

    python benchmarks/analyze_speed.py REVIEWS JOINT CHAIN... [--rows 1000]

Both sides are warm, and must answer the same tasks.
"""

import statistics
import sys
import time
from itertools import islice
from pathlib import Path

import tyro

import sentilare
from measure import show


def main(reviews: str, joint: Path, chain: tuple[Path, ...], /, rows: int = 1000) -> None:
    read = (row for row in sentilare.read_reviews(reviews) if isinstance(row, sentilare.Review))
    texts = [review.text for review in islice(read, rows)]
    arms = {
        "chain": sentilare.Analyzer(chain),
        "joint": sentilare.Analyzer(joint),
        "joint, int8": sentilare.Analyzer(joint, int8=True),
    }
    if arms["chain"].models.keys() != arms["joint"].models.keys():
        sys.exit("The chain and the joint model answer different tasks.")

    seconds, found = {}, {}
    for name, analyzer in arms.items():
        seconds[name], found[name] = _timed(analyzer, texts)
        show(f"{name}, {len(_terms(found[name])):,} terms", seconds[name], unit="s")
    show("joint against the chain", seconds["chain"] / seconds["joint"], 4)
    show("joint in int8 against the chain", seconds["chain"] / seconds["joint, int8"], 7)
    exact, small = _terms(found["joint"]), _terms(found["joint, int8"])
    show("terms and polarities that int8 keeps", 100 * len(exact & small) / len(exact), unit="%")

    sentences = [a.text[s.start : s.end] for a in found["joint"] for s in a.sentences][:300]
    times = [1000 * _timed(arms["joint"], [sentence], warm=True)[0] for sentence in sentences]
    show("one sentence a call, median (target under 30)", statistics.median(times), unit="ms")
    show("one sentence a call, 95th percentile", statistics.quantiles(times, n=20)[-1], unit="ms")
    whole = " ".join(texts[:160])
    short, long = (
        _timed(arms["joint"], [text], True)[0] for text in (whole[: len(whole) // 8], whole)
    )
    show("the time for one review, when it is eight times as long", long / short)


def _timed(
    analyzer: sentilare.Analyzer, texts: list[str], warm: bool = False
) -> tuple[float, list[sentilare.Analysis]]:
    if not warm:
        list(analyzer.analyze(texts[:20]))
    started = time.perf_counter()
    analyses = list(analyzer.analyze(texts))
    return time.perf_counter() - started, analyses


def _terms(analyses: list[sentilare.Analysis]) -> set[tuple[int, int, int, str | None]]:
    return {
        (n, a.start, a.end, a.polarity) for n, found in enumerate(analyses) for a in found.aspects
    }


if __name__ == "__main__":
    tyro.cli(main)
