"""Fine-tuning's objective: batches of lessons, and the choice of the best weights on dev."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from sentilare.batching import chunks
from sentilare.inference.encoding import Encoded
from sentilare.models.batch import Batch
from sentilare.models.inference import Logits, Reading, input_batches, readings, run_batch
from sentilare.models.task_model import Lesson, TaskModel
from sentilare.records import Example
from sentilare.tasks import TASKS
from sentilare_eval.metrics.calibration import fit_temperature
from sentilare_eval.metrics.scoring import score
from sentilare_training.data.batches import global_batch, rank_shares
from sentilare_training.data.lessons import StoredLessons
from sentilare_training.engine.plan import EnginePlan
from sentilare_training.engine.ranks import Ranks
from sentilare_training.loop import LoopState

_EVALUATION_TOKENS = 4096
# A small dev set's scores move by this much by chance, and a later step is more settled.
_JOINT_NOISE = 0.02


def lesson_batches(
    model: TaskModel, examples: Sequence[list[Lesson]], ranks: Ranks, plan: EnginePlan
) -> list[Batch]:
    """This rank's micro-batches of a global batch. Each head's loss is a mean over all of it."""
    counts = dict.fromkeys(model.tasks, 0)
    for lesson in (lesson for example in examples for lesson in example):
        for task, supervision in lesson.supervision.items():
            counts[task] += model.tasks[task].count(supervision.target)
    weights = {task: 1 / max(1, count) for task, count in counts.items()}
    if model.spec.is_joint:
        weights = {task: weights[task] * head.joint_weight for task, head in model.tasks.items()}
    lengths = np.array([sum(len(one.input.codes) for one in example) for example in examples])
    # An empty share runs one example at no weight, since every rank must run every time.
    return [
        model.collate_lessons([one for index in share for one in examples[index]], weights)
        if len(share)
        else model.collate_lessons(examples[0], dict.fromkeys(weights, 0.0))
        for share in rank_shares(lengths, ranks.index, ranks.count, plan.accumulation)
    ]


@dataclass(frozen=True)
class Supervised:
    model: TaskModel
    lessons: Sequence[list[Lesson]] | StoredLessons
    plan: EnginePlan
    ranks: Ranks

    def batches(self, step: int) -> list[Batch]:
        settings = self.plan.hyperparameters
        chosen = global_batch(step, len(self.lessons), settings.batch_size, settings.seed)
        examples = [self.lessons[index] for index in chosen]
        return lesson_batches(self.model, examples, self.ranks, self.plan)


class Dev:
    """The examples of each task on which the best step is chosen, and its heads calibrated."""

    def __init__(
        self,
        model: TaskModel,
        examples: Mapping[str, list[Example]],
        encode: Callable[[list[Example]], list[Encoded]],
    ) -> None:
        self._model, self._examples = model, examples
        every = [example for some in examples.values() for example in some]
        # A joint model reads a text once, however many examples ask about it.
        keys = [e.text if model.spec.is_joint else number for number, e in enumerate(every)]
        distinct = dict(zip(keys, every, strict=True))
        self.encoded = encode(list(distinct.values()))
        numbers = {key: number for number, key in enumerate(distinct)}
        self._numbers = [numbers[key] for key in keys]

    def evaluate(self, run: LoopState, step: int) -> None:
        if not step:
            return
        read = iter(self._read(run))
        cases = {task: [(e, next(read)) for e in some] for task, some in self._examples.items()}
        tasks = {task: self._scores(task, some) for task, some in cases.items()}
        scores: dict[str, Any]
        if self._model.spec.is_joint:
            logged = {task: tasks[task][TASKS[task].criterion] for task in tasks}
            criterion, mean = "mean_score", fmean(logged.values())
            scores, logged = {criterion: mean, "tasks": tasks}, {criterion: mean, **logged}
        else:
            ((task, scores),) = tasks.items()
            criterion = TASKS[task].criterion
            names = (criterion, "macro_f1", "spearman")
            logged = {name: scores[name] for name in names if scores.get(name) is not None}
        run.log.add(step, "dev", logged)
        best = run.best.facts
        highest = best.get("highest", best["scores"][criterion]) if best else -np.inf
        if scores[criterion] >= highest - _JOINT_NOISE * self._model.spec.is_joint:
            temperatures = dict.fromkeys(self._model.tasks, 1.0)
            temperatures |= {task: self._temperature(task, some) for task, some in cases.items()}
            run.best.facts = {"step": step, "scores": scores, "temperatures": temperatures}
            run.best.facts["highest"] = max(highest, scores[criterion])
            run.best.weights = run.engine.weights()

    def _scores(self, task: str, cases: list[tuple[Example, Reading]]) -> dict[str, Any]:
        head = self._model.tasks[task]
        answers = [reading.answer(task, head, example) for example, reading in cases]
        return score(task, self._examples[task], answers)

    def _temperature(self, task: str, cases: list[tuple[Example, Reading]]) -> float:
        head = self._model.tasks[task]
        logits = [reading.selected(task, head, example) for example, reading in cases]
        targets = [head.targets(example, reading.encoded) for example, reading in cases]
        return fit_temperature(head, logits, targets)

    def _read(self, run: LoopState) -> list[Reading]:
        """Under ZeRO 3 every rank must run equally often, so some repeat a batch of another's."""
        ranks = run.engine.ranks
        mine: dict[int, Logits] = {}
        for turn in chunks(input_batches(self.encoded, _EVALUATION_TOKENS), ranks.count):
            inputs = turn[ranks.index % len(turn)]
            mine |= run_batch(self._model, run.engine.model, inputs, ranks.device)
            ranks.watchdog.note_progress()
        logits = {index: rows for part in ranks.gather(mine) for index, rows in part.items()}
        read = list(readings(self._model, self.encoded, logits))
        return [read[number] for number in self._numbers]
