"""Prep at the paper's size and at a tenth of it: time, peak memory, and the unchanged rerun.

    python benchmarks/prep_scale.py REVIEWS.jsonl.gz SCRATCH [--rows 6685900]

The reviews are distinct recombinations of real sentences. SCRATCH needs about 11 GB.
"""

import json
import random
from collections import defaultdict
from pathlib import Path

import tyro

import sentilare
from measure import SENTILARE, Measured, measure, show
from sentilare.knowledge.words import sentence_spans, split_words


def main(reviews: Path, scratch: Path, /, rows: int = 6_685_900) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    runs: dict[int, Measured] = {}
    for size in (rows // 10, rows):
        source = scratch / f"reviews-{size}.jsonl"
        write_reviews(reviews, source, size)
        command = [*SENTILARE, "prep", source, "--out", scratch / f"corpus-{size}"]
        command += ["--attention", "prior", "--json"]
        runs[size] = measure(command)
        report(f"{size:,} reviews", runs[size])
    report("the unchanged rerun", measure(command))
    small, large = runs.values()
    show("time, against a tenth of the size", large.seconds / small.seconds)
    show("peak memory, against a tenth of the size", large.peak_bytes / small.peak_bytes)


def report(name: str, run: Measured) -> None:
    print(name, run.stdout.strip())
    show("  time", run.seconds, unit="s")
    show("  peak memory of the largest process", run.peak_bytes / 1e6, unit="MB")


def write_reviews(source: Path, path: Path, size: int) -> None:
    """Each has the rating and sentence count of a real review, and sentences of that rating."""
    real = [row for row in sentilare.read_reviews(source) if isinstance(row, sentilare.Review)]
    by_rating, counts = defaultdict(list), [0] * len(real)
    for row, start, end in sentence_spans(split_words([one.text for one in real])).tolist():
        by_rating[real[row].rating].append(json.dumps(real[row].text[start:end])[1:-1])
        counts[row] += 1
    draw, seen = random.Random(0), set[int]()
    with path.open("w") as file:
        while len(seen) < size:
            row = draw.randrange(len(real))
            rating = real[row].rating
            text = " ".join(draw.choices(by_rating[rating], k=counts[row]))
            if hash(text) not in seen:
                seen.add(hash(text))
                file.write(f'{{"review_id":"{len(seen)}","stars":{rating},"text":"{text}"}}\n')


if __name__ == "__main__":
    tyro.cli(main)
