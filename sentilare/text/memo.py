"""Caches work that is done once for each distinct word."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

MAX_ENTRIES = 200_000
MAX_KEY_LENGTH = 40


class Memo(dict[str, Value]):
    """A caching dict that also bounds the length of its keys, since a "word" can be a megabyte."""

    def __init__(self, compute: Callable[[str], Value]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> Value:
        value = self._compute(key)
        if len(key) <= MAX_KEY_LENGTH:
            if len(self) >= MAX_ENTRIES:
                self.clear()
            self[key] = value
        return value
