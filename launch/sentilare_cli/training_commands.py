"""`pretrain`, `finetune` and `reproduce`."""

from dataclasses import asdict, dataclass

import tyro

from sentilare_training.engine.allocator import tune_memory_for_training
from sentilare_cli.results import Reporting
from sentilare_training.config import FinetuneConfig, PretrainConfig
from sentilare_training.reproduce.config import ReproduceConfig


@dataclass(frozen=True, kw_only=True)
class Pretrain(Reporting, PretrainConfig):
    """Train a backbone on a corpus with the label-aware masked LM, or spliced supervision."""

    def run(self) -> None:
        from sentilare_training.pretrain import pretrain

        tune_memory_for_training()
        self.report(asdict(pretrain(self)))


@dataclass(frozen=True, kw_only=True)
class Finetune(Reporting, FinetuneConfig):
    """Train a model for a task, from raw labelled files."""

    def run(self) -> None:
        from sentilare_training.data.reading import read_data
        from sentilare_training.finetune_aspects import finetune_aspects

        tune_memory_for_training()
        if self.task != "aspects":
            data = read_data(self)  # Before torch, which takes seconds to import.
            from sentilare_training.finetune import finetune

            self.report(asdict(finetune(self, data)))
            return
        tasks = {task: asdict(result) for task, result in finetune_aspects(self).items()}
        totals = {
            name: sum(result[name] for result in tasks.values())
            for name in ("steps", "resumed_from_step")
        }
        self.report({**totals, "tasks": tasks})


@dataclass(frozen=True, kw_only=True)
class Reproduce(ReproduceConfig):
    """Run a table of either paper over several seeds."""

    table: tyro.conf.Positional[str]
    """sentilare-3, -5, -6, -7, -8, -9, -11 or -17, bert-il-2, -3 or -4, or one of ours:
    controls, joint, pretraining."""

    def run(self) -> None:
        from sentilare_training.reproduce.run import reproduce

        tune_memory_for_training()
        print(reproduce(self))
