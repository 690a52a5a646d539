"""The sentences of a corpus that spliced pretraining draws from, by their review's polarity."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sentilare.arrays import Array, bounds_of, group_of, ranges
from sentilare.models import codes
from sentilare.records import POLARITY_NAMES
from sentilare_training.data.token_store import TokenStore, mapped

SENTENCE = np.dtype([("start", "<i8"), ("length", "<i4")])
NO_POLARITY = -1

# A short review's first sentences are the likeliest to say what its stars do.
_MOST_REVIEW_TOKENS, _FIRST_SENTENCES = 110, 4
_FEWEST_WORDS, _MOST_WORDS = 4, 23  # With their punctuation.


@dataclass(frozen=True)
class Sentences:
    """Places in the token store: an array for each of `POLARITY_NAMES`."""

    train: list[Array]
    held_out: list[Array]


def rating_polarity(rating: Array, scale: tuple[float, ...]) -> Array:
    """An index into `POLARITY_NAMES`. Of five stars, four say too little, and have none."""
    place = (rating - scale[0]) / (scale[-1] - scale[0])
    return np.select([place <= 0.3, abs(place - 0.5) <= 0.1, place >= 0.85], [0, 1, 2], NO_POLARITY)


def find_sentences(
    store: TokenStore, scale: tuple[float, ...], room: int, held_out_share: float
) -> Sentences:
    """`room` is the most tokens that a sentence may have."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for rows in store.rows():
            sentences, row = _usable(store.codes, rows, room)
            polarity = rating_polarity(rows["rating"], scale)[row]
            # By the text's hash, so that a repeated review never stands on both sides.
            is_held_out = (rows["hash"] / 2.0**64 < held_out_share)[row]
            for split, in_split in (("train", ~is_held_out), ("held_out", is_held_out)):
                for index, name in enumerate(POLARITY_NAMES):
                    with (folder / f"{split}-{name}.bin").open("ab") as file:
                        file.write(sentences[in_split & (polarity == index)].tobytes())

    folder = store.derived(("sentences", scale, room, held_out_share), write)

    def read(split: str) -> list[Array]:
        paths = (folder / f"{split}-{name}.bin" for name in POLARITY_NAMES)
        return [mapped(path, SENTENCE, path.stat().st_size // SENTENCE.itemsize) for path in paths]

    return Sentences(read("train"), read("held_out"))


def _usable(store: Array, rows: Array, room: int) -> tuple[Array, Array]:
    """Some rows' sentences, and the row that each is from."""
    lengths = np.where(rows["length"] <= _MOST_REVIEW_TOKENS, rows["length"], 0)
    places = ranges(rows["start"], lengths)
    begins = codes.has(store[places], codes.BEGINS_SENTENCE)
    begins[bounds_of(lengths)[:-1][lengths > 0]] = True
    first = np.flatnonzero(begins)
    row, bounds = group_of(lengths)[first], np.append(first, len(places))
    words = np.diff(bounds_of(codes.has(store[places], codes.BEGINS_WORD))[bounds])
    sentences = np.empty(len(first), SENTENCE)
    sentences["start"], sentences["length"] = places[first], np.diff(bounds)
    usable = np.arange(len(first)) - np.searchsorted(row, row) < _FIRST_SENTENCES
    usable &= (words >= _FEWEST_WORDS) & (words <= _MOST_WORDS) & (sentences["length"] <= room)
    return sentences[usable], row[usable]
