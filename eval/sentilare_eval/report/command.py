"""Writes the report of an analysis from its stored results. It runs no aspect model."""

import logging
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pyarrow.compute as pc
from pyarrow import fs

from sentilare.errors import SentilareError
from sentilare.readers.fields import columns_named
from sentilare.readers.messages import show, show_all
from sentilare.records import Analysis
from sentilare.stored.corpus import ShardedFolder
from sentilare_eval.report.themes import is_edited
from sentilare_eval.report.write import PAGE, THEMES, VECTORS, write_report
from sentilare_prep.config import ReportConfig, ReportOptions, last_group
from sentilare_prep.jobs.analysis_results import RESULTS, open_results, read_analyses
from sentilare_prep.shards.output import OutputFolder

logger = logging.getLogger(__name__)

SETTING = "report"
"""The manifest's key for a `Setting`."""
_TITLE = "What the reviews say"


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a report has to know of an analysis, besides its rows."""

    title: str | None = None
    group_by: str | None
    date_format: str | None = None
    sentiment_labels: Sequence[str]
    polarity_labels: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class ReportResult:
    rows: int
    unreadable: int
    reviews: int
    repeats: int
    themes: int
    report: str


def redraw(config: ReportConfig) -> ReportResult:
    """`sentilare report`."""
    config.checked_themes()
    location = f"{config.folder.rstrip('/')}/{RESULTS}"
    open_results(location)  # Before a folder is made for the lock.
    with OutputFolder(location).locked():
        stored = open_results(location)
        noted = stored.manifest.get(SETTING)
        setting = Setting(**noted) if noted else _setting_from_rows(stored)
        analyses: Iterable[Analysis] = read_analyses(location)
        first = next(stored.tables(), None)
        has_kept = first is not None and "kept" in first.column_names
        kept = tuple(first["kept"].type.names) if first is not None and has_kept else ()
        if config.date_field:
            dates = _kept_column(kept, config.date_field, "--date-field")
            analyses = (replace(one, date=one.kept[dates]) for one in analyses)
        group_by = last_group(config.group_by) or setting.group_by
        # Release 1 did not store the name of its groups' column, so there any name will do.
        if group_by and group_by != setting.group_by and (noted or not setting.group_by):
            groups = _kept_column(kept, group_by, "--group-by")
            analyses = (replace(one, group=one.kept[groups]) for one in analyses)
        setting = replace(setting, group_by=group_by)
        return report_into(OutputFolder(config.folder), analyses, setting, config)


def report_into(
    top: OutputFolder, analyses: Iterable[Analysis], setting: Setting, options: ReportOptions
) -> ReportResult:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not top.is_local:
            with suppress(FileNotFoundError):
                fs.copy_files(
                    f"{top.path}/{VECTORS}", str(folder / VECTORS), source_filesystem=top.filesystem
                )
        figures = write_report(
            analyses,
            folder,
            title=options.title or setting.title or _TITLE,
            group_by=setting.group_by,
            sentiment_labels=setting.sentiment_labels,
            polarity_labels=setting.polarity_labels,
            min_confidence=options.min_confidence,
            themes=options.checked_themes(),
            date_format=options.date_format or setting.date_format,
            vectors=Path(top.path, VECTORS) if top.is_local else None,
        )
        own = Path(top.path, THEMES)
        if top.is_local and options.themes and own.exists() and options.themes.samefile(own):
            (folder / THEMES).unlink()
        else:
            _save_edited_themes(top)
        for path in sorted(folder.iterdir()):
            with path.open("rb") as file:
                top.write(path.name, file)
    return ReportResult(
        **{name: figures[name] for name in ("rows", "unreadable", "reviews", "repeats")},
        themes=len(figures["themes"]),
        report=f"{top.location}/{PAGE}",
    )


def _save_edited_themes(top: OutputFolder) -> None:
    """A user who edits themes.json in place, and forgets --themes, loses nothing."""

    def exists(name: str) -> bool:
        return bool(top.filesystem.get_file_info(f"{top.path}/{name}").is_file)

    if exists(THEMES) and is_edited(content := top.read(THEMES)):
        name = next(name for n in count(1) if not exists(name := f"themes-edited-{n}.json"))
        top.write(name, content)
        place = f"{top.location}/{name}"
        logger.warning(
            "%s was edited, and is now %s. To use it, pass it as --themes.", THEMES, place
        )


def _setting_from_rows(stored: ShardedFolder) -> Setting:
    """Release 1 stored none, so the classes are those that occur."""
    sentiments: set[str] = set()
    polarities: set[str] = set()
    is_grouped = False
    for table in stored.tables():
        sentiments.update(table["sentiment"].drop_null().to_pylist())
        for column in ("aspects", "categories"):
            found = pc.struct_field(pc.list_flatten(table[column]), "polarity")
            polarities.update(found.drop_null().to_pylist())
        is_grouped |= table["group"].null_count < len(table)
    return Setting(
        group_by="group" if is_grouped else None,
        sentiment_labels=sorted(sentiments),
        polarity_labels=sorted(polarities),
    )


def _kept_column(kept: tuple[str, ...], name: str, flag: str) -> str:
    if found := columns_named(kept, (), name):
        return found[0]
    among = f" among {show_all(kept)}" if kept else ""
    raise SentilareError(
        f"{flag}: the results keep no column {show(name)}{among}. Run the same `sentilare analyze` "
        f"again with --keep-column {name}: finished shards are reused."
    )
