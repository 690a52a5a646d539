"""The report for other programs: aspects.csv, mentions.csv and findings.json."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sentilare.ratings import NEGATIVE, POSITIVE
from sentilare.readers.values import to_number
from sentilare_eval.report.findings import Finding, Findings
from sentilare_eval.report.groups import Group
from sentilare_eval.report.ledger import TERM, Ledger
from sentilare_eval.report.shares import Share, Split
from sentilare_eval.report.text import inert, printable

_ASPECT_COLUMNS = [
    *("aspect", "lemma", "mentions"),
    *("praised", "praised_share", "praised_low", "praised_high"),
    *("criticised", "criticised_share", "criticised_low", "criticised_high"),
    "counts",
]
_MENTION_COLUMNS = [
    *("row", "id", "date", "rating", "group", "theme", "term", "polarity", "confidence"),
    *("start", "end", "sentence", "repeat"),
]
_SIDES = {NEGATIVE: "negative", POSITIVE: "positive"}
_GROUP_THEMES = 10


def write_aspects(findings: Findings, path: Path) -> None:
    query = """SELECT spelled, key, mentions, judged, praised, criticised FROM (
                 SELECT kind, key, count(*) AS mentions, count(polarity) AS judged,
                        sum(side > 0) AS praised, sum(side < 0) AS criticised
                 FROM mentions WHERE kind = ? GROUP BY key
               ) JOIN phrases USING (kind, key) ORDER BY mentions DESC, key"""
    are_judged = findings.terms_are_judged

    def rows() -> Iterator[list[object]]:
        for name, key, mentions, judged, *counts in findings.ledger.ask(query, TERM):
            row = [inert(name), inert(key), mentions]
            for share in (Share(count, judged) for count in counts):
                figures = [round(one, 4) for one in (share.count, share.value, *share.interval)]
                row += figures if are_judged and judged else [""] * len(figures)
            yield [*row, "exact"]

    _write_csv(path, _ASPECT_COLUMNS, rows())


def write_mentions(findings: Findings, path: Path) -> None:
    header = list(_MENTION_COLUMNS)
    for name in map(inert, findings.ledger.kept_columns):
        while name in header:
            name = f"kept_{name}"
        header.append(name)
    names = {theme.number: inert(theme.name) for theme in findings.themes}
    _write_csv(path, header, _mention_rows(findings.ledger, names))


def _mention_rows(ledger: Ledger, themes: dict[int, str]) -> Iterator[list[object]]:
    mentions = """SELECT review, theme, kind, polarity, confidence, start, end, sentence_start,
                  sentence_end FROM mentions m CROSS JOIN phrases USING (kind, key)
                  ORDER BY m.rowid"""
    source = """SELECT row, id, day, date, rating, s.grp, kept, text, repeat
                FROM sources s JOIN reviews USING (review) WHERE review = ?"""
    for review, some in groupby(ledger.ask(mentions), itemgetter(0)):
        row, name, day, when, rating, group, kept, text, repeat = ledger.ask(
            source, review
        ).fetchone()
        when = date.fromordinal(day).isoformat() if day else _cell(when)
        about = [row, _cell(name), when, rating, _cell(group)]
        values = json.loads(kept) if kept else {}
        extras = [_cell(values.get(column)) for column in ledger.kept_columns]
        for _, theme, kind, polarity, confidence, start, end, first, last in some:
            term = _cell(text[start:end]) if kind == TERM else ""
            verdict = [themes.get(theme, ""), term, _cell(polarity), round(confidence, 4)]
            yield [*about, *verdict, start, end, _cell(text[first:last]), repeat, *extras]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Without the byte order mark, Excel reads "café" as "cafÃ©".
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(header)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def _cell(text: str | None) -> str:
    """On one line. A plain number is no formula, even with its sign."""
    text = (text or "") if (text or "").isprintable() else printable(text or "")
    return text if text.startswith("-") and to_number(text) is not None else inert(text)


def figures(findings: Findings, notes: Sequence[str]) -> dict[str, Any]:
    """What findings.json holds."""
    ledger, timeline, low_rated = findings.ledger, findings.timeline, findings.low_rated
    return {
        "rows": ledger.rows,
        "reviews": findings.reviews,
        "repeats": findings.repeats,
        "blank": ledger.blank,
        "unreadable": ledger.unreadable,
        "min_confidence": ledger.rules.min_confidence,
        "mean_rating": _rounded(findings.mean_rating),
        "sentiment": {label: share.count for label, share in findings.sentiment_classes},
        "fix_first": [theme.name for theme in findings.priorities],
        "notes": list(notes),
        "low_rated": low_rated
        and {
            "reviews": low_rated[0].total,
            "with_complaint": low_rated[0].count,
            "with_theme": low_rated[1].count,
        },
        "disagreements": {_SIDES[one.side]: one.count for one in findings.disagreements},
        "periods": [
            {
                "name": name,
                "first": date.fromordinal(first).isoformat(),
                "last": date.fromordinal(last).isoformat(),
                "reviews": int(reviews),
            }
            for (name, first, last), reviews in zip(timeline.periods, timeline.reviews, strict=True)
        ],
        "themes": [_theme(findings, theme) for theme in findings.themes],
        "no_theme": _counts(findings.unthemed),
        "categories": [{"name": name, **_counts(split)} for name, split in findings.categories],
        "groups": [_group(findings, group) for group in findings.groups],
    }


def _theme(findings: Findings, theme: Finding) -> dict[str, Any]:
    effect, trend, share = theme.effect, theme.trend, findings.share(theme, NEGATIVE)
    return {
        "name": theme.name,
        "terms": theme.terms,
        **_counts(theme.split),
        "complaints": theme.direction,
        "stars": _rounded(effect.stars) if effect else None,
        "stars_interval": [_rounded(effect.low), _rounded(effect.high)] if effect else None,
        "negative_share": _rounded(share.value),
        "negative_interval": list(map(_rounded, share.interval)),
        "negative_by_period": [one.count for one in trend.shares] if trend else None,
    }


def _group(findings: Findings, group: Group) -> dict[str, Any]:
    shown = {n: None for side in _SIDES for n, _ in group.commonest(side, _GROUP_THEMES)}
    return {
        "name": group.name or None,
        **_counts(group.sentiment),
        "mean_rating": _rounded(group.mean_rating),
        "themes": [
            {"name": findings.by_number[n].name}
            | {name: group.votes[side][n] for side, name in _SIDES.items()}
            for n in shown
        ],
        "differences": [
            {
                "theme": findings.by_number[one.theme].name,
                "side": _SIDES[one.side],
                "share": _rounded(one.here.value),
                "share_elsewhere": _rounded(one.elsewhere.value),
            }
            for one in group.differences
        ],
    }


def _counts(split: Split) -> dict[str, int]:
    return {"reviews": split.total, "positive": split.positive, "negative": split.negative}


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 4)
