"""The stored results of an analysis: Parquet shards that need no model to be read again."""

from collections.abc import Iterator

import pyarrow as pa

from sentilare.corpus import ShardedFolder
from sentilare.records import Analysis, Aspect, Category

FORMAT, VERSION = "sentilare analysis", 1
RESULTS = "results"
_VERDICT = {"polarity": pa.string(), "confidence": pa.float64()}
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "rating": pa.float64(),
        "group": pa.string(),
        "sentiment": pa.string(),
        "confidence": pa.float64(),
        "aspects": pa.list_(
            pa.struct({"term": pa.string(), "start": pa.int32(), "end": pa.int32(), **_VERDICT})
        ),
        "categories": pa.list_(pa.struct({"category": pa.string(), **_VERDICT})),
        "error": pa.string(),
    }
)


def read_analyses(location: str) -> Iterator[Analysis]:
    for table in ShardedFolder(location, FORMAT, VERSION).tables():
        for row in table.to_pylist():
            row["aspects"] = tuple(Aspect(**aspect) for aspect in row["aspects"])
            row["categories"] = tuple(Category(**category) for category in row["categories"])
            yield Analysis(**row)
