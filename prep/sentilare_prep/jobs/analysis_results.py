"""The stored results of an analysis: Parquet shards that need no model to be read again."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from sentilare.records import Analysis, Aspect, Category, Rejected, Review, Sentence
from sentilare.stored.corpus import ShardedFolder, ShardEntry, parse_shard
from sentilare_prep.shards.job import serialize_shard
from sentilare_prep.shards.output import OutputFolder

FORMAT, VERSION = "sentilare analysis", 2
RESULTS = "results"
_PLACE = {"start": pa.int32(), "end": pa.int32()}
_VERDICT = {"polarity": pa.string(), "confidence": pa.float64()}
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "rating": pa.float64(),
        "group": pa.string(),
        "sentiment": pa.string(),
        "confidence": pa.float64(),
        "aspects": pa.list_(pa.struct({"term": pa.string(), **_PLACE, **_VERDICT})),
        "categories": pa.list_(pa.struct({"category": pa.string(), **_VERDICT})),
        "error": pa.string(),
        "sentences": pa.list_(
            pa.struct({**_PLACE, "sentiment": pa.string(), "confidence": pa.float64()})
        ),
    }
)
"""What the models write. `Origins` adds the other columns."""


def read_analyses(location: str) -> Iterator[Analysis]:
    rows = (row for table in open_results(location).tables() for row in table.to_pylist())
    for number, row in enumerate(rows, 1):
        row["aspects"] = tuple(Aspect(**aspect) for aspect in row["aspects"])
        row["categories"] = tuple(Category(**category) for category in row["categories"])
        row["sentences"] = tuple(Sentence(**one) for one in row.get("sentences", ()))  # From 2.
        yield Analysis(**row | {"row": number})


def open_results(location: str) -> ShardedFolder:
    return ShardedFolder(location, FORMAT, VERSION)


class Origins:
    """Each row's number, date and kept columns, which wait in `spool` for the models to finish.

    They are no part of a shard's name, so an inserted row or another --keep-column runs no model
    on the other rows: their shards only have these columns written again.
    """

    def __init__(self, spool: IO[str], kept_columns: Sequence[str]) -> None:
        self._spool, self._kept_columns = spool, kept_columns
        self.rows = self.with_text = 0
        self.first_error: str | None = None

    def noted(self, rows: Iterable[Review | Rejected]) -> Iterator[Review | Rejected]:
        for row in rows:
            self.rows += 1
            if isinstance(row, Review):
                self.with_text += bool(row.text.strip())
                self._spool.write(json.dumps([row.date, row.kept]) + "\n")
            else:
                self.first_error = self.first_error or str(row)
                self._spool.write("[null, {}]\n")
            yield row

    def attach(
        self, shards: Sequence[ShardEntry], folder: OutputFolder, header: dict[str, Any]
    ) -> Iterator[ShardEntry]:
        """Write them into the `shards` that lack them. Publish what this yields."""
        self._spool.seek(0)
        first = 1
        for shard in shards:
            stored = parse_shard(folder.read(shard.name))
            table = stored.select(SCHEMA.names)
            for name, column in self._columns(first, shard.rows).items():
                table = table.append_column(name, column)
            first += shard.rows
            # NaN equals nothing, so only the origins are compared.
            if table.drop_columns(SCHEMA.names).equals(stored.drop_columns(SCHEMA.names)):
                yield shard
                continue
            folder.withdraw_manifest()
            content = serialize_shard(table, shard.name, header)
            yield replace(shard, digest=folder.write_shard(shard.name, content))

    def _columns(self, first: int, rows: int) -> dict[str, pa.Array]:
        dates, kept = zip(*map(json.loads, islice(self._spool, rows)), strict=True)
        columns = {
            "row": pa.array(range(first, first + rows), pa.int64()),
            "date": pa.array(dates, pa.string()),
        }
        if self._kept_columns:  # Parquet has no struct without fields.
            kind = pa.struct(dict.fromkeys(self._kept_columns, pa.string()))
            columns["kept"] = pa.array(kept, kind)
        return columns
