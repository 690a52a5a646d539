"""Chooses each step's examples, and each rank's share of them, without keeping any state."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np
from torch import Tensor

from sentilare.arrays import Array
from sentilare.inference.batch import map_parts
from sentilare.models.batch import Batch

_ROUNDS = 6


def shuffled(places: Array, size: int, seed: list[int]) -> Array:
    """Look up entries of a random permutation of `range(size)`, which is never held in memory.

    A Feistel network permutes the numbers below a power of four. Applying it again to those that
    land past `size` leaves a permutation of the rest.
    """
    half = np.uint64(max(2, ceil((size - 1).bit_length() / 2)))
    low = (np.uint64(1) << half) - np.uint64(1)
    keys = np.random.SeedSequence(seed).generate_state(_ROUNDS, np.uint64)
    values = places.astype(np.uint64)
    pending = np.arange(len(values))
    while len(pending):
        left, right = values[pending] >> half, values[pending] & low
        for key in keys:
            mixed = (right ^ key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = right, left ^ mixed >> np.uint64(64) - half
        values[pending] = left << half | right
        pending = pending[values[pending] >= size]
    return values.astype(np.int64)


def global_batch(step: int, size: int, batch_size: int, seed: int) -> Array:
    """Choose a step's examples. Each comes once an epoch, so the last batch can be short."""
    epoch, place = divmod(step, ceil(size / batch_size))
    places = np.arange(place * batch_size, min(size, (place + 1) * batch_size))
    return shuffled(places, size, [seed, epoch])


def rank_shares(lengths: Array, rank: int, ranks: int, parts: int) -> list[Array]:
    """Deal this rank its micro-batches, some perhaps empty, by length to even out the work."""
    return np.array_split(np.argsort(-lengths, kind="stable")[rank::ranks], parts)


def prefetched(
    batches: Callable[[int], list[Batch]], steps: range, *, pin: bool
) -> Iterator[tuple[int, list[Batch]]]:
    """Build the next step's batches while this one trains, in pinned memory for a GPU."""

    def build(step: int) -> list[Batch]:
        built = batches(step)
        return [map_parts(Tensor.pin_memory, batch) for batch in built] if pin else built

    with ThreadPoolExecutor(1) as builder:
        ahead = builder.submit(build, steps.start)
        for step in steps:
            current = ahead.result()
            ahead = builder.submit(build, step + 1)
            yield step, current
