"""Computes a corpus's subwords once for each tokenizer and shard, and maps them into memory.

A store only grows. Shards are named by their content, so a rebuilt corpus adds just its new ones.
One that has little in common with any store gets its own, so that the cache can drop the old.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from sentilare.arrays import Array
from sentilare.batching import chunks
from sentilare.cache import Entry, cache_root
from sentilare.files import json_digest, write_json
from sentilare.inference.subwords import Subwords
from sentilare.ratings import RatingScales, Scale
from sentilare.stored.corpus import Corpus, parse_shard, text_hashes
from sentilare_training.data.corpus_ratings import CorpusRatings

ROW = np.dtype([("start", "<i8"), ("length", "<i8"), ("rating", "<f8"), ("hash", "<u8")])

_INDEX = "index.json"
_ROWS_WORTH_PROCESSES = 20_000
_SHARDS_A_TASK = 8
_TASKS_A_ROUND = 64


class TokenStore:
    def __init__(self, corpus: Corpus, subwords: Subwords) -> None:
        self.corpus = corpus
        self.scale: Scale | None = None
        """The scale of the ratings in `rows`, once it is known."""
        self._ratings: CorpusRatings | None = None
        entry = Entry("tokens-1", _store_name(corpus, subwords), Path.mkdir)
        self.folder, self._entries = entry.path, [entry]
        self._index_path = self.folder / _INDEX
        with entry.lock():  # The ranks of a node share one store.
            empty: dict[str, Any] = {"codes": 0, "rows": 0, "shards": {}}
            exists = self._index_path.exists()
            self._index = json.loads(self._index_path.read_text()) if exists else empty
            self._add_missing_shards(subwords)
        entry.trim_cache()
        self.codes = mapped(self.folder / "codes.bin", np.dtype("<u4"), self._index["codes"])

    def settle_ratings(self, declared: str | None) -> RatingScales:
        """Find each file's scale. From then on, `rows` gives ratings on their common one."""
        self._ratings = CorpusRatings(self.corpus, (r["rating"] for r in self.rows()), declared)
        self.scale = self._ratings.scales.common
        return self._ratings.scales

    def rows(self) -> Iterator[Array]:
        """For each shard of the corpus in turn, say where its rows lie in `codes`."""
        for number, shard in enumerate(self.corpus.shards):
            offset = self._index["shards"][shard.name] * ROW.itemsize
            rows = np.fromfile(self.folder / "rows.bin", ROW, shard.rows, offset=offset)
            if self._ratings:
                rows["rating"] = self._ratings.convert(number, rows["rating"])
            yield rows

    def derived(self, settings: object, write: Callable[[Path], object]) -> Path:
        """Give a cached folder that points into `codes`, and is in use as long as this store."""
        # A store that was dropped and made again can have the same shards elsewhere.
        starts = [int(rows["start"][0]) for rows in self.rows()]
        ratings = self._ratings and (self.corpus.manifest.origins, repr(self._ratings.scales))
        name = json_digest(self.folder.name, self.corpus.digest, starts, ratings, settings)
        self._entries.append(Entry("passages-1", name, write))
        return self._entries[-1].path

    def _add_missing_shards(self, subwords: Subwords) -> None:
        missing = [shard for shard in self.corpus.shards if shard.name not in self._index["shards"]]
        total = sum(shard.rows for shard in missing)
        jobs = -1 if total > _ROWS_WORTH_PROCESSES else 1
        bar = tqdm(desc="Tokenising", total=total, unit=" rows", disable=None if total else True)
        with bar, parallel_config("loky", inner_max_num_threads=1):
            # Rounds bound both what waits in memory and what an interruption loses.
            for shards in chunks(missing, _SHARDS_A_TASK * _TASKS_A_ROUND):
                tasks = (
                    delayed(_tokenize)(subwords.arguments, list(map(self.corpus.shard_bytes, task)))
                    for task in chunks(shards, _SHARDS_A_TASK)
                )
                results = chain.from_iterable(Parallel(jobs, return_as="generator")(tasks))
                for shard, (codes, rows) in zip(shards, results, strict=True):
                    self._index["shards"][shard.name] = self._index["rows"]
                    rows["start"] += self._index["codes"]
                    self._append("codes", codes)
                    self._append("rows", rows)
                    bar.update(shard.rows)
                write_json(self._index_path, self._index)

    def _append(self, name: str, values: Array) -> None:
        with (self.folder / f"{name}.bin").open("ab") as file:
            file.truncate(self._index[name] * values.itemsize)  # An interrupted round's remains.
            file.write(values.tobytes())
        self._index[name] += len(values)


def _store_name(corpus: Corpus, subwords: Subwords) -> str:
    """Name the store with most of the corpus, of those in which at least half is the corpus's."""
    shared = {f"{subwords.digest}-{corpus.digest}": 0}
    for path in sorted(cache_root().glob(f"tokens-1/{subwords.digest}*/{_INDEX}")):
        with suppress(OSError, ValueError, KeyError):  # It may be damaged, or being dropped.
            index = json.loads(path.read_text())
            rows = sum(shard.rows for shard in corpus.shards if shard.name in index["shards"])
            if 2 * rows >= index["rows"]:
                shared[path.parent.name] = rows
    return max(shared, key=shared.__getitem__)


def mapped(path: Path, dtype: np.dtype[np.generic], count: int | None = None) -> Array:
    """Map the first `count` values of a file into memory, or else all of them."""
    count = path.stat().st_size // dtype.itemsize if count is None else count
    return np.asarray(np.memmap(path, dtype, "r", shape=count)) if count else np.empty(0, dtype)


def is_held_out(rows: Array, share: float) -> Array:
    """Choose rows by their texts' hashes, so that a repeated review never stands on both sides."""
    return np.asarray(rows["hash"] / 2.0**64 < share)


_subwords = lru_cache(maxsize=1)(Subwords)


def _tokenize(arguments: tuple[str, bool, bool], shards: list[bytes]) -> list[tuple[Array, Array]]:
    results = []
    for table in map(parse_shard, shards):
        pieces, bounds = _subwords(*arguments).split(table)
        rows = np.empty(len(table), ROW)
        rows["start"], rows["length"] = bounds[:-1], np.diff(bounds)
        rows["rating"] = table["rating"].to_numpy()
        rows["hash"] = text_hashes(table["text"].to_pylist())
        results.append((pieces.codes, rows))
    return results
