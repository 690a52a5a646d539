"""The commands that stream reviews: `prep`, `inspect` and `analyze`."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated

import tyro

from sentilare_cli.results import Reporting, warn_of_unreadable
from sentilare_prep.config import AnalyzeConfig, PrepConfig

Inputs = Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="INPUT...")]


@dataclass(frozen=True, kw_only=True)
class Prep(Reporting, PrepConfig):
    """Annotate raw reviews into a Parquet corpus, on Ray."""

    inputs: Inputs
    """Files, archives, folders or globs of reviews, as paths or s3:// URIs."""

    def run(self) -> None:
        from sentilare_prep.prepare import prepare

        self.report(asdict(prepare(self)))


@dataclass(frozen=True, kw_only=True)
class Inspect(Reporting):
    """Verify a corpus, and show what is in it."""

    corpus: tyro.conf.Positional[str]
    """The --out of prep."""

    def run(self) -> None:
        from sentilare_prep.inspection import inspect_corpus

        self.report(asdict(inspect_corpus(self.corpus)))


@dataclass(frozen=True, kw_only=True)
class Analyze(Reporting, AnalyzeConfig):
    """Find what reviews praise and criticise, and write a report."""

    inputs: Inputs
    """Reviews, in any form that prep reads. `-` is standard input."""

    def run(self) -> None:
        stream, unreadable = self.open_stream(), 0  # Before torch, which is slow to import.
        import sentilare
        from sentilare_prep.analysis import analyze_into

        if self.out:
            result = analyze_into(self.out, self, stream)
            unreadable = result.unreadable
            self.report(asdict(result))
        else:
            for analysis in sentilare.analyze(stream, self.model, int8=self.int8):
                unreadable += analysis.error is not None
                print(json.dumps(analysis.to_dict()))
        warn_of_unreadable(unreadable)
