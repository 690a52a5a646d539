"""A fine-tuned model, ready to answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import torch

from sentilare.arrays import Array
from sentilare.corpus import knowledge_table
from sentilare.errors import SentilareError
from sentilare.knowledge.encoder import GPU_BATCH_TOKENS, batches_by_length
from sentilare.models import backbone
from sentilare.models.decoding import decode, merged_logits
from sentilare.models.encoding import Encoded, ExampleEncoder, Input
from sentilare.models.folder import Source, task_model
from sentilare.models.int8 import quantize_encoder
from sentilare.models.task_model import TaskModel
from sentilare.records import Example, Prediction

Item = TypeVar("Item")

_CPU_BATCH_TOKENS = 1024
_EXAMPLES_AT_ONCE = 1024


class Predictor:
    """Made by `sentilare.load`."""

    def __init__(self, folder: Path, *, device: str | None = None, int8: bool = False) -> None:
        source = Source.open(folder)
        self._spec = source.spec
        if self._spec.task is None:
            raise SentilareError(
                f"{folder} is pretrained, but has no task yet. "
                f"Give it one with `sentilare finetune --base {folder}`."
            )
        self.task: str = self._spec.task
        self.labels: tuple[str, ...] = self._spec.labels
        self._annotator = source.annotator
        subwords = backbone.subwords_of(backbone.load_tokenizer(source.name), self._spec.spaced_words)
        self._encoder = ExampleEncoder(self._spec, subwords, source.vectors())
        gpu = torch.cuda.is_available() and not int8
        self._device = torch.device(device or ("cuda" if gpu else "cpu"))
        self._model = task_model(source, self._spec, trained=True).eval().to(self._device)
        if int8:
            quantize_encoder(self._model.transformer)

    def predict(self, inputs: Iterable[str | Example]) -> list[Prediction]:
        """One prediction for each input, in order. Texts may have any length.

        A task that needs more than a text takes `sentilare.Example`s.
        """
        if isinstance(inputs, str):
            raise SentilareError("`predict` takes a list of texts. Write `predict([text])`.")
        examples = (Example(text=one) if isinstance(one, str) else one for one in inputs)
        annotate = partial(knowledge_table, self._annotator)
        return [
            prediction
            for chunk in chunks(examples, _EXAMPLES_AT_ONCE)
            for prediction in self._predict(chunk, annotate)[0]
        ]

    def _predict(
        self, examples: Sequence[Example], annotate: Callable[[list[str]], pa.Table]
    ) -> tuple[list[Prediction], list[Encoded]]:
        encoded = self._encoder.encode(examples, annotate)
        inputs = [one for example in encoded for one in example.inputs]
        budget = _CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS
        logits: dict[int, Array] = {}
        for indices in batches_by_length([len(one.codes) for one in inputs], budget):
            batch = [inputs[index] for index in indices]
            rows = logits_by_input(self._model, self._model, batch, self._device)
            logits.update(zip(indices, rows, strict=True))
        merged = logits_by_example(self._model, encoded, logits)
        predictions = [
            decode(self._spec, example.text, one, rows)
            for example, one, rows in zip(examples, encoded, merged, strict=True)
        ]
        return predictions, encoded


@torch.no_grad()
def logits_by_input(
    model: TaskModel, forward: Callable[..., torch.Tensor], inputs: list[Input], device: torch.device
) -> list[Array]:
    """`forward` is the model, or the engine that wraps it."""
    batch = {name: tensor.to(device) for name, tensor in model.collate(inputs).items()}
    sizes = [len(one.focus) if model.task.output == "tags" else 1 for one in inputs]
    return np.split(forward(**batch).cpu().numpy(), np.cumsum(sizes)[:-1])


def logits_by_example(
    model: TaskModel, encoded: Sequence[Encoded], logits: dict[int, Array]
) -> list[Array]:
    """`logits` are by the index of the input, counted through all of `encoded`."""
    ordered = (logits[index] for index in range(len(logits)))
    return [
        merged_logits(model.spec, one, list(islice(ordered, len(one.inputs)))) for one in encoded
    ]


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
