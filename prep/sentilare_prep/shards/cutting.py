"""Shards that are cut and named by their content, so that an edit disturbs only its neighbours."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from sentilare.files import digest
from sentilare.records import Rejected, Review

Row = TypeVar("Row", bound=Review | Rejected)

# Repeated rows have no peak to cut at, and huge rows must not fill a worker's memory.
_LONGEST_IN_MEANS = 4
_MAX_CHARACTERS = 8_000_000


@dataclass(frozen=True)
class Shard(Generic[Row]):
    name: str
    rows: list[Row]
    characters: int


def cut_shards(rows: Iterable[Row], mean_rows: int, settings: str) -> Iterator[Shard[Row]]:
    """`settings` stands for everything besides the rows that decides a shard's content."""
    seen: Counter[str] = Counter()
    for group in _groups(rows, mean_rows):
        key = digest(settings.encode() + b"".join(fingerprint for fingerprint, _ in group))
        seen[key] += 1
        repeat = f"-{seen[key]}" if seen[key] > 1 else ""
        members = [row for _, row in group]
        yield Shard(f"{key}{repeat}.parquet", members, sum(map(_size, members)))


def _groups(rows: Iterable[Row], mean_rows: int) -> Iterator[list[tuple[bytes, Row]]]:
    """Cut after each row whose fingerprint beats all those within `reach` rows of it.

    That depends on no earlier cut, and gives shards of far more even size than cutting wherever
    a hash is divisible by the mean.
    """
    reach = mean_rows // 2
    group: list[tuple[bytes, Row]] = []
    leaders: deque[tuple[int, bytes]] = deque()  # The falling maxima of the last `reach` rows.
    peak: tuple[int, bytes] | None = None
    characters = 0
    for index, row in enumerate(rows):
        fingerprint = _fingerprint(row)
        group.append((fingerprint, row))
        characters += _size(row)
        if leaders and leaders[0][0] < index - reach:
            leaders.popleft()
        while leaders and leaders[-1][1] < fingerprint:
            leaders.pop()
        if not leaders:
            peak = (index, fingerprint)
        elif peak and fingerprint == peak[1]:
            peak = None
        leaders.append((index, fingerprint))

        cut = 0
        if peak and index - peak[0] == reach:
            cut, peak = len(group) - reach, None
        if cut <= 0 and (
            len(group) >= _LONGEST_IN_MEANS * mean_rows or characters >= _MAX_CHARACTERS
        ):
            cut = len(group)
        if cut > 0:
            yield group[:cut]
            group = group[cut:]
            characters = sum(_size(row) for _, row in group)
    if group:
        yield group


def _fingerprint(row: Review | Rejected) -> bytes:
    if isinstance(row, Rejected):
        content = repr(row)
    else:
        content = f"{row.id!r} {row.rating!r} {row.group!r} {row.text}"
    return hashlib.sha256(content.encode(errors="surrogatepass")).digest()[:16]


def _size(row: Review | Rejected) -> int:
    return len(row.text) if isinstance(row, Review) else 0
