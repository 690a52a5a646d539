"""Verifies a corpus and describes it, for `sentilare inspect`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from sentilare.errors import SentilareError
from sentilare.knowledge.identity import Identity
from sentilare.knowledge.tables import flat, list_lengths
from sentilare.records import POLARITY_NAMES, POS_NAMES, Result
from sentilare.stored.corpus import Corpus, parse_shard, text_hashes

_PERCENTILES = {"min": 0, "p25": 25, "median": 50, "p75": 75, "p95": 95, "max": 100}


@dataclass(frozen=True, kw_only=True)
class Inspection(Result):
    annotator: Identity
    shards: int
    rows: int
    repeats: int
    """Rows whose text stands in an earlier row too."""
    rejected: int
    rejected_by_cause: dict[str, int]
    words: int
    ratings: dict[str, int]
    length: dict[str, int]
    """Percentiles of the words in a row."""
    pos: dict[str, int]
    polarity: dict[str, int]


def inspect_corpus(location: str) -> Inspection:
    corpus = Corpus(location)
    ratings: Counter[float | None] = Counter()
    pos, polarity = np.zeros(len(POS_NAMES), np.int64), np.zeros(len(POLARITY_NAMES), np.int64)
    shard_lengths, hashes, faults = [], [], []
    for shard in tqdm(corpus.shards, "Verifying", unit=" shards", disable=None, leave=False):
        try:
            table = parse_shard(corpus.shard_bytes(shard))
        except SentilareError as fault:
            faults.append(fault)
            continue
        ratings.update(table["rating"].to_pylist())
        shard_lengths.append(list_lengths(table, "pos").copy())
        hashes.append(text_hashes(table["text"].to_pylist()))
        pos += np.bincount(flat(table, "pos"), minlength=len(pos))
        polarity += np.bincount(flat(table, "polarity") + 1, minlength=len(polarity))
    if faults:
        raise SentilareError(f"{len(faults)} of {len(corpus.shards)} shards failed. {faults[0]}")
    lengths = np.concatenate(shard_lengths)
    rated = sorted(rating for rating in ratings if rating is not None)
    return Inspection(
        annotator=corpus.identity,
        shards=len(corpus.shards),
        rows=len(lengths),
        repeats=len(lengths) - len(np.unique(np.concatenate(hashes))),
        rejected=corpus.manifest.rejected,
        rejected_by_cause=corpus.manifest.rejected_by_cause,
        words=int(lengths.sum()),
        ratings={
            **{f"{rating:g}": ratings[rating] for rating in rated},
            **({"unrated": ratings[None]} if ratings[None] else {}),
        },
        length={name: int(np.percentile(lengths, q)) for name, q in _PERCENTILES.items()},
        pos=dict(zip(POS_NAMES, pos.tolist(), strict=True)),
        polarity=dict(zip(POLARITY_NAMES, polarity.tolist(), strict=True)),
    )
