"""Cuts and names shards by their content, so that an edit disturbs only its neighbours.

Cutting needs only each row's fingerprint and size. The rows are fetched for shards to be built.
"""

import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sentilare.arrays import Array
from sentilare.files import digest
from sentilare.records import Rejected, Review

Row = Review | Rejected
MARK = np.dtype([("fingerprint", "S16"), ("characters", "<u4")])
"""What cutting has to know of a row."""

# Repeated rows have no peak to cut at, and huge rows must not fill a worker's memory.
_LONGEST_IN_MEANS = 4
_MAX_CHARACTERS = 8_000_000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the input."""

    marks: Array
    rows: Callable[[], Sequence[Row]]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        return cls(np.array([(_fingerprint(row), _size(row)) for row in rows], MARK), lambda: rows)


@dataclass(frozen=True)
class Shard:
    name: str
    size: int
    characters: int
    parts: list[tuple[Batch, slice]]

    def rows(self) -> list[Row]:
        """Fetch the rows. Call it in the order of the shards, since it may read on in a file."""
        return [row for batch, part in self.parts for row in batch.rows()[part]]


def cut_shards(batches: Iterable[Batch], mean_rows: int, settings: str) -> Iterator[Shard]:
    """Cut rows into shards. `settings` stands for all else that decides a shard's content."""
    seen: Counter[str] = Counter()
    held: deque[Batch] = deque()
    taken = 0  # From the first of them.

    def watched() -> Iterator[Array]:
        for batch in batches:
            if len(batch.marks):
                held.append(batch)
                yield batch.marks

    for marks in _groups(watched(), mean_rows):
        key = digest(settings.encode() + marks["fingerprint"].tobytes())
        seen[key] += 1
        repeat = f"-{seen[key]}" if seen[key] > 1 else ""
        parts, wanted = [], len(marks)
        while wanted:
            end = min(taken + wanted, len(held[0].marks))
            parts.append((held[0], slice(taken, end)))
            wanted, taken = wanted - (end - taken), end
            if taken == len(held[0].marks):
                held.popleft()
                taken = 0
        yield Shard(f"{key}{repeat}.parquet", len(marks), int(marks["characters"].sum()), parts)


def _groups(batches: Iterator[Array], mean_rows: int) -> Iterator[Array]:
    """Cut after each row whose fingerprint beats all those within `reach` rows of it.

    That depends on no earlier cut, and gives shards of far more even size than cutting wherever
    a hash is divisible by the mean.
    """
    reach, longest = mean_rows // 2, _LONGEST_IN_MEANS * mean_rows
    marks = np.empty(0, MARK)
    start = 0  # Of the next group. Up to `reach` earlier rows are kept before it.
    looked_ahead = 0  # Its rows that were needed to find the last cut. No limit cuts them off.
    while True:
        parts = [marks]
        rows, characters = len(marks) - start, int(marks["characters"][start:].sum())
        while rows <= looked_ahead or (rows < longest and characters < _MAX_CHARACTERS):
            if (more := next(batches, None)) is None:
                break
            parts.append(more)
            rows, characters = rows + len(more), characters + int(more["characters"].sum())
        if not rows:
            return
        if len(parts) > 1:
            marks = np.frombuffer(b"".join(part.tobytes() for part in parts), MARK)
        totals = marks["characters"][start : start + longest].cumsum()
        full = max(int(totals.searchsorted(_MAX_CHARACTERS)), looked_ahead) + 1
        limit = start + min(full, longest, rows)
        peak = _first_peak(marks["fingerprint"][:limit], start, reach)
        end, looked_ahead = (limit, 0) if peak is None else (peak + 1, reach)
        yield marks[start:end]
        marks, start = marks[max(0, end - reach) :], min(end, reach)


def _first_peak(fingerprints: Array, index: int, reach: int) -> int | None:
    while index + reach < len(fingerprints):
        # Rows that a greater one can see are no peaks, so they are passed over.
        if ahead := int(fingerprints[index : index + reach + 1].argmax()):
            index += ahead
            continue
        around = fingerprints[max(0, index - reach) : index + reach + 1]
        if np.count_nonzero(around >= fingerprints[index : index + 1]) == 1:
            return index
        index += reach + 1
    return None


def _fingerprint(row: Row) -> bytes:
    if isinstance(row, Rejected):
        content = repr(row)
    else:
        content = f"{row.id!r} {row.rating!r} {row.group!r} {row.text}"
    return hashlib.sha256(content.encode(errors="surrogatepass")).digest()[:16]


def _size(row: Row) -> int:
    return len(row.text) if isinstance(row, Review) else 0
