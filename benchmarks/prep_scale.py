"""Prep at the paper's size and at a tenth of it: time, peak memory, and rebuilds.

    python benchmarks/prep_scale.py REVIEWS.jsonl.gz SCRATCH [--rows 6685900]

The reviews are distinct recombinations of real sentences. SCRATCH needs about 14 GB.
"""

import json
import random
import shutil
from collections import defaultdict
from pathlib import Path

import tyro

import sentilare
from measure import SENTILARE, Measured, measure, show
from sentilare.text.words import sentence_spans, split_words


def main(reviews: Path, scratch: Path, /, rows: int = 6_685_900) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    runs: dict[int, Measured] = {}
    for size in (rows // 10, rows):
        source, more = scratch / f"reviews-{size}.jsonl", scratch / "more.jsonl"
        write_reviews(reviews, {source: size, more: size // 100})
        runs[size] = prep(f"{size:,} reviews", source, fresh=True)
    small, large = runs.values()
    show("time, against a tenth of the size", large.seconds / small.seconds)
    show("peak memory, against a tenth of the size", large.peak_bytes / small.peak_bytes)
    rebuilds(source, more)
    small_source = scratch / f"reviews-{rows // 10}.jsonl"
    measure(["gzip", "--fast", "--force", small_source])
    compressed = small_source.with_suffix(".jsonl.gz")
    prep("a tenth, compressed", compressed)
    compare(prep("the same, unchanged", compressed), measure(["sha256sum", compressed]).seconds + 3)


def rebuilds(source: Path, more: Path) -> None:
    """Time prep on inputs that have changed a little.

    Each may take as long as sha256sum, 3 seconds, and twice a build of only its new rows.
    """
    hashing = min(measure(["sha256sum", source]).seconds for _ in range(2))
    show("sha256sum of the input", hashing, unit="s")
    compare(prep("unchanged", source), hashing + 3)

    alone = prep("1% more, by itself", more, fresh=True)
    with source.open("ab") as file, more.open("rb") as new:
        shutil.copyfileobj(new, file)
    compare(prep("1% appended", source), hashing + 3 + 2 * alone.seconds)

    edited = source.with_suffix(".edited")
    with source.open("rb") as old, edited.open("wb") as file:
        middle = source.stat().st_size // 2
        while old.tell() < middle:
            file.writelines(old.readlines(min(1 << 20, middle)))
        more.write_bytes(old.readline().replace(b'"text":"', b'"text":"No. '))
        file.write(more.read_bytes())  # Every later byte moves.
        shutil.copyfileobj(old, file)
    edited.replace(source)
    alone = prep("one row, by itself", more, fresh=True)
    compare(prep("one row edited", source), hashing + 3 + 2 * alone.seconds)


def prep(name: str, source: Path, *, fresh: bool = False) -> Measured:
    out = source.with_name(source.name.partition(".")[0])
    if fresh:
        shutil.rmtree(out, ignore_errors=True)
    run = measure([*SENTILARE, "prep", source, "--out", out, "--attention", "prior", "--json"])
    print(name, run.stdout.strip())
    show("  time", run.seconds, unit="s")
    show("  peak memory of the largest process", run.peak_bytes / 1e6, unit="MB")
    return run


def compare(run: Measured, allowed: float) -> None:
    show(f"  the {allowed:.1f} s allowed, against that time", allowed / run.seconds, 1)


def write_reviews(source: Path, sizes: dict[Path, int]) -> None:
    """Write reviews, each with a real one's rating and length, from sentences of that rating."""
    real = [row for row in sentilare.read_reviews(source) if isinstance(row, sentilare.Review)]
    by_rating, counts = defaultdict(list), [0] * len(real)
    for row, start, end in sentence_spans(split_words([row.text for row in real])).tolist():
        by_rating[real[row].rating].append(json.dumps(real[row].text[start:end])[1:-1])
        counts[row] += 1
    draw, seen = random.Random(0), set[int]()
    for path, size in sizes.items():
        total = len(seen) + size
        with path.open("w") as file:
            while len(seen) < total:
                row = draw.randrange(len(real))
                rating = real[row].rating
                text = " ".join(draw.choices(by_rating[rating], k=counts[row]))
                if hash(text) not in seen:
                    seen.add(hash(text))
                    file.write(f'{{"review_id":"{len(seen)}","stars":{rating},"text":"{text}"}}\n')


if __name__ == "__main__":
    tyro.cli(main)
