"""A token with its knowledge in one 32-bit code, so that a sequence is a single array."""

import numpy as np
from numpy.typing import ArrayLike

from sentilare.arrays import Array
from sentilare.records import OTHER, Polarity

# From the lowest bit: the tag (3), the polarity plus one (2), three flags, and the token's id.
BEGINS_WORD, BEGINS_SENTENCE, SECOND_SEGMENT = np.uint32(32), np.uint32(64), np.uint32(128)


def pack(
    ids: ArrayLike, pos: Array | int = OTHER, polarity_row: Array | int = Polarity.NEUTRAL.row
) -> Array:
    codes = np.asarray(ids, np.int64) << 8 | np.asarray(polarity_row, np.int64) << 3 | pos
    return np.asarray(codes, np.uint32)


def ids(codes: Array) -> Array:
    return codes >> 8


def pos(codes: Array) -> Array:
    return codes & 7


def polarity_row(codes: Array) -> Array:
    """Give each token's `Polarity.row`."""
    return codes >> 3 & 3


def has(codes: Array, flag: np.uint32) -> Array:
    flagged: Array = codes & flag != 0
    return flagged
