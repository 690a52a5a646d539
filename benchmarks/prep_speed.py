"""Prep beside the plain method, as whole processes on the same reviews.

    python benchmarks/prep_speed.py REVIEWS.jsonl.gz [--rows 5000]

The plain method needs NLTK's data: see plain_method.py.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal

import nltk
import tyro

import plain_method
import sentilare
from measure import SENTILARE, measure, show
from sentilare.corpus import Corpus
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.words import split_words

PLAIN = (sys.executable, Path(__file__).with_name("plain_method.py"))


Part = Literal["tagging", "plain", "actors"]


def main(
    reviews: Path,
    /,
    rows: int = 5000,
    parts: tuple[Part, ...] = ("tagging", "plain", "actors"),
    glosses: Path | None = None,
) -> None:
    """`glosses` are the plain method's gloss vectors, if an earlier run has saved them."""
    stream = sentilare.read_reviews(reviews)
    texts = list(islice((row.text for row in stream if isinstance(row, sentilare.Review)), rows))
    if "tagging" in parts:
        time_tagging(texts)
    measure([*SENTILARE, "annotate", max(texts, key=len)])  # The encoder's one-time export.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "plain" in parts:
            time_against_plain(texts, folder, glosses or folder / "glosses.npy")
        if "actors" in parts:
            time_actors(texts, folder)


def write_sample(texts: list[str], path: Path) -> Path:
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def time_prep(texts: list[str], out: Path, *flags: object) -> float:
    sample = write_sample(texts, out.with_suffix(".jsonl"))
    seconds = measure([*SENTILARE, "prep", sample, "--out", out, *flags]).seconds
    show(f"prep, {out.name}", seconds, unit="s")
    return seconds


def time_against_plain(texts: list[str], folder: Path, glosses: Path) -> None:
    if not glosses.exists():
        measure([*PLAIN, "glosses", glosses])
    sample = write_sample(texts, folder / "sample.jsonl")
    plain = measure([*PLAIN, "annotate", glosses, sample, folder / "plain.jsonl"]).seconds
    show("plain method", plain, unit="s")
    show("default against plain", plain / time_prep(texts, folder / "default"), 3)
    show("--fast against plain", plain / time_prep(texts, folder / "fast", "--fast"), 5)
    compare(folder / "plain.jsonl", {folder / "default": 99.9, folder / "fast": 98})


def time_actors(texts: list[str], folder: Path) -> None:
    """Start-up is a run on ten reviews. It is the same for any input, however large."""
    whole, working = [], []
    for actors in (1, 2):
        flags = ("--workers", actors)
        start_up = time_prep(
            texts[:10], folder / f"start-up of {actors}", *flags, "--shard-rows", 5
        )
        whole.append(time_prep(texts, folder / f"{actors} actors", *flags))
        working.append(whole[-1] - start_up)
    show("two actors against one, whole process", whole[0] / whole[1], 1.8)
    show("two actors against one, without start-up", working[0] / working[1], 1.8)


def time_tagging(texts: list[str]) -> None:
    """Splitting, tagging and lookup on one core, both from cold word caches."""
    plain, annotator = plain_method.PlainMethod(), Annotator()
    list(plain.look_up(["Loading", "done"]))
    annotator.tag(["Loading done"])

    started = time.perf_counter()
    for text in texts:
        for sentence in nltk.sent_tokenize(text):
            list(plain.look_up(nltk.word_tokenize(sentence, preserve_line=True)))
    middle = time.perf_counter()
    for first in range(0, len(texts), 512):
        annotator.tag(texts[first : first + 512])
    ended = time.perf_counter()
    show("splitting, tagging and lookup, NLTK", middle - started, unit="s")
    show("splitting, tagging and lookup, ours", ended - middle, unit="s")
    show("splitting, tagging and lookup against NLTK", (middle - started) / (ended - middle), 5)


def compare(plain_file: Path, targets: dict[Path, float]) -> None:
    """An open word that we split differently, or tag into another sign, counts as changed."""
    plain = plain_method.PlainMethod()
    theirs = [json.loads(line) for line in plain_file.read_text().splitlines()]
    texts = [
        text for t in Corpus(str(next(iter(targets)))).tables() for text in t["text"].to_pylist()
    ]
    words, tagger = split_words(texts), Annotator().pack.tagger(1)
    tags = tagger.penn_tags(words)

    same_tags, matched = 0, {}
    for row, (first, last) in enumerate(pairwise(words.text_bounds)):
        forms = [words.forms[form] for form in words.form[first:last]]
        for their_index, our_index in _aligned([word for word, *_ in theirs[row]], forms):
            matched[row, their_index] = our_index
            same_tags += theirs[row][their_index][1] == tagger.tags[tags[first + our_index]]
    show("the same words", 100 * len(matched) / sum(map(len, theirs)), 98, "%")
    show("the same Penn tags on those words", 100 * same_tags / len(matched), 99.9, "%")

    open_words = [
        (row, index, sign)
        for row, review in enumerate(theirs)
        for index, (word, tag, sign) in enumerate(review)
        if plain_method.is_open(plain.senses_of(word, tag))
    ]
    for corpus, target in targets.items():
        ours = [
            row for table in Corpus(str(corpus)).tables() for row in table["polarity"].to_pylist()
        ]
        same = sum(
            (r, i) in matched and ours[r][matched[r, i]] == sign for r, i, sign in open_words
        )
        show(
            f"{corpus.name}: of {len(open_words):,} open words, unchanged",
            100 * same / len(open_words),
            target,
            "%",
        )


def _aligned(theirs: list[Any], ours: list[Any]) -> Iterator[tuple[int, int]]:
    for first, second, size in SequenceMatcher(None, theirs, ours, False).get_matching_blocks():
        yield from zip(range(first, first + size), range(second, second + size), strict=True)


if __name__ == "__main__":
    tyro.cli(main)
