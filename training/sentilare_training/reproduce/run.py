"""`sentilare reproduce`: does the runs that a table lacks, and draws up the table."""

import logging
from dataclasses import dataclass
from itertools import groupby

from sentilare.records import Result
from sentilare.stored.output import check_free, discard
from sentilare_training.engine.launcher import refuse_ranks
from sentilare_training.finetune import finetune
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
        return ReproduceResult(markdown=runs_markdown(plan))
    if not config.finished_only:
        _do_runs([run for run in plan.runs if not run.record.exists()], config)
    return ReproduceResult(markdown=results_markdown(plan))


def _do_runs(runs: list[PlannedRun], config: ReproduceConfig) -> None:
    check_free(config.out, ["models/", *(run.record.name for run in runs)])
    for column, numbered in groupby(enumerate(runs, 1), lambda pair: pair[1].column):
        # Read again, not kept from planning: a table's benchmarks need not fit in memory together.
        splits = column_splits(column, config.data)
        for number, run in numbered:
            logger.info("Run %d of %d: %s.", number, len(runs), run.record.stem)
            write_record(run, finetune(run.config, splits))
            if not config.keep_models:
                discard(run.config.training.out)
