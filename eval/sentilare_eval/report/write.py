"""The report's two files: the page and the table of aspects."""

import base64
import csv
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from sentilare.files import staged
from sentilare.records import Analysis
from sentilare_eval.report.findings import Findings
from sentilare_eval.report.scales import NEGATIVE, NEITHER, POSITIVE
from sentilare_eval.report.tally import Tally
from sentilare_eval.report.text import short_name, shorten
from sentilare_eval.report.topics import Topic

PAGE, TABLE = "report.html", "aspects.csv"

_TITLE_LENGTH = 200
_COLUMNS = [
    *("aspect", "lemma", "mentions"),
    *("praised", "praised_share", "praised_low", "praised_high"),
    *("criticised", "criticised_share", "criticised_low", "criticised_high"),
    "counts",
]
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def write_report(
    analyses: Iterable[Analysis],
    folder: Path,
    *,
    title: str,
    group_by: str | None,
    sentiment_labels: Sequence[str],
    polarity_labels: Sequence[str] = (),
) -> None:
    """Read `analyses` once, and write report.html and aspects.csv into `folder`.

    The labels are the models' class names. `polarity_labels` matters only where they are
    numbers: without it, the scale is taken from the polarities that occur.
    """
    tally = Tally(sentiment_labels, grouped=group_by is not None)
    for analysis in analyses:
        tally.add(analysis)
    findings = Findings(tally, polarity_labels)
    _write_table(findings, folder / TABLE)
    with staged(folder / PAGE) as temporary:
        temporary.write_text(_page(findings, title, group_by), encoding="utf-8")


def _page(findings: Findings, title: str, group_by: str | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, percent=_percent, name=short_name)
    environment.globals.update(NEGATIVE=NEGATIVE, NEITHER=NEITHER, POSITIVE=POSITIVE)
    style = (files(__package__) / "templates" / "report.css").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        findings=findings,
        tally=findings.tally,
        title=shorten(title, _TITLE_LENGTH) or "Review report",
        group_by=short_name(group_by or ""),
        style=style,
        # The policy admits this style sheet by its hash and nothing else, so bars are SVG.
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


def _number(count: int, exact: bool = True) -> str:
    return f"{count:,}" if exact else f"≥\N{NO-BREAK SPACE}{count:,}"


def _percent(share: float) -> str:
    """Only none and all are shown as 0% and 100%."""
    if 0 < share <= 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _write_table(findings: Findings, path: Path) -> None:
    # Without the byte order mark, Excel reads "café" as "cafÃ©".
    with staged(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(_COLUMNS)
        rows = (_row(aspect, findings.aspects_are_judged) for aspect in findings.aspects)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def _row(aspect: Topic, judged: bool) -> list[object]:
    row: list[object] = [_inert(aspect.name), _inert(aspect.key), aspect.mentions]
    for side in (POSITIVE, NEGATIVE):
        share = aspect.split.share(side)
        figures = [round(figure, 4) for figure in (share.count, share.value, *share.interval)]
        row += figures if judged and share.total else [""] * len(figures)
    return [*row, "exact" if aspect.exact else "lower bounds"]


def _inert(text: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    # Where the list separator is a semicolon, each part would become a cell of its own.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part
        for part in text.split(";")
    )
