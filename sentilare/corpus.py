"""The corpus format: Parquet shards, and the manifest that says which of them belong."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.files import cache_folder, digest, json_digest, made_once, parse_header
from sentilare.knowledge.annotator import Annotator, Tagged
from sentilare.knowledge.identity import Identity
from sentilare.knowledge.pack import Pack
from sentilare.knowledge.words import normalize
from sentilare.records import POS_NAMES, Annotation
from sentilare.storage import MANIFEST, locate

FORMAT, VERSION = "sentilare corpus", 1
REJECTED = "_rejected.jsonl"
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "rating": pa.float64(),
        "word_start": pa.list_(pa.int32()),
        "word_end": pa.list_(pa.int32()),
        "sentence_start": pa.list_(pa.int32()),
        "pos": pa.list_(pa.int8()),
        "polarity": pa.list_(pa.int8()),
    }
)


@dataclass(frozen=True, kw_only=True)
class ShardEntry:
    """A shard as the manifest lists it."""

    name: str
    rows: int
    digest: str
    """Of the file's bytes."""


class ShardedFolder:
    """Reads the shards that a manifest lists, so that an interrupted rebuild shows no mixture."""

    def __init__(self, location: str, kind: str, version: int) -> None:
        self.location = location.rstrip("/") or "/"
        self.filesystem, self.path = locate(location)
        try:
            content = self.read_bytes(MANIFEST)
        except OSError as error:
            raise SentilareError(
                f"{location} is not a finished {kind}: its {MANIFEST} cannot be read. "
                "Check the path, or run the command that makes it to the end."
            ) from error
        self.manifest: dict[str, Any] = parse_header(content, self.place(MANIFEST), kind, version)
        try:
            self.shards = [ShardEntry(**shard) for shard in self.manifest["shards"]]
        except (KeyError, TypeError) as error:
            raise SentilareError(f"{self.place(MANIFEST)} is damaged.") from error
        self.rows = sum(shard.rows for shard in self.shards)

    def place(self, name: str) -> str:
        return f"{self.location}/{name}"

    def read_bytes(self, name: str) -> bytes:
        with self.filesystem.open_input_file(f"{self.path}/{name}") as file:
            content: bytes = file.read()
        return content

    def shard_bytes(self, shard: ShardEntry) -> bytes:
        cure = "Run the command that made it again: it redoes only that shard."
        try:
            content = self.read_bytes(shard.name)
        except FileNotFoundError as error:
            raise SentilareError(f"{self.place(shard.name)} is missing. {cure}") from error
        if digest(content) != shard.digest:
            raise SentilareError(f"{self.place(shard.name)} is damaged. {cure}")
        return content

    def tables(self) -> Iterator[pa.Table]:
        """In the order of the input."""
        return (parse_shard(self.shard_bytes(shard)) for shard in self.shards)


class Corpus(ShardedFolder):
    def __init__(self, location: str) -> None:
        super().__init__(location, FORMAT, VERSION)
        self.identity = Identity(**self.manifest["annotator"])
        # Shards are named by their rows and annotator, so the names stand for the content.
        self.digest = json_digest([shard.name for shard in self.shards])

    def annotator(self) -> Annotator:
        names: list[str] = self.manifest["files"]
        if not names:
            return Annotator.matching(self.identity, Pack(), self.location)

        def copy(folder: Path) -> None:
            for name in names:
                path = folder.joinpath(*_inside_pack(name, self.place(MANIFEST)))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.read_bytes(name))

        folder = made_once(cache_folder("packs") / json_digest(names), copy)
        return Annotator.matching(self.identity, Pack(folder), self.location)


def _inside_pack(name: str, manifest: str) -> list[str]:
    parts = name.split("/")[1:]
    if not parts or ".." in parts:
        raise SentilareError(f"{manifest} is damaged: it lists the file {name!r}.")
    return parts


def parse_shard(content: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    return file.read(use_threads=False)


def knowledge_columns(tagged: Tagged) -> dict[str, pa.Array]:
    words = tagged.words
    sentences = np.searchsorted(words.sentence_bounds, words.text_bounds)
    first_word = np.repeat(words.text_bounds[:-1], np.diff(sentences))
    sentence_start = (words.sentence_bounds[:-1] - first_word).astype(np.int32)
    return {
        "word_start": _lists(words.text_bounds, words.start),
        "word_end": _lists(words.text_bounds, words.end),
        "sentence_start": _lists(sentences, sentence_start),
        "pos": _lists(words.text_bounds, tagged.pos),
        "polarity": _lists(words.text_bounds, tagged.polarity),
    }


def knowledge_table(annotator: Annotator, texts: Sequence[str]) -> pa.Table:
    return tagged_table(annotator.annotate(texts))


def tagged_table(tagged: Tagged) -> pa.Table:
    """The normalised texts with the corpus's columns of knowledge."""
    storable = pa.array(map(normalize, tagged.texts), pa.string())
    return pa.table({"text": storable, **knowledge_columns(tagged)})


def annotations_table(annotations: Sequence[Annotation]) -> pa.Table:
    columns = {
        "text": [normalize(one.text) for one in annotations],
        "word_start": [[word.start for word in one.words] for one in annotations],
        "word_end": [[word.end for word in one.words] for one in annotations],
        "sentence_start": [one.sentence_start for one in annotations],
        "pos": [[POS_NAMES.index(word.pos) for word in one.words] for one in annotations],
        "polarity": [[word.polarity for word in one.words] for one in annotations],
    }
    return pa.table(columns, schema=pa.schema([SCHEMA.field(name) for name in columns]))


def flat(table: pa.Table, column: str) -> Array:
    """The values of a column of lists, joined."""
    values: Array = table[column].combine_chunks().flatten().to_numpy()
    return values


def list_lengths(table: pa.Table, column: str) -> Array:
    lengths: Array = table[column].combine_chunks().value_lengths().to_numpy()
    return lengths


def text_hashes(texts: Sequence[str]) -> Array:
    """A number for each text that is the same on every machine and in every release."""
    hashes = b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts)
    return np.frombuffer(hashes, "<u8")


def _lists(bounds: Array, values: Array) -> pa.Array:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values)
