"""A fine-tuned model, ready to answer."""

import logging
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import RLock

import pyarrow as pa
import torch

from sentilare.arrays import Array
from sentilare.batching import chunks
from sentilare.devices import use_gpu
from sentilare.errors import SentilareError
from sentilare.inference.encoding import Annotate, Encoded, ExampleEncoder, UnusableExample
from sentilare.knowledge.encoder import GPU_BATCH_TOKENS
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.models.folding import stock_inputs
from sentilare.models.inference import Forward, Logits, Reading, input_batches, readings, run_batch
from sentilare.models.int8 import int8_forward
from sentilare.records import Aspect, Category, Example, Prediction, Span
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_task_model
from sentilare.tasks import CATEGORIES, CATEGORY_POLARITY, JOINT, SENTIMENT, TERM_POLARITY, TERMS

logger = logging.getLogger(__name__)

_CPU_BATCH_TOKENS = 1024
EXAMPLES_AT_ONCE = 1024

ANNOTATING = RLock()
"""Annotators fill caches as they go, so threads take turns there. Encoders run side by side."""

Known = dict[str, Reading]
"""The texts that a joint model has read. A caller keeps it to ask more of them at no cost."""


class Predictor:
    """A fine-tuned model that answers its task. `sentilare.load` makes one.

    Its public part is `task`, `labels` (the class names), `predict` and `stock_inputs`.
    """

    def __init__(self, folder: Path, *, device: str | None = None, int8: bool = False) -> None:
        source = ModelSource.open(folder)
        self.folder, self.spec, self.annotator = folder, source.spec, source.annotator
        if self.spec.task is None:
            raise SentilareError(
                f"{folder} is pretrained, but has no task yet. "
                f"Give it one with `sentilare finetune --base {folder}`."
            )
        subwords = backbone.subwords_of(backbone.load_tokenizer(source.name), self.spec)
        self._encoder = ExampleEncoder(self.spec, subwords, source.vectors())
        self._device = _device(device, int8)
        with torch.random.fork_rng([]):  # Heads start at random before their weights are read.
            self._model = load_task_model(source, self.spec, trained=True).eval().to(self._device)
        self._forward: Forward = self._model
        if int8:
            self._forward = int8_forward(self._model, self._sample(), source.fingerprint())
        self.heads = self._model.tasks
        self.task: str = self.spec.task
        self.labels: tuple[str, ...] = next(iter(self.heads.values())).labels
        self._unseen_categories: set[str] = set()

    def predict(self, inputs: Iterable[str | Example]) -> list[Prediction]:
        """One prediction for each input, in order. Texts may have any length.

        A task that needs more than a text takes `sentilare.Example`s. A joint model says all
        that it can of a text, or judges the `span` or `category` that an example names.
        """
        return self.predict_and_count_long(_examples(inputs), self.task)[0]

    def stock_inputs(self, inputs: Iterable[str | Example]) -> dict[str, Array]:
        """Padded arrays for this model as `sentilare export` writes it. Long texts are cut."""
        with ANNOTATING:
            encoded = self._encoder.encode(list(_examples(inputs)), self._annotate, windows=False)
        if not encoded:
            raise SentilareError("`stock_inputs` needs at least one input.")
        sequences = [one.codes for example in encoded for one in example.inputs]
        config = self._model.transformer.config
        arrays = stock_inputs(sequences, config.pad_token_id, bool(self._model.tables))
        if not hasattr(config, "type_vocab_size") or (
            self.task == JOINT and not self._model.tables
        ):
            del arrays["token_type_ids"]
        return arrays

    def predict_and_count_long(
        self, examples: Iterable[Example], task: str, known: Known | None = None
    ) -> tuple[list[Prediction], int]:
        predictions, too_long = [], 0
        for chunk in chunks(examples, EXAMPLES_AT_ONCE):
            for example, reading in zip(chunk, self.read(chunk, None, known), strict=True):
                predictions.append(self._answer(task, example, reading))
                too_long += reading.encoded.too_long
        return predictions, too_long

    def answers(
        self,
        examples: Sequence[Example],
        task: str,
        annotate: Annotate | None = None,
        known: Known | None = None,
    ) -> Sequence[Prediction | UnusableExample]:
        """Like `predict`, but an example that the model cannot take costs only its own answer."""
        known = {} if known is None else known
        try:
            read = zip(examples, self.read(examples, annotate, known), strict=True)
            return [self._answer(task, example, reading) for example, reading in read]
        except UnusableExample as fault:
            if len(examples) == 1:
                return [fault]
            halves = examples[: len(examples) // 2], examples[len(examples) // 2 :]
            return [one for half in halves for one in self.answers(half, task, annotate, known)]

    def _annotate(self, texts: list[str]) -> pa.Table:
        return knowledge_table(self.annotator, texts)

    def _encode(self, examples: Sequence[Example], annotate: Annotate | None) -> list[Encoded]:
        with ANNOTATING:
            return self._encoder.encode(examples, annotate or self._annotate)

    def _sample(self) -> list[Encoded]:
        """Inputs of any task, of unlike lengths, from which to trace the model."""
        parts = {"pair": "b", "category": "c", "span": Span(0, 3)}
        examples = [Example(text="a b c " * n, choices=("d",), **parts) for n in (1, 2)]  # type: ignore[arg-type]
        return self._encode(examples, None)

    def read(
        self,
        examples: Sequence[Example],
        annotate: Annotate | None = None,
        known: Known | None = None,
    ) -> list[Reading]:
        if not self.spec.is_joint:
            self._warn_of_unseen_categories(examples)
            return list(self._run(self._encode(examples, annotate)))
        known = {} if known is None else known
        new = {example.text: example for example in examples if example.text not in known}
        known.update(zip(new, self._run(self._encode([*new.values()], annotate)), strict=True))
        return [known[example.text] for example in examples]

    def _run(self, encoded: list[Encoded]) -> Iterator[Reading]:
        budget = _CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS
        logits: dict[int, Logits] = {}
        for inputs in input_batches(encoded, budget):
            logits |= run_batch(self._model, self._forward, inputs, self._device)
        return readings(self._model, encoded, logits)

    def _answer(self, task: str, example: Example, reading: Reading) -> Prediction:
        if task == JOINT and not (example.span or example.category):
            return self._whole_answer(example, reading)
        if task == JOINT:
            task = TERM_POLARITY if example.span else CATEGORY_POLARITY
        if task not in self.heads:
            raise UnusableExample(f"{self.folder} was trained on no labels for {task}.")
        answer = reading.answer(task, self.heads[task], example)
        if task == TERMS and TERM_POLARITY in self.heads and answer.aspects:
            judged = (self._judged_term(one, example, reading) for one in answer.aspects)
            return replace(answer, aspects=tuple(judged))
        return answer

    def _judged_term(self, term: Aspect, example: Example, reading: Reading) -> Aspect:
        asked = Example(text=example.text, span=Span(term.start, term.end))
        verdict = self._answer(TERM_POLARITY, asked, reading)
        polarity = str(verdict.label)
        confidence = term.confidence * verdict.probabilities[polarity]
        return replace(term, polarity=polarity, confidence=confidence)

    def _whole_answer(self, example: Example, reading: Reading) -> Prediction:
        """Its `label` is the sentiment or, failing that head, the spans or the categories."""
        tasks = (task for task in (SENTIMENT, TERMS, CATEGORIES) if task in self.heads)
        answers = {task: self._answer(task, example, reading) for task in tasks}
        chances = answers[CATEGORIES].probabilities if CATEGORIES in answers else {}
        categories = [Category(category=n, confidence=p) for n, p in chances.items() if p > 0.5]
        for index, category in enumerate(categories if CATEGORY_POLARITY in self.heads else ()):
            verdict = self._answer(JOINT, replace(example, category=category.category), reading)
            polarity = str(verdict.label)
            confidence = verdict.probabilities[polarity]
            categories[index] = replace(category, polarity=polarity, confidence=confidence)
        return replace(
            next(iter(answers.values())),
            aspects=answers[TERMS].aspects if TERMS in answers else (),
            categories=tuple(categories),
        )

    def _warn_of_unseen_categories(self, examples: Sequence[Example]) -> None:
        seen = self.spec.categories
        named = {example.category for example in examples if example.category and seen}
        if new := sorted(named - {*seen, *self._unseen_categories}):
            self._unseen_categories.update(new)
            logger.warning(
                "%s never saw the category %s, and may judge it badly. It knows: %s.",
                *(self.folder, ", ".join(map(repr, new[:10])), ", ".join(seen)),
            )


def _examples(inputs: Iterable[str | Example]) -> Iterator[Example]:
    if isinstance(inputs, str):
        raise SentilareError("A model takes a list of texts, not one text. Write `[text]`.")
    return (
        one if isinstance(one, Example) else Example(text=_checked_text(one, index))
        for index, one in enumerate(inputs)
    )


def _checked_text(value: object, index: int) -> str:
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
