"""The stored results of an analysis: Parquet shards that need no model to be read again."""

from collections.abc import Iterator

import pyarrow as pa

from sentilare.corpus import ShardedFolder
from sentilare.records import Analysis, Aspect, Category, Sentence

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


def read_analyses(location: str) -> Iterator[Analysis]:
    for table in ShardedFolder(location, FORMAT, VERSION).tables():
        for row in table.to_pylist():
            row["aspects"] = tuple(Aspect(**aspect) for aspect in row["aspects"])
            row["categories"] = tuple(Category(**category) for category in row["categories"])
            row["sentences"] = tuple(Sentence(**one) for one in row.get("sentences", ()))  # From 2.
            yield Analysis(**row)
