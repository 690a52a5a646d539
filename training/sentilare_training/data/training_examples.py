"""Labelled rows as token sequences with targets, memory-mapped from the cache."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike
from tqdm import tqdm

from sentilare.arrays import Array, bounds_of
from sentilare.batching import chunks
from sentilare.cache import Entry
from sentilare.files import json_digest
from sentilare.inference.encoding import Encoded, ExampleEncoder, Input
from sentilare.inference.heads.head import Head, Supervision
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.tables import knowledge_table
from sentilare.records import Example, Labelled
from sentilare.tasks import SENTIMENT
from sentilare_training.data.dataset import Dataset

_AT_ONCE = 4096
_INPUT_COLUMNS = {"codes": np.uint32, "aspect": np.int32, "vector": np.float32}


class TrainingExample(NamedTuple):
    """An input, and what it teaches each head that it has labels for."""

    input: Input
    supervision: Mapping[str, Supervision]


def encode_cached(
    encoder: ExampleEncoder, annotator: Annotator, examples: Sequence[Example], windows: bool = True
) -> list[Encoded]:
    """Encode examples, keeping their texts' annotations in the cache for later runs."""

    def annotate(texts: list[str]) -> pa.Table:
        def write(path: Path) -> None:
            parts = tqdm(list(chunks(texts, 512)), "Annotating", disable=None, leave=False, delay=2)
            table = pa.concat_tables(map(partial(knowledge_table, annotator), parts))
            pq.write_table(table, path, compression="zstd")

        name = f"{json_digest(asdict(annotator.identity), texts)}.parquet"
        with Entry("annotations-1", name, write) as path:
            return pq.ParquetFile(path).read()

    parts = (encoder.encode(part, annotate, windows=windows) for part in chunks(examples, _AT_ONCE))
    return [text for part in parts for text in part]


class TrainingExamples:
    """A data set in an Arrow file, with a row for each input of the encoder.

    Each item is what takes one place in a batch: all of a row's windows or choices or, with
    `windows_apart`, one of them.
    """

    def __init__(
        self,
        name: str,
        dataset: Dataset,
        heads: Mapping[str, Head],
        encoder: ExampleEncoder,
        annotator: Annotator,
        *,
        windows_apart: bool,
    ) -> None:
        """Open the stored examples. `name` stands for their content, which is encoded if new."""
        self._heads, self._encoder, self._annotator = heads, encoder, annotator

        def write(path: Path) -> None:
            rows = tqdm(
                dataset.rows(), "Encoding", dataset.size, disable=None, leave=False, delay=2
            )
            parts = map(self._record_batch, chunks(rows, _AT_ONCE))
            first = next(parts)
            with pa.ipc.new_file(path, first.schema) as file:
                file.write_batch(first)
                for part in parts:
                    file.write_batch(part)

        self._entry = Entry("lessons-1", f"{name}.arrow", write)
        table = pa.ipc.open_file(pa.memory_map(str(self._entry.path))).read_all()
        self._columns = dict(zip(table.column_names, table.columns, strict=True))
        self.too_long, self.cut = (
            int(np.sum(table[flag].to_numpy())) for flag in ("too_long", "cut")
        )
        starts = table["begins_row"].to_numpy() | windows_apart
        self._bounds = np.append(np.flatnonzero(starts), len(table))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> list[TrainingExample]:
        return list(map(self._example, range(self._bounds[index], self._bounds[index + 1])))

    def _example(self, row: int) -> TrainingExample:
        def cell(column: str) -> Any:
            return self._columns[column][row].values.to_numpy()

        supervision = {
            task: Supervision(
                reads.reshape(-1, 2), cell(f"{task} target").reshape(len(reads) // 2, -1)
            )
            for task in self._heads
            if len(reads := cell(f"{task} reads"))
        }
        parts = {name: cell(name) for name in _INPUT_COLUMNS if name in self._columns}
        return TrainingExample(Input(**parts), supervision)

    def _record_batch(self, rows: list[Labelled]) -> pa.RecordBatch:
        examples, begins_row, too_long, cut = zip(*self._windows(rows), strict=True)
        columns = {
            name: _lists([getattr(example.input, name) for example in examples], dtype)
            for name, dtype in _INPUT_COLUMNS.items()
            if getattr(examples[0].input, name) is not None
        }
        nothing = Supervision(np.empty(0), np.empty(0))
        for task in self._heads:
            reads, targets = zip(*(e.supervision.get(task, nothing) for e in examples), strict=True)
            columns[f"{task} reads"] = _lists(reads, np.int32)
            columns[f"{task} target"] = _lists(targets, np.float32)
        flags = {"begins_row": begins_row, "too_long": too_long, "cut": cut}
        return pa.record_batch(columns | {name: list(values) for name, values in flags.items()})

    def _windows(self, rows: list[Labelled]) -> Iterator[tuple[TrainingExample, bool, bool, bool]]:
        """Yield each input, and whether it begins a row, a row that is too long, and a cut one."""
        inputs = [row.example for row in rows]
        encoded = encode_cached(self._encoder, self._annotator, inputs, windows=False)
        for row, text in zip(rows, encoded, strict=True):
            taught = {t: self._heads[t].supervise(e, text) for t, e in row.tasks.items() if e}
            # A text with nothing but its sentiment is cut for any model, as the paper cuts it.
            first_only = set(row.tasks) == {SENTIMENT}
            cut = text.too_long and (first_only or not self._encoder.tags_words)
            for index, window in enumerate(text.inputs[:1] if first_only else text.inputs):
                example = TrainingExample(window, {task: taught[task][index] for task in taught})
                yield example, not index, text.too_long and not index, cut and not index


def _lists(arrays: Sequence[Array], dtype: DTypeLike) -> pa.Array:
    values = np.concatenate([array.ravel() for array in arrays]).astype(dtype)
    bounds = bounds_of([array.size for array in arrays]).astype(np.int32)
    return pa.ListArray.from_arrays(bounds, values)
