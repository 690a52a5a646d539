"""sentilare reproduce sentilare-5 --data DIR --rows roberta sentilare --base sentilare=MODEL"""

import logging
import shutil
from dataclasses import dataclass
from itertools import groupby

from sentilare.readers.benchmarks import Splits
from sentilare.records import Result
from sentilare_training.engine.launcher import refuse_ranks
from sentilare_training.reproduce.config import ReproduceConfig
from sentilare_training.reproduce.data import column_splits
from sentilare_training.reproduce.markdown import results_markdown, runs_markdown
from sentilare_training.reproduce.plan import PlannedRun, make_plan
from sentilare_training.reproduce.records import write_record

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReproduceResult(Result):
    markdown: str
    """The table or, for a dry run, the list of its runs."""


def reproduce(config: ReproduceConfig) -> ReproduceResult:
    """Do the runs that have no record yet, and draw up the table."""
    refuse_ranks(
        "reproduce is one process. To use several GPUs, start it once on each, "
        "with different --columns or --rows."
    )
    plan = make_plan(config)
    if config.dry_run:
        return ReproduceResult(markdown=runs_markdown(plan, config))
    if not config.finished_only:
        _do_runs([run for run in plan.runs if not run.record.exists()], config)
    return ReproduceResult(markdown=results_markdown(plan, config))


def _do_runs(runs: list[PlannedRun], config: ReproduceConfig) -> None:
    for column, numbered in groupby(enumerate(runs, 1), lambda pair: pair[1].column):
        # Read again, not kept from planning: a table's benchmarks need not fit in memory together.
        splits = column_splits(column, config.data)
        for number, run in numbered:
            logger.info("Run %d of %d: %s.", number, len(runs), run.record.stem)
            _do_run(run, splits)
            if not config.keep_models:
                shutil.rmtree(run.config.training.out, ignore_errors=True)


def _do_run(run: PlannedRun, splits: Splits | None) -> None:
    # torch and DeepSpeed take seconds to import, and a finished table needs neither.
    from sentilare_training.finetune import finetune

    write_record(run, finetune(run.config, splits))
