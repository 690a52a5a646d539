"""The examples of pretraining: stretches of the token store, for training or held out."""

import json
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np

from sentilare.arrays import Array, group_of, ranges
from sentilare.files import write_json
from sentilare.inference import codes
from sentilare_training.data.token_store import ROW, TokenStore, mapped

# A scale with more values than this is rounded to ROUNDED_RATINGS evenly spaced ones.
MAX_RATINGS, ROUNDED_RATINGS = 21, 11
_PASSAGES_TO_COUNT = 50_000


@dataclass(frozen=True, kw_only=True)
class Passages:
    train: Array
    held_out: Array
    ratings: tuple[float, ...]
    tokens: int
    tokens_cut: int
    long_rows: int


def find_passages(store: TokenStore, room: int, windows: bool, held_out_share: float) -> Passages:
    """`room` is the most tokens that a passage may have."""
    folder = store.derived(
        (room, windows, held_out_share),
        lambda stage: _write_passages(store, stage, room, windows, held_out_share),
    )
    summary = json.loads((folder / "summary.json").read_text())
    train, held_out = (
        mapped(path, ROW, path.stat().st_size // ROW.itemsize)
        for path in (folder / "train.bin", folder / "held_out.bin")
    )
    return Passages(
        train=train, held_out=held_out, ratings=tuple(summary.pop("ratings")), **summary
    )


def token_counts(store: TokenStore, passages: Array) -> Array:
    """How often each id occurs, in an evenly spaced sample of a large corpus."""
    sample = passages[:: ceil(len(passages) / _PASSAGES_TO_COUNT)]
    return np.bincount(codes.ids(store.codes[ranges(sample["start"], sample["length"])]))


def _write_passages(
    store: TokenStore, folder: Path, room: int, windows: bool, held_out_share: float
) -> None:
    folder.mkdir()
    counts = {"tokens": 0, "tokens_cut": 0, "long_rows": 0}
    ratings = np.empty(0)
    with (folder / "train.bin").open("wb") as train, (folder / "held_out.bin").open("wb") as held:
        for rows in store.rows():
            passages = cut_passages(rows, room, windows)
            # By the text's hash, so that a repeated review never stands on both sides.
            is_held_out = passages["hash"] / 2.0**64 < held_out_share
            train.write(passages[~is_held_out].tobytes())
            held.write(passages[is_held_out].tobytes())
            counts["tokens"] += int(rows["length"].sum())
            counts["tokens_cut"] += int(rows["length"].sum() - passages["length"].sum())
            counts["long_rows"] += int((rows["length"] > room).sum())
            ratings = np.union1d(ratings, rows["rating"][~np.isnan(rows["rating"])])
            if len(ratings) > MAX_RATINGS:
                ratings = np.append(ratings[:MAX_RATINGS], ratings[-1])
    if len(ratings) > MAX_RATINGS:
        ratings = np.linspace(ratings[0], ratings[-1], ROUNDED_RATINGS)
    write_json(folder / "summary.json", {**counts, "ratings": ratings.tolist()})


def cut_passages(rows: Array, room: int, windows: bool) -> Array:
    """A row's windows are of equal length, so that none is a scrap too short to judge."""
    if not windows:
        passages: Array = rows[rows["length"] > 0]
        passages["length"] = np.minimum(passages["length"], room)
        return passages
    counts = -(-rows["length"] // room)
    passages = rows[group_of(counts)]
    number, parts = ranges(0, counts), np.repeat(counts, counts)
    first, last = (passages["length"] * edge // parts for edge in (number, number + 1))
    passages["start"] += first
    passages["length"] = last - first
    return passages
