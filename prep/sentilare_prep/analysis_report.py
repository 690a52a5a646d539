"""Writes the report of an analysis from its stored results. It runs no model."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from sentilare.records import Analysis
from sentilare.tasks import CATEGORY_POLARITY, SENTIMENT, TERM_POLARITY
from sentilare_eval.report import write_report
from sentilare_prep.analysis_results import read_analyses
from sentilare_prep.config import AnalyzeConfig
from sentilare_prep.shards.output import OutputFolder


def report_into(
    results: str, top: OutputFolder, config: AnalyzeConfig, labels: dict[str, tuple[str, ...]]
) -> int:
    """Returns the number of unreadable rows."""
    unreadable = 0

    def counted() -> Iterator[Analysis]:
        nonlocal unreadable
        for analysis in read_analyses(results):
            unreadable += analysis.error is not None
            yield analysis

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_report(
            counted(),
            folder,
            title=config.title,
            group_by=config.group_by,
            sentiment_labels=labels.get(SENTIMENT, ()),
            polarity_labels=labels.get(TERM_POLARITY) or labels.get(CATEGORY_POLARITY, ()),
        )
        for path in folder.iterdir():
            top.write(path.name, path.read_bytes())
    return unreadable
