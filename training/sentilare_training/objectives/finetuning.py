"""`sentilare finetune`: any task or a joint model, for SentiLARE, a plain backbone or BERT-IL."""

import gc
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from math import ceil
from typing import Any

import torch

from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.files import digest, json_digest
from sentilare.inference.analyzer import Analyzer
from sentilare.inference.aspect_vectors import AspectVectors
from sentilare.inference.encoding import Encoded, ExampleEncoder
from sentilare.inference.predictor import Predictor
from sentilare.inference.spec import BertIlSpec, HeadSpec
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.models.bert_il import FIELDS, BertIl
from sentilare.models.task_model import Lesson
from sentilare.records import Example
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_task_model
from sentilare.stored.writer import ModelWriter
from sentilare.tasks import POLARITY_TASKS
from sentilare_eval.evaluation import evaluate_examples, evaluate_tasks
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.joint_data import JointData
from sentilare_training.data.lessons import StoredLessons, lessons_of
from sentilare_training.data.reading import Data
from sentilare_training.data.task_data import TaskData, cached_knowledge
from sentilare_training.engine.checkpoints import Best
from sentilare_training.engine.plan import DeepSpeedConfig
from sentilare_training.engine.ranks import Ranks, training_ranks
from sentilare_training.engine.run_folder import annotator_version
from sentilare_training.finetune import FinetuneResult
from sentilare_training.loop import Objective, train
from sentilare_training.objectives.supervised import Dev, Supervised
from sentilare_training.presets import finetuning_preset, joint_preset

logger = logging.getLogger(__name__)

_EXAMPLES_AT_ONCE = 16_384
_JOINT_EVALUATIONS = 5


def train_model(config: FinetuneConfig, data: Data, started: float) -> FinetuneResult:
    gc.collect()  # DeepSpeed leaves an earlier run's parameters in reference cycles, on the GPU.
    with training_ranks(config.training) as ranks:
        job = Finetuning(config, data, ranks)
        objective = job.objective()
        run = train(objective, config.training, ranks)
        test = ranks.on_first(job.test_scores) if data.test else None
    return FinetuneResult(
        steps=run.steps,
        resumed_from_step=run.resumed_from,
        best_step=run.best.facts["step"],
        share_too_long=job.too_long / data.size,
        share_cut=job.cut / data.size,
        dev=run.best.facts["scores"],
        test=test,
        settings={**objective.identity, **asdict(objective.plan.hyperparameters)},
        data_digest=data.digest,
        seconds=time.perf_counter() - started,
    )


class Finetuning:
    def __init__(self, config: FinetuneConfig, data: TaskData | JointData, ranks: Ranks) -> None:
        self.config, self.data, self.ranks = config, data, ranks
        deepspeed = DeepSpeedConfig(config.training.ds_config, ranks.device.type == "cuda")
        version = ranks.on_first(partial(annotator_version, config.training))
        self.source = ModelSource.of_base(config.training.base, version)
        if isinstance(data, JointData):
            preset = joint_preset(backbone.load_config(config.training.base).hidden_size, data.size)
            self.vectors, head, heads = None, HeadSpec(), data.heads
        else:
            preset = finetuning_preset(config)
            self.vectors, head, heads = _aspect_vectors(config, data.train), data.head, {}
        self.spec = replace(
            self.source.spec,
            task=config.task,
            max_length=self.source.checked_length(config.training.max_length, preset.max_length),
            none_class=config.none_class,
            mark_mention=config.mark_mention,
            bert_il=_bert_il_spec(config, self.vectors),
            heads=heads,
            **asdict(head),
        )
        deepspeed.plan(config.training, preset, data.size, ranks.count)  # A conflict must show now.
        self.tokenizer = backbone.load_tokenizer(config.training.base)
        subwords = backbone.subwords_of(self.tokenizer, self.spec)
        self._encoder = ExampleEncoder(self.spec, subwords, self.vectors)
        self.writer = ModelWriter(
            config.training.out, self.tokenizer, self.source.annotator, self.vectors
        )
        torch.manual_seed(config.training.seed)
        self.model = load_task_model(self.source, self.spec, trained=False)

        self.lessons = self._stored(data) if isinstance(data, JointData) else self._in_memory(data)
        self.dev = Dev(self.model, data.dev, self._encode)
        self._run_frozen_layers(self.dev.encoded)
        for examples in data.test.values():
            self._encode(examples)  # An unusable example must show now.
        self.plan = deepspeed.plan(config.training, preset, len(self.lessons), ranks.count)
        logger.info(
            "%d examples to train on and %d in dev. %.1f%% are longer than %d tokens%s.",
            *(data.size, len(self.dev.encoded), 100 * self.too_long / data.size),
            self.spec.max_length,
            f", and are {'cut' if self.cut else 'split'}" if self.too_long else "",
        )

    def objective(self) -> Objective:
        an_epoch = ceil(len(self.lessons) / self.plan.hyperparameters.batch_size)
        epochs = ceil(self.plan.hyperparameters.steps / an_epoch)
        # Over many short epochs, a joint model would spend longer on dev than on learning.
        between = ceil(epochs / _JOINT_EVALUATIONS) if self.spec.is_joint else 1
        eval_every = self.config.training.eval_every or between * an_epoch
        identity = {
            **self.data.identity,
            "base": self.source.fingerprint(),
            "glove": self.vectors and digest(self.vectors.vectors.tobytes()),
            "eval_every": eval_every,
            **{name: value for name, value in self.spec.to_json().items() if name != "temperature"},
        }
        return Objective(
            model=self.model,
            plan=self.plan,
            identity=identity,
            batches=Supervised(self.model, self.lessons, self.plan, self.ranks).batches,
            evaluate=self.dev.evaluate,
            eval_every=eval_every,
            writer=self.writer,
            keeps_best=True,
            export=self.export,
        )

    def export(self, weights: dict[str, torch.Tensor], best: Best) -> None:
        facts = best.facts  # An older checkpoint has a single temperature.
        temperatures = facts.get("temperatures") or {self.config.task: facts["temperature"]}
        self.model.spec = self.spec.calibrated(temperatures)
        self.writer.write(self.model, weights)

    def test_scores(self) -> dict[str, Any]:
        """By the saved model, exactly as `evaluate` would."""
        model, task = (
            Predictor(self.config.training.out, device=str(self.ranks.device)),
            self.config.task,
        )
        place = self.config.test or "test"
        if self.spec.is_joint:
            return evaluate_tasks(Analyzer(model), self.data.test, place)
        return evaluate_examples(model, task, self.data.test[task], place)

    def _stored(self, data: JointData) -> Sequence[list[Lesson]] | StoredLessons:
        annotate = partial(knowledge_table, self.source.annotator)
        name = json_digest(
            data.identity["train"], self.spec.to_json(), self._encoder.subwords.digest
        )
        encode = partial(self._encoder.encode, annotate=annotate)
        lessons = StoredLessons(name, self.model.tasks, data.sentences(), encode, data.size)
        self.too_long, self.cut = lessons.too_long, lessons.cut
        return lessons

    def _in_memory(self, data: TaskData) -> Sequence[list[Lesson]]:
        task, encoded = self.config.task, self._encode(data.train, windows=False)
        self._run_frozen_layers(encoded)
        self.too_long = sum(one.too_long for one in encoded)
        self.cut = 0 if self.model.tasks[task].by_token else self.too_long
        return [
            lessons_of(self.model.tasks, {task: [example]}, one)
            for example, one in zip(data.train, encoded, strict=True)
        ]

    def _encode(self, examples: list[Example], *, windows: bool = True) -> list[Encoded]:
        annotate = partial(cached_knowledge, self.source.annotator)
        return [
            one
            for part in chunks(examples, _EXAMPLES_AT_ONCE)
            for one in self._encoder.encode(part, annotate, windows=windows)
        ]

    def _run_frozen_layers(self, encoded: list[Encoded]) -> None:
        if isinstance(self.model, BertIl):
            self.model.to(self.ranks.device).run_frozen_layers(encoded, self.ranks.device)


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
