"""Containers whose size does not grow with the stream that fills them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


@dataclass(slots=True)
class Entry(Generic[Value]):
    value: Value
    count: int = 0
    """How often its key has come since the entry was made."""
    missed: int = 0
    """The most times that its key can have come before."""

    @property
    def exact(self) -> bool:
        return self.missed == 0


class Frequent(Generic[Key, Value]):
    """The most frequent keys of a stream, each with a value that the caller updates.

    This is the Space-Saving algorithm with evictions in batches. A full table forgets its rarer
    half. A later key may be one of those, so it is credited with the largest forgotten count:
    that lets a frequent latecomer stay. Of n keys, none that comes more than 2n / capacity times
    is lost.
    """

    def __init__(self, capacity: int, new_value: Callable[[], Value]) -> None:
        self.capacity = capacity
        self.entries: dict[Key, Entry[Value]] = {}
        self._new_value = new_value
        self._largest_forgotten = 0

    @property
    def complete(self) -> bool:
        return self._largest_forgotten == 0

    def count(self, key: Key) -> Value:
        entry = self.entries.get(key)
        if entry is None:
            if len(self.entries) >= self.capacity:
                self._forget_rarer_half()
            entry = self.entries[key] = Entry(self._new_value(), missed=self._largest_forgotten)
        entry.count += 1
        return entry.value

    def most_frequent(self) -> list[tuple[Key, Entry[Value]]]:
        return sorted(self.entries.items(), key=lambda item: (-item[1].count, item[0]))

    def _forget_rarer_half(self) -> None:
        ranked = sorted(self.entries.items(), key=lambda item: -item[1].count - item[1].missed)
        kept = self.capacity // 2
        _, first_forgotten = ranked[kept]
        self._largest_forgotten = first_forgotten.count + first_forgotten.missed
        self.entries = dict(ranked[:kept])


class Best(Generic[Key]):
    """The few distinct items with the highest scores. The earlier one wins a tie."""

    __slots__ = ("_scores", "_size")

    def __init__(self, size: int) -> None:
        self._size = size
        self._scores: dict[Key, float] = {}

    def wants(self, score: float) -> bool:
        """Ask first where making the item takes time."""
        return len(self._scores) < self._size or score > min(self._scores.values())

    def offer(self, item: Key, score: float) -> None:
        self._scores[item] = max(score, self._scores.get(item, score))
        if len(self._scores) > self._size:
            del self._scores[self.items()[-1]]

    def absorb(self, other: "Best[Key]") -> None:
        for item, score in other._scores.items():
            self.offer(item, score)

    def items(self) -> list[Key]:
        return sorted(self._scores, key=lambda item: -self._scores[item])
