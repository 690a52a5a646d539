"""A fine-tuned model, ready to answer."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from sentilare.arrays import Array
from sentilare.batching import batches_by_length, chunks
from sentilare.devices import use_gpu
from sentilare.errors import SentilareError
from sentilare.knowledge.encoder import GPU_BATCH_TOKENS
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.models.decoding import decode, merged_logits
from sentilare.models.encoding import Annotate, Encoded, ExampleEncoder, Input, UnusableExample
from sentilare.models.folding import stock_inputs
from sentilare.models.int8 import quantize_encoder
from sentilare.models.packing import on_device
from sentilare.models.task_model import TaskModel
from sentilare.records import Example, Prediction
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_task_model

_CPU_BATCH_TOKENS = 1024
EXAMPLES_AT_ONCE = 1024


class Predictor:
    """Made by `sentilare.load`. Its public part is `task`, `labels`, `predict`, `stock_inputs`."""

    def __init__(self, folder: Path, *, device: str | None = None, int8: bool = False) -> None:
        source = ModelSource.open(folder)
        self.spec = source.spec
        if self.spec.task is None:
            raise SentilareError(
                f"{folder} is pretrained, but has no task yet. "
                f"Give it one with `sentilare finetune --base {folder}`."
            )
        self.task: str = self.spec.task
        self.labels: tuple[str, ...] = self.spec.labels
        self.annotator = source.annotator
        subwords = backbone.subwords_of(
            backbone.load_tokenizer(source.name), self.spec.spaced_words
        )
        self._encoder = ExampleEncoder(self.spec, subwords, source.vectors())
        self._device = _device(device, int8)
        self._model = load_task_model(source, self.spec, trained=True).eval().to(self._device)
        if int8:
            quantize_encoder(self._model.transformer)

    def predict(self, inputs: Iterable[str | Example]) -> list[Prediction]:
        """One prediction for each input, in order. Texts may have any length.

        A task that needs more than a text takes `sentilare.Example`s.
        """
        return self.predict_and_count_long(_examples(inputs))[0]

    def stock_inputs(self, inputs: Iterable[str | Example]) -> dict[str, Array]:
        """Padded arrays for this model as `sentilare export` writes it. Long texts are cut."""
        encoded = self._encoder.encode(list(_examples(inputs)), self._annotate, windows=False)
        if not encoded:
            raise SentilareError("`stock_inputs` needs at least one input.")
        sequences = [one.codes for example in encoded for one in example.inputs]
        config = self._model.transformer.config
        arrays = stock_inputs(sequences, config.pad_token_id, bool(self._model.tables))
        if not hasattr(config, "type_vocab_size"):
            del arrays["token_type_ids"]
        return arrays

    def predict_and_count_long(self, examples: Iterable[Example]) -> tuple[list[Prediction], int]:
        predictions, too_long = [], 0
        for chunk in chunks(examples, EXAMPLES_AT_ONCE):
            encoded = self._encoder.encode(chunk, self._annotate)
            predictions += self._predict(chunk, encoded)
            too_long += sum(one.too_long for one in encoded)
        return predictions, too_long

    def answers(
        self, examples: Sequence[Example], annotate: Annotate | None = None
    ) -> Sequence[Prediction | UnusableExample]:
        """Like `predict`, but an example that the model cannot take costs only its own answer."""
        try:
            encoded = self._encoder.encode(examples, annotate or self._annotate)
        except UnusableExample as fault:
            if len(examples) == 1:
                return [fault]
            halves = examples[: len(examples) // 2], examples[len(examples) // 2 :]
            return [answer for half in halves for answer in self.answers(half, annotate)]
        return self._predict(examples, encoded)

    def _annotate(self, texts: list[str]) -> pa.Table:
        return knowledge_table(self.annotator, texts)

    def _predict(self, examples: Sequence[Example], encoded: list[Encoded]) -> list[Prediction]:
        inputs = [one for example in encoded for one in example.inputs]
        budget = _CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS
        logits: dict[int, Array] = {}
        for indices in batches_by_length([len(one.codes) for one in inputs], budget):
            batch = [inputs[index] for index in indices]
            rows = logits_by_input(self._model, self._model, batch, self._device)
            logits.update(zip(indices, rows, strict=True))
        merged = logits_by_example(self._model, encoded, logits)
        return [
            decode(self.spec, example.text, one, rows)
            for example, one, rows in zip(examples, encoded, merged, strict=True)
        ]


def _examples(inputs: Iterable[str | Example]) -> Iterator[Example]:
    if isinstance(inputs, str):
        raise SentilareError("A model takes a list of texts, not one text. Write `[text]`.")
    return (
        one if isinstance(one, Example) else Example(text=checked_text(one, index))
        for index, one in enumerate(inputs)
    )


def checked_text(value: object, index: int) -> str:
    if not isinstance(value, str):
        raise SentilareError(f"The input at index {index} is {reprlib.repr(value)}, not a text.")
    return value


def _device(name: str | None, int8: bool) -> torch.device:
    try:
        gpu = not (name or int8) and use_gpu()
        device = torch.empty(0, device=name or ("cuda" if gpu else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise SentilareError(f"Cannot use the device {name!r}: {error}") from error
    if int8 and device.type != "cpu":
        raise SentilareError(f"int8 runs on the CPU only, not on {name}.")
    return device


@torch.no_grad()
def logits_by_input(
    model: TaskModel,
    forward: Callable[..., torch.Tensor],
    inputs: list[Input],
    device: torch.device,
) -> list[Array]:
    """`forward` is the model, or the engine that wraps it."""
    batch = on_device(model.collate(inputs), device)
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
