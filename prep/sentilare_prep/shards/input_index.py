"""Remembers what a run found in each block of its input, so the next parses only what is new.

The index holds facts about bytes, and none about shards: for each block, its rows' fingerprints,
and its bad rows. So shards are cut as in a fresh build, and a damaged index costs only time.

Each record of its file is a line of JSON, followed by its rows' marks. A hash of it all comes last.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, partial
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from xxhash import xxh3_128

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.readers.blocks import Block, BlockFacts, ReviewBlocks
from sentilare.readers.files import InputFile
from sentilare.readers.messages import printable
from sentilare.records import Rejected
from sentilare_prep.shards.cutting import MARK, Batch, Row
from sentilare_prep.shards.output import INPUT_INDEX, OutputFolder
from sentilare_prep.shards.rejections import Rejections

_HEADER = b'{"format": "sentilare input index", "version": 1}\n'
_HASH_BYTES = 16
_FetchRows = Callable[[], Sequence[Row]]


class _Record(NamedTuple):
    key: str | None
    facts: BlockFacts
    marks: Array


class IndexedInput:
    """Reads the input as batches, with the old index's help, and writes the new index."""

    def __init__(self, stream: ReviewBlocks, old: "_OldIndex", new: IO[bytes]) -> None:
        self._stream, self._old, self._new = stream, old, new
        self._total_bytes = sum(file.size for file in stream.files)
        self.origins: list[tuple[str, str | None, int]] = []
        """Each run of reviews with one file and one stated scale, and the run's length."""
        self._bytes_done = 0
        self._bytes_into_file: Callable[[], float] = lambda: 0

    def fraction_read(self) -> float:
        return (self._bytes_done + self._bytes_into_file()) / (self._total_bytes or float("inf"))

    def batches(self, rejections: Rejections) -> Iterator[Batch]:
        if not self._old.files:  # All the work lies ahead, so a mistake should show first.
            self._stream.check_files(self._stream.files)
        self._new.write(_HEADER)
        for stored in self._stream.files:
            state, first = _state(stored), self._new.tell()
            key = self._stream.file_key(stored)
            read = self._recalled(stored, key) if key in self._old.files else self._read(stored)
            for record, rows in read:
                entry = {"key": record.key, "rows": len(record.marks), **asdict(record.facts)}
                self._new.write(json.dumps(entry).encode() + b"\n" + record.marks.tobytes())
                self._stream.report(record.facts)
                self._extend_origins(record.facts.origins)
                rejections.add(len(record.marks), record.facts.rejected)
                yield Batch(record.marks, rows)
            # A file that changed meanwhile has other rows than its key stands for.
            if key and _state(stored) == state:
                self._new.write(json.dumps({"file": key, "from": first}).encode() + b"\n")
            self._bytes_done, self._bytes_into_file = self._bytes_done + stored.size, lambda: 0
        self._stream.finish(had_rows=bool(rejections.accepted or rejections.causes))

    def save(self, output: OutputFolder) -> None:
        self._new.seek(0)
        if (checksum := _checksum(self._new)) != self._old.checksum:
            self._new.write(checksum)
            self._new.seek(0)
            output.write(INPUT_INDEX, self._new, editable=False)

    def _extend_origins(self, runs: Sequence[tuple[str, str | None, int]]) -> None:
        for file, scale, rows in runs:
            file = "" if scale else file  # A stated scale needs no file, and IMDB has 50,000.
            is_same = self.origins and self.origins[-1][:2] == (file, scale)
            self.origins.append((file, scale, rows + (self.origins.pop()[2] if is_same else 0)))

    def _read(self, stored: InputFile) -> Iterator[tuple[_Record, _FetchRows]]:
        self._bytes_into_file = lambda: min(stored.size, self._stream.bytes_into_file)
        for block in self._stream.blocks(stored, self._old.facts):
            rows = cache(block.reviews)
            marks = (self._old.block(block.key) or Batch.of(rows())).marks
            yield _Record(block.key, block.facts, marks), rows

    def _recalled(self, stored: InputFile, key: str) -> Iterator[tuple[_Record, _FetchRows]]:
        """Replay an unchanged file from the index, and open it only if a new shard needs rows."""
        blocks = enumerate(self._stream.blocks(stored, self._old.facts))

        def rows(number: int, marks: Array) -> Sequence[Row]:
            block: Block | None = next((found for at, found in blocks if at == number), None)
            batch = Batch.of(block.reviews() if block else [])
            if batch.marks.tobytes() != marks.tobytes():
                raise SentilareError(
                    f"{printable(stored.name)} changed while prep was reading it. Run the command "
                    f"again. If that does not help, delete {INPUT_INDEX} in the output folder."
                )
            return batch.rows()

        start, end = self._old.files[key]
        offset = start
        self._bytes_into_file = lambda: stored.size * (offset - start) / (end - start)
        number = 0
        while offset < end:
            record, offset = self._old.read(offset)
            yield record, cache(partial(rows, number, record.marks))
            number += 1


@contextmanager
def indexed(stream: ReviewBlocks, output: OutputFolder) -> Iterator[IndexedInput]:
    """Open an input with its index. The old and new indexes grow with it, so they lie on disk."""
    with TemporaryFile() as old, TemporaryFile() as new:
        if output.listed(INPUT_INDEX):
            with output.open(INPUT_INDEX) as stored:
                shutil.copyfileobj(stored, old, 8 << 20)
        yield IndexedInput(stream, _OldIndex(old), new)


class _OldIndex:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.blocks: dict[str, int] = {}
        """Where each one's record starts."""
        self.files: dict[str, tuple[int, int]] = {}
        """Where the records of each one's blocks start and end."""
        file.seek(size := max(0, file.tell() - _HASH_BYTES))
        self.checksum: bytes | None = file.read()
        file.truncate(size)
        file.seek(0)
        if _checksum(file) != self.checksum or file.seek(0) or file.read(len(_HEADER)) != _HEADER:
            self.checksum = None
            return
        while (offset := file.tell()) < size:
            entry = json.loads(file.readline())
            if "file" in entry:
                self.files[entry["file"]] = (entry["from"], offset)
                continue
            if entry["key"]:
                self.blocks[entry["key"]] = offset
            file.seek(entry["rows"] * MARK.itemsize, os.SEEK_CUR)

    def block(self, key: str | None) -> _Record | None:
        return self.read(self.blocks[key])[0] if key in self.blocks else None

    def facts(self, key: str) -> BlockFacts | None:
        return record.facts if (record := self.block(key)) else None

    def read(self, offset: int) -> tuple[_Record, int]:
        """Read a block's record, and return it with the offset of the next."""
        self._file.seek(offset)
        entry: dict[str, Any] = json.loads(self._file.readline())
        marks = np.frombuffer(self._file.read(entry.pop("rows") * MARK.itemsize), MARK)
        key, rejected = entry.pop("key"), [Rejected(**row) for row in entry.pop("rejected")]
        return _Record(key, BlockFacts(**entry, rejected=rejected), marks), self._file.tell()


def _checksum(file: Any) -> bytes:
    return hashlib.file_digest(file, xxh3_128).digest()


def _state(stored: InputFile) -> object:
    """Return a file's size and time. A change shows an edit, but no change proves nothing."""
    info = stored.filesystem and stored.filesystem.get_file_info(stored.path)
    return info and (info.size, info.mtime_ns)
