"""`prep` and `inspect`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import tyro

from sentilare_cli.results import Reporting
from sentilare_prep.config import PrepConfig

if TYPE_CHECKING:
    pass

Inputs = Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="INPUT...")]


@dataclass(frozen=True, kw_only=True)
class Prep(Reporting, PrepConfig):
    """Annotate raw reviews into a Parquet corpus, on Ray."""

    inputs: Inputs
    """Files, archives, folders or globs of reviews, as paths or s3:// URIs."""

    def run(self) -> None:
        from sentilare_prep.jobs.annotation import prepare

        self.report(asdict(prepare(self)))


@dataclass(frozen=True, kw_only=True)
class Inspect(Reporting):
    """Verify a corpus, and show what is in it."""

    corpus: tyro.conf.Positional[str]
    """The --out of prep."""

    def run(self) -> None:
        from sentilare_prep.inspection import inspect_corpus

        self.report(asdict(inspect_corpus(self.corpus)))
