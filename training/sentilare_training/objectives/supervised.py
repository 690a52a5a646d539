"""Learning from labels: batches with targets, and the choice of the best weights on dev."""

from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

import numpy as np

from sentilare.batching import chunks
from sentilare.inference.batch import collate
from sentilare.inference.encoding import ExampleEncoder
from sentilare.inference.heads.head import Head, ModelOutput, Supervision
from sentilare.inference.outputs import Logits, input_batches, model_outputs, run_batch
from sentilare.knowledge.annotator import Annotator
from sentilare.models.batch import Batch, to_tensors
from sentilare.models.runner import torch_runner
from sentilare.models.task_model import TaskModel
from sentilare.tasks import TASKS
from sentilare_eval.gold import Gold
from sentilare_eval.metrics.calibration import fit_temperature
from sentilare_eval.metrics.scoring import score
from sentilare_training.data.batches import rank_shares
from sentilare_training.data.training_examples import TrainingExample, encode_cached
from sentilare_training.engine.plan import EnginePlan
from sentilare_training.engine.ranks import Ranks
from sentilare_training.loop import LoopState

_EVALUATION_TOKENS = 4096


def training_batch(
    heads: Mapping[str, Head], examples: Sequence[TrainingExample], weights: Mapping[str, float]
) -> Batch:
    """Pack examples with their targets. Every head is in it, or ZeRO would miss a gradient."""
    reads, targets = {}, {}
    for task, head in heads.items():
        nothing = Supervision(np.empty((0, 2), int), np.empty((0, head.target_width), np.float32))
        taught = (example.supervision.get(task, nothing) for example in examples)
        reads[task], targets[task] = zip(*taught, strict=True)
    batch = collate([example.input for example in examples], reads)
    for task, rows in batch.heads.items():
        target, weight = np.concatenate(targets[task]), np.array(weights[task], np.float32)
        batch.heads[task] = rows._replace(target=target, weight=weight)
    tensors: Batch = to_tensors(batch)
    return tensors


def micro_batches(
    model: TaskModel, items: Sequence[list[TrainingExample]], ranks: Ranks, plan: EnginePlan
) -> list[Batch]:
    """Build this rank's share of a global batch. Each head's loss is a mean over all of that."""
    heads, counts = model.tasks, dict.fromkeys(model.tasks, 0)
    for example in (example for item in items for example in item):
        for task, supervision in example.supervision.items():
            counts[task] += heads[task].count(supervision.target)
    weights = {task: heads[task].weight / max(1, count) for task, count in counts.items()}
    lengths = np.array([sum(len(example.input.codes) for example in item) for item in items])
    # An empty share runs one item at no weight, since every rank must run every time.
    return [
        training_batch(heads, [example for index in share for example in items[index]], weights)
        if len(share)
        else training_batch(heads, items[0], dict.fromkeys(weights, 0.0))
        for share in rank_shares(lengths, ranks.index, ranks.count, plan.accumulation)
    ]


class Dev:
    """The examples of each task on which the best step is chosen, and its heads calibrated."""

    def __init__(
        self,
        model: TaskModel,
        examples: Gold,
        encoder: ExampleEncoder,
        annotator: Annotator,
        tolerance: float,
    ) -> None:
        self._model, self._examples, self._tolerance = model, examples, tolerance
        self._key = encoder.key
        # An input is run once, however many examples ask about it.
        distinct = {self._key(example): example for task in examples.values() for example in task}
        self._keys = list(distinct)
        self.encoded = encode_cached(encoder, annotator, list(distinct.values()))

    def evaluate(self, run: LoopState, step: int) -> None:
        """Score dev, and keep the weights and their temperatures if they are the best so far."""
        if not step:
            return
        outputs = self._outputs(run)
        tasks = {
            task: score(task, examples, [outputs[self._key(e)].answer(task, e) for e in examples])
            for task, examples in self._examples.items()
        }
        criteria = {task: scores[TASKS[task].criterion] for task, scores in tasks.items()}
        mean = fmean(criteria.values())
        if (own := str(self._model.spec.task)) in tasks:
            scores, names = tasks[own], (TASKS[own].criterion, "macro_f1", "spearman")
            run.log.add(step, "dev", {n: scores[n] for n in names if scores.get(n) is not None})
        else:
            scores = {"mean_score": mean, "tasks": tasks}
            run.log.add(step, "dev", {"mean_score": mean, **criteria})
        highest = run.best.facts.get("highest", -np.inf)
        if mean >= highest - self._tolerance:
            run.best.weights = run.engine.weights()
            run.best.facts = {
                "step": step,
                "scores": scores,
                "temperatures": {t: self._temperature(t, outputs) for t in self._model.tasks},
                "highest": max(highest, mean),
            }

    def _temperature(self, task: str, outputs: Mapping[Hashable, ModelOutput]) -> float:
        head, examples = self._model.tasks[task], self._examples.get(task, [])
        logits = [head.select(example, outputs[self._key(example)]) for example in examples]
        targets = [head.targets(e, outputs[self._key(e)].encoded) for e in examples]
        return fit_temperature(head, logits, targets) if examples else 1.0

    def _outputs(self, run: LoopState) -> dict[Hashable, ModelOutput]:
        """Run dev. Under ZeRO 3 all ranks must run equally often, so some repeat a batch."""
        ranks, heads = run.engine.ranks, self._model.tasks
        runner = torch_runner(run.engine.model, ranks.device)
        mine: dict[int, Logits] = {}
        for turn in chunks(input_batches(self.encoded, _EVALUATION_TOKENS), ranks.count):
            mine |= run_batch(heads, runner, turn[ranks.index % len(turn)])
            ranks.watchdog.note_progress()
        logits = {index: rows for part in ranks.gather(mine) for index, rows in part.items()}
        return dict(zip(self._keys, model_outputs(heads, self.encoded, logits), strict=True))
