"""`sentilare analyze --out`: prep's machinery with models as its workers, and then the report."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa

from sentilare.files import file_digest
from sentilare.inference.analyzer import Analyzer, find_models
from sentilare.inference.spec import HEADER
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Analysis
from sentilare.stored.header import read_header
from sentilare.tasks import CATEGORY_POLARITY, SENTIMENT, TERM_POLARITY
from sentilare_eval.report.command import SETTING, Setting, report_into
from sentilare_eval.report.write import nothing_to_report
from sentilare_prep.config import AnalyzeConfig
from sentilare_prep.jobs.analysis_results import (
    FORMAT,
    RESULTS,
    SCHEMA,
    VERSION,
    Origins,
    read_analyses,
)
from sentilare_prep.shards.job import Job
from sentilare_prep.shards.output import OutputFolder
from sentilare_prep.shards.runner import run_shards


@dataclass(frozen=True, kw_only=True)
class AnalyzeResult:
    rows: int
    unreadable: int
    shards_built: int
    shards_reused: int
    results: str
    report: str


class AnalyzingWorker:
    def __init__(self, int8: bool, folders: Mapping[str, Path]) -> None:
        self._load = partial(Analyzer, folders, int8=int8)
        self._analyzer: Analyzer | None = None

    def draft(self, rows: pa.Table) -> pa.Table:
        return rows

    def finish(self, draft: pa.Table) -> pa.Table:
        self._analyzer = self._analyzer or self._load()
        analyses = self._analyzer.complete([Analysis(**row) for row in draft.to_pylist()])
        return pa.Table.from_pylist([analysis.to_dict() for analysis in analyses], SCHEMA)


def analyze_into(
    out: str, config: AnalyzeConfig, stream: ReviewStream | None = None
) -> AnalyzeResult:
    models, stream = find_models(config.model), stream or config.open_stream()
    distinct = {folder: task for task, folder in models.items()}  # A joint model travels once.
    job = Job(
        header={
            "format": FORMAT,
            "version": VERSION,
            "models": {task: file_digest(folder / HEADER) for task, folder in models.items()},
            "int8": config.int8,
        },
        make_worker=partial(AnalyzingWorker, config.int8),
        folders={task: folder.absolute() for folder, task in distinct.items()},
        uses_gpus=not config.int8,
        worth_ray=sys.maxsize,  # One process already uses all the cores, or the GPU.
    )
    top = OutputFolder(out)
    results = OutputFolder(f"{top.location}/{RESULTS}")
    with results.locked(), TemporaryFile("w+") as spool:
        results.survey(job.header)
        origins = Origins(spool, config.kept_columns)
        run = run_shards(origins.noted(stream), lambda: stream.fraction_read, job, results, config)
        if not origins.with_text:  # Before any earlier results are replaced.
            raise nothing_to_report(origins.rows, origins.first_error)
        labels = {task: read_header(at)[0].task_heads[task].labels for task, at in models.items()}
        setting = Setting(
            title=config.title,
            group_by=config.group_column,
            date_format=config.date_format,
            sentiment_labels=labels.get(SENTIMENT, ()),
            polarity_labels=[*labels.get(TERM_POLARITY, ()), *labels.get(CATEGORY_POLARITY, ())],
        )
        shards = list(origins.attach(run.shards, results, job.header))
        results.publish(job.header | {SETTING: asdict(setting)}, shards, [])
        report = report_into(top, read_analyses(results.location), setting, config)
    return AnalyzeResult(
        rows=report.rows,
        unreadable=report.unreadable,
        shards_built=run.built,
        shards_reused=run.reused,
        results=results.location,
        report=report.report,
    )
