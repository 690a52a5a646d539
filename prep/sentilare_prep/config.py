"""The settings of prep, and of the analysis that runs on its machinery."""

import logging
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sentilare.errors import SentilareError
from sentilare.flags import OneOrMore, several
from sentilare.knowledge.identity import Attention, Version
from sentilare.readers.options import ReadOptions

if TYPE_CHECKING:
    from sentilare.readers.reviews import ReviewStream
    from sentilare_eval.report.themes import Theme

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class PoolOptions:
    workers: int | None = None
    """How many CPU actors to run. By default one for each core, or none for a small input."""
    address: str | None = None
    """The Ray cluster to join, such as `auto`. Without it, Ray runs on this machine alone."""
    shard_rows: int = 512
    """The mean number of rows in a shard."""

    def __post_init__(self) -> None:
        for flag, value in (("--workers", self.workers), ("--shard-rows", self.shard_rows)):
            if value is not None and value < 1:
                raise SentilareError(f"{flag} must be at least 1, not {value}.")


@dataclass(frozen=True, kw_only=True)
class KnowledgeOptions:
    attention: Attention = "paper"
    """How senses are weighted: as in the paper, as in its released code, or by rank alone."""
    knowledge: Path | None = None
    """A folder from `sentilare knowledge build`, in place of the built-in pack."""
    fast: bool = False
    """Encode only the sentences of words whose sign is in doubt, and give up the proof."""


@dataclass(frozen=True, kw_only=True)
class PrepConfig:
    reading: ReadOptions
    annotation: KnowledgeOptions
    pool: PoolOptions
    inputs: tuple[str, ...]
    """Files, archives, folders or globs of reviews, as paths or s3:// URIs."""
    out: str
    """The corpus folder, as a path or an s3:// URI. A rerun redoes only what has changed."""
    annotator: Version | None = None
    """2 is made for reviews, and 1 splits and tags as NLTK does. By default a new corpus gets 2,
    and one that exists keeps its own."""
    max_rejected: str | None = None
    """How many bad rows to allow: a number of rows, or a share such as 20%. By default the run
    fails past both 10 rows and 5%."""


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    title: str | None = None
    """The report's heading."""
    min_confidence: float = 0.6
    """Leave out of the report what the model is less sure of. The stored results keep it."""
    themes: Path | None = None
    """An edited copy of a report's themes.json, to merge, rename or hide themes."""
    date_format: str | None = None
    """How dates are written, where that isn't evident: day-first, month-first, or a pattern for
    Python's strptime."""

    def checked_themes(self) -> "list[Theme]":
        """The user's themes. All these flags are checked here, before any heavy work."""
        from sentilare_eval.report.dates import check_date_format
        from sentilare_eval.report.themes import read_themes

        if not 0 <= self.min_confidence <= 1:
            raise SentilareError(
                f"--min-confidence is from 0 to 1, such as 0.7, not {self.min_confidence:g}."
            )
        check_date_format(self.date_format)
        return read_themes(self.themes) if self.themes else []


@dataclass(frozen=True, kw_only=True)
class ReportConfig(ReportOptions):
    folder: str
    """The --out of analyze."""
    group_by: OneOrMore = ()
    """A column that --keep-column kept, to break the report down by."""
    date_field: str | None = None
    """A column that --keep-column kept, to take the dates from."""


@dataclass(frozen=True, kw_only=True)
class AnalyzeConfig(ReportOptions, PoolOptions, ReadOptions):
    inputs: tuple[str, ...]
    """Reviews, in any form that prep reads. `-` is standard input."""
    model: tuple[Path, ...] = ()
    """The --out of `learn`, or fine-tuned models, or a folder from `finetune --task aspects`."""
    out: str | None = None
    """A folder for Parquet results and an HTML report. Without it, JSON lines go to stdout."""
    group_by: OneOrMore = ()
    """An input column to keep with each result, and to break the report down by."""
    date_field: str | None = None
    """The column or key that holds the date, if it has no common name such as date or timestamp."""
    keep_column: OneOrMore = ()
    """An input column to keep with each result, and in mentions.csv."""
    shard_rows: int = 128
    """The mean number of rows in a shard, which is also the step of the progress bar."""
    int8: bool = False
    """Run the models in 8 bits on the CPU, which is faster and nearly as accurate."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.workers or self.address) and not self.out:
            raise SentilareError("--workers and --address write Parquet, so they need --out.")

    @cached_property
    def group_column(self) -> str | None:
        return last_group(self.group_by)

    @cached_property
    def kept_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(several(self.keep_column)))

    def open_stream(self) -> "ReviewStream":
        """It is checked here, with the report's flags, before any model loads."""
        from sentilare.readers.reviews import ReviewStream

        if not self.inputs:
            raise SentilareError(
                "Name the reviews first: sentilare analyze INPUT... --model DIR..."
            )
        if not self.model:
            raise SentilareError(
                "Name a model with --model. To make one from these reviews, with no labels: "
                f"sentilare learn {shlex.join(self.inputs)} --out runs/model"
            )
        self.checked_themes()
        if not self.out and (self.themes or self.min_confidence != ReportOptions.min_confidence):
            logger.warning(
                "--themes and --min-confidence shape only the report, which needs --out."
            )
        return ReviewStream(
            self.inputs,
            self,
            keep_empty=True,
            group_by=self.group_column,
            exclude=self.out,
            dated=True,
            date_field=self.date_field,
            keep_columns=self.kept_columns,
        ).checked()


def last_group(given: OneOrMore) -> str | None:
    *others, last = several(given) or [None]
    if set(others) - {last}:
        logger.warning(
            "--group-by takes one column, so the last, %r, is used. To switch between several, "
            "give --keep-column for each, and then run `sentilare report --group-by`.",
            last,
        )
    return last
