"""Runs `analyze`, which without --out prints its results as they come."""

import json
import logging
import sys

from sentilare.records import Result
from sentilare_eval.report.config import AnalyzeConfig

logger = logging.getLogger(__name__)


def analyze(config: AnalyzeConfig) -> Result | None:
    from sentilare_eval.report.command import write_analysis

    if config.out:
        return write_analysis(config)
    _print_analyses(config)
    return None


def _print_analyses(config: AnalyzeConfig) -> None:
    """Print a JSON line for each input, for an analysis with no --out."""
    from tqdm import tqdm

    from sentilare_eval.report.command import open_reviews, stream_analyses

    reviews, unreadable = open_reviews(config), 0
    analyses = stream_analyses(config, reviews)
    # Where the lines go to the same terminal, they show the progress, and a bar would cut them.
    with tqdm(
        unit=" rows",
        smoothing=0.05,
        mininterval=0.5 if sys.stderr.isatty() else 30,
        disable=sys.stdout.isatty() and sys.stderr.isatty(),
    ) as bar:
        for analysis in analyses:
            unreadable += analysis.error is not None
            print(json.dumps(analysis.to_dict()))
            bar.total = reviews.likely_rows
            bar.update()
        bar.total = bar.n
    if unreadable:
        logger.warning("%d rows could not be read. Their results name the cause.", unreadable)
