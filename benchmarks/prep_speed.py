"""Prep beside the plain method, as whole processes on the same reviews.

    python benchmarks/prep_speed.py REVIEWS.jsonl.gz [--other OTHER.jsonl.gz ...] [--rows 5000]

The plain method needs NLTK's data: see plain_method.py.
"""

import gc
import json
import sys
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal

import nltk
import numpy as np
import tyro

import plain_method
import sentilare
from measure import SENTILARE, measure, show
from sentilare.batching import chunks
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.bounds import OPEN
from sentilare.text.cleaning import Cleaned

PLAIN = (sys.executable, Path(__file__).with_name("plain_method.py"))


Part = Literal["tagging", "plain", "signs", "actors"]
PENN_BY_POS = ("VB", "JJ", "RB", "NN", "other")


def main(
    reviews: Path,
    /,
    other: tuple[Path, ...] = (),
    rows: int = 5000,
    parts: tuple[Part, ...] = ("tagging", "plain", "signs", "actors"),
    glosses: Path | None = None,
) -> None:
    """Compare prep's speed and signs with the plain method's.

    `other` are reviews of further domains, on which only signs are compared. `glosses` are the
    plain method's gloss vectors, if an earlier run has saved them.
    """
    texts = first_texts(reviews, rows)
    if "tagging" in parts:
        time_tagging(texts)
    measure([*SENTILARE, "annotate", max(texts, key=len), "--fast"])  # The one-time exports.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        glosses = glosses or folder / "glosses.npy"
        if {"plain", "signs"} & set(parts) and not glosses.exists():
            measure([*PLAIN, "glosses", glosses])
        if "plain" in parts:
            time_against_plain(texts, folder, glosses)
        if "signs" in parts:
            for path in (reviews, *other):
                compare_signs(first_texts(path, rows), path.name, glosses)
        if "actors" in parts:
            time_actors(texts, folder)


def first_texts(reviews: Path, rows: int) -> list[str]:
    stream = sentilare.read_reviews(reviews)
    return list(islice((row.text for row in stream if isinstance(row, sentilare.Review)), rows))


def write_sample(texts: list[str], path: Path) -> Path:
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def time_prep(texts: list[str], out: Path, *flags: object) -> float:
    sample = write_sample(texts, out.with_suffix(".jsonl"))
    seconds = measure([*SENTILARE, "prep", sample, "--out", out, *flags]).seconds
    show(f"prep, {out.name}", seconds, unit="s")
    return seconds


def time_against_plain(texts: list[str], folder: Path, glosses: Path) -> None:
    sample = write_sample(texts, folder / "sample.jsonl")
    plain = measure([*PLAIN, "annotate", glosses, sample, folder / "plain.jsonl"]).seconds
    show("plain method", plain, unit="s")
    show("default against plain", plain / time_prep(texts, folder / "default"), 3)
    show("--fast against plain", plain / time_prep(texts, folder / "fast", "--fast"), 10)


def time_actors(texts: list[str], folder: Path) -> None:
    """Time prep on Ray, with and without its start-up.

    Start-up is a run on ten reviews. It is the same for any input, however large.
    """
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
    """Time splitting, tagging and lookup on one core, ours and NLTK's, from cold word caches."""
    plain, annotator = plain_method.PlainMethod(), Annotator()
    list(plain.look_up(["Loading", "done"]))
    annotator.tag(["Loading done"])
    gc.freeze()  # Or a collection in our arm would walk all of NLTK's WordNet.

    theirs = ours = 0.0
    for chunk in chunks(texts, 512):  # In turns, so that both meet the machine's slow spells.
        started = time.perf_counter()
        for sentence in (part for text in chunk for part in nltk.sent_tokenize(text)):
            list(plain.look_up(nltk.word_tokenize(sentence, preserve_line=True)))
        middle = time.perf_counter()
        annotator.tag(chunk)
        theirs, ours = theirs + middle - started, ours + time.perf_counter() - middle
    gc.unfreeze()
    show("splitting, tagging and lookup, NLTK", theirs, unit="s")
    show("splitting, tagging and lookup, ours", ours, unit="s")
    show("splitting, tagging and lookup against NLTK", theirs / ours, 20)


def compare_signs(texts: list[str], name: str, glosses: Path) -> None:
    """Compare our signs with the plain method's, on our own sentences, words and tags.

    Open words are counted twice: by the simple bound, and by our proof, which leaves fewer.
    """
    from sentence_transformers import SentenceTransformer

    plain, tagged = plain_method.PlainMethod(), Annotator().tag(texts)
    forms, table = tagged.words.forms, np.load(glosses)
    keys = list(zip(tagged.words.form.tolist(), tagged.pos.tolist(), strict=True))
    senses = {key: plain.senses_of(forms[key[0]], PENN_BY_POS[key[1]]) for key in set(keys)}
    is_open = {key: plain_method.is_open(listed) for key, listed in senses.items()}
    bounds = pairwise(tagged.words.sentence_bounds.tolist())
    sentences = [
        (sentence, indices)
        for sentence, span in zip(Cleaned(tagged.by_sentence().texts).texts, bounds, strict=True)
        if (indices := [index for index in range(*span) if is_open[keys[index]]])
    ]
    model = SentenceTransformer(plain_method.ENCODER)
    contexts = plain_method.encode([sentence for sentence, _ in sentences], model)
    right = {
        index: plain_method.polarity(senses[keys[index]], context, table)
        for (_, indices), context in zip(sentences, contexts, strict=True)
        for index in indices
    }
    unproven = tagged.polarity[list(right)] == OPEN
    for mode, target in (("default", 99.9), ("--fast", 99.6)):
        signs = Annotator(fast=mode == "--fast").annotate(texts).polarity
        same = signs[list(right)] == list(right.values())
        for kind, agreed in (("open", same), ("unproven", same[unproven])):
            show(
                f"{name}, {mode}: of {len(agreed):,} {kind} words", 100 * agreed.mean(), target, "%"
            )


if __name__ == "__main__":
    tyro.cli(main)
