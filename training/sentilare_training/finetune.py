"""`sentilare finetune`: any task, for SentiLARE, a plain backbone or BERT-IL."""

import gc
import logging
import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch

from sentilare.arrays import Array, bounds_of
from sentilare.batching import batches_by_length, chunks
from sentilare.errors import SentilareError
from sentilare.files import digest
from sentilare.models import backbone
from sentilare.models.aspect_vectors import AspectVectors
from sentilare.models.bert_il import FIELDS, BertIl
from sentilare.models.decoding import decode, targets
from sentilare.models.encoding import Encoded, ExampleEncoder
from sentilare.models.packing import Batch, tensors
from sentilare.models.spec import BertIlSpec
from sentilare.predictor import Predictor, logits_by_example, logits_by_input
from sentilare.readers.benchmarks import Splits
from sentilare.records import Example
from sentilare.stored.folder import ModelSource, ModelWriter
from sentilare.stored.loading import load_task_model
from sentilare.tasks import POLARITY_TASKS, TASKS
from sentilare_eval.calibration import fit_temperature
from sentilare_eval.evaluation import evaluate_examples
from sentilare_eval.scoring import score
from sentilare_training.config import FinetuneConfig
from sentilare_training.data import task_data
from sentilare_training.data.batches import global_batch, rank_shares
from sentilare_training.data.digests import examples_digest, splits_digest
from sentilare_training.engine.checkpoints import Best
from sentilare_training.engine.plan import DeepSpeedConfig
from sentilare_training.engine.ranks import Ranks, training_ranks
from sentilare_training.loop import LoopState, Objective, train
from sentilare_training.presets import finetuning_preset

logger = logging.getLogger(__name__)

_EVALUATION_TOKENS = 4096
_EXAMPLES_AT_ONCE = 16_384


@dataclass(frozen=True, kw_only=True)
class FinetuneResult:
    steps: int
    resumed_from_step: int
    best_step: int
    share_too_long: float
    """Of the training examples."""
    share_cut: float
    """Of the same. Extraction reads a long text in windows, and loses none of it."""
    dev: dict[str, Any]
    test: dict[str, Any] | None
    settings: dict[str, Any]
    data_digest: str
    seconds: float


def finetune(config: FinetuneConfig, splits: Splits | None = None) -> FinetuneResult:
    """`splits` stand in for the config's files."""
    gc.collect()  # DeepSpeed leaves an earlier run's parameters in reference cycles, on the GPU.
    started, splits = time.perf_counter(), splits or task_data.read_splits(config)
    with training_ranks(config) as ranks:
        job = Finetuning(config, splits, ranks)
        objective = job.objective()
        run = train(objective, config, ranks)
        test = ranks.on_first(job.test_scores) if splits.test else None
    return FinetuneResult(
        steps=run.steps,
        resumed_from_step=run.resumed_from,
        best_step=run.best.facts["step"],
        share_too_long=job.share_too_long,
        share_cut=0.0 if job.task.output == "tags" else job.share_too_long,
        dev=run.best.facts["scores"],
        test=test,
        settings={**objective.identity, **asdict(objective.plan.hyperparameters)},
        data_digest=splits_digest(job.splits),
        seconds=time.perf_counter() - started,
    )


class Finetuning:
    def __init__(self, config: FinetuneConfig, splits: Splits, ranks: Ranks) -> None:
        self.config, self.ranks, self.task = config, ranks, TASKS[config.task]
        deepspeed = DeepSpeedConfig(config.ds_config, ranks.device.type == "cuda")
        preset = finetuning_preset(config)
        labels = task_data.label_set(splits, config)
        self.splits = splits._replace(train=task_data.sampled(splits.train, config))
        self.source = ModelSource.of_base(config.base)
        self.vectors = _aspect_vectors(config, self.splits.train)
        self.spec = replace(
            self.source.spec,
            task=config.task,
            labels=labels,
            max_length=self.source.checked_length(config.max_length, preset.max_length),
            categories=task_data.categories_of(splits.train),
            none_class=config.none_class,
            mark_mention=config.mark_mention,
            bert_il=_bert_il_spec(config, self.vectors),
            temperature=1.0,
        )
        self.plan = deepspeed.plan(config, preset, len(self.splits.train), ranks.count)
        self.tokenizer = backbone.load_tokenizer(config.base)
        self.writer = ModelWriter(config.out, self.tokenizer, self.source.annotator, self.vectors)
        torch.manual_seed(config.seed)
        self.model = load_task_model(self.source, self.spec, trained=False)

        self.train = self._encode(self.splits.train, windows=False)
        self.dev = self._encode(self.splits.dev, windows=True)
        self._encode(self.splits.test, windows=True)  # An unusable example must show now.
        if isinstance(self.model, BertIl):
            for encoded in (self.train, self.dev):
                self.model.to(ranks.device).run_frozen_layers(encoded, ranks.device)
        self.targets = list(map(partial(targets, self.spec), self.splits.train, self.train))
        self.share_too_long = sum(one.too_long for one in self.train) / len(self.train)
        logger.info(
            "%d examples to train on and %d in dev. %.1f%% are longer than %d tokens%s.",
            *(len(self.train), len(self.dev), 100 * self.share_too_long, self.spec.max_length),
            ""
            if not self.share_too_long
            else ", and are " + ("split" if self.task.output == "tags" else "cut"),
        )

    def objective(self) -> Objective:
        an_epoch = ceil(len(self.train) / self.plan.hyperparameters.batch_size)
        eval_every = self.config.eval_every or an_epoch
        identity = {
            "train": examples_digest(self.splits.train),
            "dev": examples_digest(self.splits.dev),
            "base": self.source.fingerprint(),
            "glove": self.vectors and digest(self.vectors.vectors.tobytes()),
            "eval_every": eval_every,
            **{name: value for name, value in asdict(self.spec).items() if name != "temperature"},
        }
        return Objective(
            model=self.model,
            plan=self.plan,
            identity=identity,
            batches=self.batches,
            evaluate=self.evaluate,
            eval_every=eval_every,
            writer=self.writer,
            keeps_best=True,
            export=self.export,
        )

    def batches(self, step: int) -> list[Batch]:
        settings = self.plan.hyperparameters
        chosen = global_batch(step, len(self.train), settings.batch_size, settings.seed)
        lengths = np.array([sum(len(one.codes) for one in self.train[i].inputs) for i in chosen])
        weight = 1 / max(1, sum(len(self.targets[i]) for i in chosen))
        shares = rank_shares(lengths, self.ranks.index, self.ranks.count, self.plan.accumulation)
        # An empty share runs one example at no weight, since every rank must run every time.
        return [
            self._batch(chosen[share], weight) if len(share) else self._batch(chosen[:1], 0.0)
            for share in shares
        ]

    def evaluate(self, run: LoopState, step: int) -> None:
        if not step:
            return
        logits = self._dev_logits(run)
        examples = self.splits.dev
        predictions = list(
            map(partial(decode, self.spec), [e.text for e in examples], self.dev, logits)
        )
        scores = score(self.task.name, examples, predictions)
        run.log.add(
            step, "dev", {name: scores[name] for name in _logged(scores, self.task.criterion)}
        )
        best = run.best.facts
        if not best or scores[self.task.criterion] >= best["scores"][self.task.criterion]:
            answers = list(map(partial(targets, self.spec), examples, self.dev))
            temperature = fit_temperature(self.task.output, logits, answers)
            run.best.facts = {"step": step, "scores": scores, "temperature": temperature}
            run.best.weights = run.engine.weights()

    def export(self, weights: dict[str, torch.Tensor], best: Best) -> None:
        self.model.spec = replace(self.spec, temperature=best.facts["temperature"])
        self.writer.write(self.model, weights)

    def test_scores(self) -> dict[str, Any]:
        """By the saved model, exactly as `evaluate` would."""
        model = Predictor(self.config.out, device=str(self.ranks.device))
        return evaluate_examples(model, self.splits.test, self.config.test or "test")

    def _encode(self, examples: list[Example], *, windows: bool) -> list[Encoded]:
        subwords = backbone.subwords_of(self.tokenizer, self.spec.spaced_words)
        encoder = ExampleEncoder(self.spec, subwords, self.vectors)
        annotate = partial(task_data.cached_knowledge, self.source.annotator)
        return [
            one
            for part in chunks(examples, _EXAMPLES_AT_ONCE)
            for one in encoder.encode(part, annotate, windows=windows)
        ]

    def _batch(self, examples: Array, weight: float) -> Batch:
        inputs = [self.train[index].inputs for index in examples]
        extras = {
            "target": np.concatenate([self.targets[index] for index in examples]),
            "weight": np.array(weight, np.float32),
        }
        if self.task.output == "choice":
            counts = np.array([len(choices) for choices in inputs])
            columns = np.arange(counts.max())
            rows = bounds_of(counts)[:-1, None] + columns
            extras["choices"] = np.where(columns < counts[:, None], rows, -1)
        return self.model.collate([one for some in inputs for one in some]) | tensors(**extras)

    def _dev_logits(self, run: LoopState) -> list[Array]:
        """Under ZeRO 3 every rank must run equally often, so some repeat a batch of another's."""
        inputs = [one for example in self.dev for one in example.inputs]
        batches = list(batches_by_length([len(one.codes) for one in inputs], _EVALUATION_TOKENS))
        mine: dict[int, Array] = {}
        for turn in chunks(batches, self.ranks.count):
            indices = turn[self.ranks.index % len(turn)]
            batch = [inputs[index] for index in indices]
            rows = logits_by_input(self.model, run.engine.model, batch, self.ranks.device)
            self.ranks.watchdog.note_progress()
            mine.update(zip(indices, rows, strict=True))
        logits = {index: rows for part in self.ranks.gather(mine) for index, rows in part.items()}
        return logits_by_example(self.model, self.dev, logits)


def _logged(scores: dict[str, Any], criterion: str) -> list[str]:
    return [criterion, *(name for name in ("macro_f1", "spearman") if scores.get(name) is not None)]


def _aspect_vectors(config: FinetuneConfig, examples: list[Example]) -> AspectVectors | None:
    if config.model != "bert-il":
        return None
    if config.task not in POLARITY_TASKS:
        raise SentilareError("--model bert-il is for aspect-polarity and category-polarity.")
    if config.il_mode in ("no-glove", "baseline"):
        return None
    if not config.glove:
        raise SentilareError("BERT-IL needs --glove FILE, or else --il-mode no-glove.")
    aspects = (e.text[e.span.start : e.span.end] if e.span else e.category or "" for e in examples)
    return AspectVectors.from_glove(config.glove, aspects)


def _bert_il_spec(config: FinetuneConfig, vectors: AspectVectors | None) -> BertIlSpec | None:
    if config.model != "bert-il":
        return None
    return BertIlSpec(
        mode=config.il_mode,
        trained_layers=FIELDS if config.il_layers == "top-five" else 0,
        glove_width=vectors.vectors.shape[1] if vectors else 0,
    )
