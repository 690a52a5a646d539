"""The vectors of terms and sentences, kept beside the report so that a redraw encodes nothing."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from sentilare.arrays import Array
from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.knowledge.encoder import Encoder
from sentilare.knowledge.gloss_index import unit
from sentilare.knowledge.pack import Pack

_TEXTS_AT_ONCE = 500


class Vectors:
    """Each is rounded to 8 bits before any use, so a redraw sees just what the first run saw."""

    def __init__(self, path: Path) -> None:
        self._path, pack = path, Pack()
        self._encoder_name, self.width = pack.encoder_name, len(pack.probe)
        self.fault: str | None = None
        """Why there is no encoder. New texts then have zero vectors, and are near nothing."""
        with self._using():
            self._db = sqlite3.connect(path)
            self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector)")

    def of(self, texts: Sequence[str]) -> Array:
        """Unit vectors, in order."""
        with self._using():
            stored = b"".join(self._stored(some) for some in chunks(texts, _TEXTS_AT_ONCE))
        return unit(np.frombuffer(stored, np.int8).reshape(len(texts), self.width))

    def close(self) -> None:
        self._db.close()

    def _stored(self, texts: Sequence[str]) -> bytes:
        keys = list(map(self._key, texts))
        query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(keys))})"
        found = dict(self._db.execute(query, keys))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        if missing and self._encoder:
            exact = self._encoder.encode(list(missing.values()))
            rounded = np.rint(127 * exact / np.abs(exact).max(1, keepdims=True)).astype(np.int8)
            new = {key: row.tobytes() for key, row in zip(missing, rounded, strict=True)}
            with self._db:
                self._db.executemany("INSERT INTO vectors VALUES (?, ?)", new.items())
            found |= new
        return b"".join(found.get(key, bytes(self.width)) for key in keys)

    def _key(self, text: str) -> int:
        content = f"{self._encoder_name}\n{text}".encode()
        return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)

    @cached_property
    def _encoder(self) -> Encoder | None:
        try:
            return _built_in_encoder()
        except SentilareError as error:  # As on a machine that cannot reach the model hub.
            self.fault = str(error)
            return None

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SentilareError(
                f"Cannot use {self._path}: {error}. If it is damaged, delete it: it is made again."
            ) from error


@cache
def _built_in_encoder() -> Encoder:
    from sentilare.knowledge.context import load_encoder

    pack = Pack()
    return load_encoder(pack, pack.encoder_source)
