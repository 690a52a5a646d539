"""`sentilare inspect`: verify a corpus and describe it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from sentilare.arrays import Array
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
    tally = _Tally()
    faults = []
    for shard in tqdm(corpus.shards, "Verifying", unit=" shards", disable=None, leave=False):
        try:
            tally.add(parse_shard(corpus.shard_bytes(shard)))
        except SentilareError as fault:
            faults.append(fault)
    if faults:
        raise SentilareError(f"{len(faults)} of {len(corpus.shards)} shards failed. {faults[0]}")
    lengths = np.concatenate(tally.lengths)
    rated = sorted(rating for rating in tally.ratings if rating is not None)
    return Inspection(
        annotator=corpus.identity,
        shards=len(corpus.shards),
        rows=len(lengths),
        repeats=len(lengths) - len(np.unique(np.concatenate(tally.hashes))),
        rejected=corpus.manifest.rejected,
        rejected_by_cause=corpus.manifest.rejected_by_cause,
        words=int(lengths.sum()),
        ratings={
            **{f"{rating:g}": tally.ratings[rating] for rating in rated},
            **({"unrated": tally.ratings[None]} if tally.ratings[None] else {}),
        },
        length={name: int(np.percentile(lengths, q)) for name, q in _PERCENTILES.items()},
        pos=dict(zip(POS_NAMES, tally.pos.tolist(), strict=True)),
        polarity=dict(zip(POLARITY_NAMES, tally.polarity.tolist(), strict=True)),
    )


class _Tally:
    def __init__(self) -> None:
        self.ratings: Counter[float | None] = Counter()
        self.lengths: list[Array] = []
        self.hashes: list[Array] = []
        self.pos = np.zeros(len(POS_NAMES), np.int64)
        self.polarity = np.zeros(len(POLARITY_NAMES), np.int64)

    def add(self, table: pa.Table) -> None:
        self.ratings.update(table["rating"].to_pylist())
        self.lengths.append(list_lengths(table, "pos").copy())
        self.hashes.append(text_hashes(table["text"].to_pylist()))
        self.pos += np.bincount(flat(table, "pos"), minlength=len(self.pos))
        self.polarity += np.bincount(flat(table, "polarity") + 1, minlength=len(self.polarity))
