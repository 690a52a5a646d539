"""Labelled texts as token sequences with targets. A joint model's are memory-mapped."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from sentilare.arrays import Array, bounds_of
from sentilare.batching import chunks
from sentilare.cache import Entry
from sentilare.inference.encoding import Encoded, Input
from sentilare.models.heads.head import Head, Supervision
from sentilare.models.task_model import Lesson
from sentilare.readers.joint import Labelled
from sentilare.records import Example
from sentilare.tasks import SENTIMENT

_SENTENCES_AT_ONCE = 4096


def lessons_of(
    heads: Mapping[str, Head], examples: Mapping[str, Sequence[Example]], encoded: Encoded
) -> list[Lesson]:
    """One for each input of a text, from the text's examples by task."""
    taught = {task: heads[task].supervise(some, encoded) for task, some in examples.items() if some}
    return [
        Lesson(one, {task: parts[index] for task, parts in taught.items()})
        for index, one in enumerate(encoded.inputs)
    ]


class StoredLessons:
    """A row for each window of a sentence, in an Arrow file in the cache."""

    def __init__(
        self,
        name: str,
        heads: Mapping[str, Head],
        sentences: Iterable[Labelled],
        encode: Callable[[list[Example]], list[Encoded]],
        count: int,
    ) -> None:
        """`name` stands for the content: the sentences are read only if it is not yet stored."""
        self._heads = heads

        def write(path: Path) -> None:
            shown = tqdm(sentences, "Encoding", count, disable=None, leave=False, delay=2)
            parts = (self._rows(some, encode) for some in chunks(shown, _SENTENCES_AT_ONCE))
            first = next(parts)
            with pa.ipc.new_file(path, first.schema) as file:
                file.write_batch(first)
                for part in parts:
                    file.write_batch(part)

        self._entry = Entry("lessons-1", f"{name}.arrow", write)
        file = pa.ipc.open_file(pa.memory_map(str(self._entry.path)))
        self._parts = [file.get_batch(index) for index in range(file.num_record_batches)]
        self._bounds = bounds_of(list(map(len, self._parts))).tolist()
        self.too_long = sum(part["too_long"].true_count for part in self._parts)
        self.cut = sum(part["cut"].true_count for part in self._parts)

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __getitem__(self, index: int) -> list[Lesson]:
        number = bisect_right(self._bounds, index) - 1

        def cell(column: str) -> Array:
            values: Array = self._parts[number][column][
                index - self._bounds[number]
            ].values.to_numpy()
            return values

        supervision = {
            task: Supervision(
                cell(f"{task} reads").reshape(-1, 2),
                cell(f"{task} target").reshape(-1, len(head.outputs)),
            )
            for task, head in self._heads.items()
        }
        return [Lesson(Input(cell("codes")), supervision)]

    def _rows(
        self, sentences: list[Labelled], encode: Callable[[list[Example]], list[Encoded]]
    ) -> pa.RecordBatch:
        lessons, too_long, cut = zip(*self._windows(sentences, encode), strict=True)
        columns = {"codes": _lists([lesson.input.codes for lesson in lessons], np.uint32)}
        nothing = Supervision(np.empty(0), np.empty(0))
        for task in self._heads:
            taught = [lesson.supervision.get(task, nothing) for lesson in lessons]
            columns[f"{task} reads"] = _lists([one.reads for one in taught], np.int32)
            columns[f"{task} target"] = _lists([one.target for one in taught], np.float32)
        return pa.record_batch({**columns, "too_long": list(too_long), "cut": list(cut)})

    def _windows(
        self, sentences: list[Labelled], encode: Callable[[list[Example]], list[Encoded]]
    ) -> Iterator[tuple[Lesson, bool, bool]]:
        """A text with nothing but its sentiment is cut, as for a single task."""
        encoded = encode([Example(text=sentence.text) for sentence in sentences])
        for sentence, text in zip(sentences, encoded, strict=True):
            first, *rest = lessons_of(self._heads, sentence.tasks, text)
            cut = text.too_long and set(sentence.tasks) == {SENTIMENT}
            yield first, text.too_long, cut
            yield from ((lesson, False, False) for lesson in rest if not cut)


def _lists(arrays: Sequence[Array], dtype: type[np.generic]) -> pa.Array:
    values = np.concatenate([one.ravel() for one in arrays]).astype(dtype)
    return pa.ListArray.from_arrays(bounds_of([a.size for a in arrays]).astype(np.int32), values)
