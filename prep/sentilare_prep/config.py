"""The settings of prep, and of the analysis that runs on its machinery."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sentilare.errors import SentilareError
from sentilare.knowledge.identity import Attention, Version
from sentilare.readers.options import ReadOptions

if TYPE_CHECKING:
    from sentilare.readers.reviews import ReviewStream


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
class PrepConfig(PoolOptions, KnowledgeOptions, ReadOptions):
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
class AnalyzeConfig(PoolOptions, ReadOptions):
    inputs: tuple[str, ...]
    """Reviews, in any form that prep reads. `-` is standard input."""
    model: tuple[Path, ...]
    """Fine-tuned models, or a folder from `finetune --task aspects`."""
    out: str | None = None
    """A folder for Parquet results and an HTML report. Without it, JSON lines go to stdout."""
    group_by: str | None = None
    """An input column to keep with each result, and to break the report down by."""
    shard_rows: int = 128
    """The mean number of rows in a shard, which is also the step of the progress bar."""
    title: str = "What the reviews say"
    """The report's heading."""
    int8: bool = False
    """Run the models in 8 bits on the CPU, which is faster and nearly as accurate."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.workers or self.address) and not self.out:
            raise SentilareError("--workers and --address write Parquet, so they need --out.")

    def open_stream(self) -> "ReviewStream":
        """It is checked here, before any model loads."""
        from sentilare.readers.reviews import ReviewStream

        if not self.inputs:
            raise SentilareError(
                "Name the reviews first: sentilare analyze INPUT... --model DIR..."
            )
        return ReviewStream(
            self.inputs, self, keep_empty=True, group_by=self.group_by, exclude=self.out
        ).checked()
