"""The settings of prep, and of the pool of actors that runs any job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sentilare.errors import SentilareError
from sentilare.knowledge.identity import Attention, Version
from sentilare.readers.options import ReadOptions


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
class ModelPoolOptions(PoolOptions):
    shard_rows: int = 128
    """The mean number of rows in a shard, which is also the step of the progress bar."""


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
    inputs: tuple[Any, ...]
    """Files, archives, folders or globs of reviews, as paths or s3:// URIs."""
    out: str
    """The corpus folder, as a path or an s3:// URI. A rerun redoes only what has changed."""
    annotator: Version | None = None
    """2 is made for reviews, and 1 splits and tags as NLTK does. By default a new corpus gets 2,
    and one that exists keeps its own."""
    max_rejected: str | None = None
    """How many bad rows to allow: a number of rows, or a share such as 20%. By default the run
    fails past both 10 rows and 5%, or if most rows cannot be read."""
