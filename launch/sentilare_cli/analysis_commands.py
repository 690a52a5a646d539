"""`analyze` and its `report`."""

import json
import sys
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated

import tyro

from sentilare.errors import SentilareError
from sentilare_cli.results import Reporting, warn_of_unreadable
from sentilare_prep.config import AnalyzeConfig, ReportConfig

if TYPE_CHECKING:
    from sentilare.readers.reviews import ReviewStream

Inputs = Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="INPUT...")]


@dataclass(frozen=True, kw_only=True)
class Analyze(Reporting, AnalyzeConfig):
    """Find what reviews praise and criticise, and write a report."""

    inputs: Inputs
    """Reviews, in any form that prep reads. `-` is standard input."""

    def run(self) -> None:
        stream = self.open_stream()  # Before torch, which is slow to import.
        if not self.out:
            self._print_analyses(stream)
            return
        from sentilare_prep.jobs.analysis import analyze_into

        result = analyze_into(self.out, self, stream)
        self.report(asdict(result))
        warn_of_unreadable(result.unreadable)

    def _print_analyses(self, stream: "ReviewStream") -> None:
        from tqdm import tqdm

        import sentilare

        rows = unreadable = 0
        # Where the lines go to the same terminal, they show the progress, and a bar would cut them.
        bar = tqdm(
            unit=" rows",
            smoothing=0.05,
            mininterval=0.5 if sys.stderr.isatty() else 30,
            disable=sys.stdout.isatty() and sys.stderr.isatty(),
        )

        with bar:
            for rows, analysis in enumerate(
                sentilare.analyze(stream, self.model, int8=self.int8), 1
            ):
                unreadable += analysis.error is not None
                print(json.dumps(replace(analysis, row=rows).to_dict()))
                bar.total = stream.likely_rows
                bar.update()
            bar.total = rows
        if rows and rows == unreadable:
            raise SentilareError(f"None of the {rows:,} rows could be read. Their results say why.")
        warn_of_unreadable(unreadable)


@dataclass(frozen=True, kw_only=True)
class Report(Reporting, ReportConfig):
    """Draw an analysis's report again, from its stored results."""

    folder: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="DIR")]
    """The --out of analyze."""

    def run(self) -> None:
        from sentilare_eval.report.command import redraw

        self.report(asdict(redraw(self)))
