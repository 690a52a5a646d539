"""`sentilare finetune`: trains a model for one task, a joint model, or a chain of models."""

import logging
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from sentilare.errors import SentilareError
from sentilare.flags import reconfigure
from sentilare.readers.benchmarks import Splits
from sentilare.readers.examples import tasks_in
from sentilare.readers.options import LabelOptions
from sentilare.records import Result
from sentilare.stored.migrations.runs import read_as_begun
from sentilare.tasks import JOINT, POLARITY_TASKS, SENTIMENT
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.dataset import Dataset
from sentilare_training.data.mixed_files import mixed_dataset
from sentilare_training.data.single_task import read_splits, single_task_dataset
from sentilare_training.engine.run_record import begun_identity
from sentilare_training.presets import FINETUNING

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FinetuneResult(Result):
    """How a fine-tuning run went. A chain has only its totals of steps, and `tasks`."""

    steps: int
    resumed_from_step: int
    best_step: int = 0
    share_too_long: float = 0.0
    """Of the training examples."""
    share_cut: float = 0.0
    """Of the same. Extraction reads a long text in windows, and loses none of it."""
    dev: dict[str, Any] = field(default_factory=dict)
    test: dict[str, Any] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    data_digest: str = ""
    seconds: float = 0.0
    tasks: dict[str, "FinetuneResult"] = field(default_factory=dict)
    """With `--task aspects`, the result of each model of the chain."""

    def to_dict(self) -> dict[str, Any]:
        if not self.tasks:
            return {name: value for name, value in asdict(self).items() if name != "tasks"}
        tasks = {task: result.to_dict() for task, result in self.tasks.items()}
        return {"steps": self.steps, "resumed_from_step": self.resumed_from_step, "tasks": tasks}


def finetune(config: FinetuneConfig, splits: Splits | None = None) -> FinetuneResult:
    """Train on labelled files, or on a benchmark's `splits` in their place."""
    started = time.perf_counter()
    runs = _chain(config) if config.task == "aspects" else [config]
    datasets = [single_task_dataset(run, splits) if splits else read_dataset(run) for run in runs]

    # Only now, so that a mistake in the labels shows without waiting for torch.
    from sentilare_training.objectives.finetuning import train_model

    if config.task != "aspects":
        return train_model(config, datasets[0], started)
    results: dict[str, FinetuneResult] = {}
    for number, (run, dataset) in enumerate(zip(runs, datasets, strict=True), 1):
        logger.info("Task %d of %d: %s.", number, len(runs), run.task)
        results[run.task] = train_model(run, dataset, time.perf_counter())
    return FinetuneResult(
        steps=sum(result.steps for result in results.values()),
        resumed_from_step=sum(result.resumed_from_step for result in results.values()),
        tasks=results,
    )


def read_dataset(config: FinetuneConfig) -> Dataset:
    """Read and check the files of one model's run."""

    def read(options: LabelOptions) -> Dataset:
        if config.task == JOINT:
            return mixed_dataset(config, options)
        return single_task_dataset(config, read_splits(config, options))

    return read_as_begun(read, config.reading, begun_identity(config.training))


def _chain(config: FinetuneConfig) -> list[FinetuneConfig]:
    """Plan a run for each task that the file has labels for, in a subfolder of the task's name."""
    (path,) = config.train_files
    tasks = [task for task in tasks_in(path, config.reading) if task in FINETUNING]
    if not set(tasks) - {SENTIMENT}:
        raise SentilareError(f"{path} has no labelled aspect terms or categories.")
    runs = []
    shared_presets = {preset for task in tasks for preset in FINETUNING[task]}
    for task in tasks:
        model = config.model if task in POLARITY_TASKS else "sentilare"
        changes: dict[str, Any] = {"task": task, "model": model, "out": config.training.out / task}
        changes |= {name: getattr(FinetuneConfig, name) for name in config.ignored(task, model)}
        if config.preset in shared_presets - FINETUNING[task].keys():
            changes["preset"] = None
        runs.append(reconfigure(config, **changes))
    return runs
