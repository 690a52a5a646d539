"""Every review and mention in a scratch SQLite file, so that counts are exact in flat memory.

A mention is a term, or a whole sentence that praises or complains without naming one. A phrase is
what equal mentions share: a lemma, or a sentence's text. A vote is a review's say on one side of a
theme, however many mentions it took. Repeated texts have mentions, but no votes.
"""

import hashlib
import json
import math
import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sentilare.batching import chunks
from sentilare.ratings import NEITHER
from sentilare.records import Analysis, Sentence
from sentilare_eval.report.dates import DateColumn
from sentilare_eval.report.subjects import without_subject
from sentilare_eval.report.text import (
    lemma,
    readable,
    sentence_around,
    short_name,
    shorten,
    spelling,
)

TERM = 0
"""The kind of a term's mention. That of a sentence's is its side."""
NO_THEME = -1
"""Gathers what fits no theme. The phrases of a hidden theme have NULL."""

_SENTENCE_LENGTH = 200
_ERROR_EXAMPLES = 3
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = FILE;
PRAGMA cache_size = -16000;
CREATE TABLE reviews (review INTEGER PRIMARY KEY, digest, grp, rating, sentiment, side, confidence,
                      day, month_first_day, length, repeat);
CREATE TABLE sources (review INTEGER PRIMARY KEY, row, id, date, grp, kept, text);
CREATE TABLE mentions (review, kind, key, spelled, polarity, side, confidence,
                       start, end, sentence_start, sentence_end);
CREATE TABLE categories (review, name, side, confidence);
"""
_PHRASES = """
UPDATE reviews SET repeat = 1 WHERE review NOT IN (SELECT min(review) FROM reviews GROUP BY digest);
CREATE TABLE phrases AS
  SELECT kind, key, spelled, max(reviews) AS most, sum(reviews) AS reviews, NULL AS theme FROM (
    SELECT kind, key, spelled, count(DISTINCT CASE WHEN NOT repeat THEN review END) AS reviews
    FROM mentions JOIN reviews USING (review) GROUP BY kind, key, spelled
  ) GROUP BY kind, key;
CREATE UNIQUE INDEX phrase_by_key ON phrases (kind, key);
"""
_VOTES = """
CREATE TABLE votes AS
  SELECT theme, m.side AS side, review, m.rowid AS mention, max(m.confidence) AS confidence,
         grp, day, rating
  FROM mentions m CROSS JOIN phrases USING (kind, key) CROSS JOIN reviews USING (review)
  WHERE theme IS NOT NULL AND NOT repeat GROUP BY theme, m.side, review;
CREATE INDEX surest_votes ON votes (theme, side, confidence DESC);
CREATE VIEW counted AS SELECT * FROM reviews WHERE NOT repeat;
CREATE INDEX reviews_by_group ON reviews (grp, side, confidence DESC);
CREATE INDEX surest_categories ON categories (name, side, confidence DESC);
"""


class _Mention(NamedTuple):
    kind: int
    key: str
    spelled: str
    polarity: str | None
    side: int
    confidence: float
    start: int
    end: int
    sentence_start: int
    sentence_end: int


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How analyses are read into mentions."""

    min_confidence: float
    sentiment_sides: Mapping[str, int]
    polarity_sides: Mapping[str, int]
    empty_terms: Collection[str]
    """Lemmas that name nothing in particular, so that their sentences have to speak for them."""
    subjects: tuple[str, ...]
    """Those of them that name what is reviewed."""


class Ledger:
    def __init__(self, path: Path, rules: Rules, date_format: str | None) -> None:
        self.db = sqlite3.connect(path)
        self.db.executescript(_SCHEMA)
        self.rules, self._dates = rules, DateColumn(date_format)
        self.rows = self.unreadable = self.blank = self.unsure = 0
        self.errors: list[str] = []
        self.kept_columns: dict[str, None] = {}
        self.polarities: Counter[str | None] = Counter()
        self.date_note: str | None = None

    def fill(self, analyses: Iterable[Analysis]) -> None:
        for some in chunks(analyses, 256):
            tables: dict[str, list[tuple[Any, ...]]] = {}
            for analysis in some:
                for table, row in self._rows_of(analysis):
                    tables.setdefault(table, []).append(row)
            for table, rows in tables.items():
                marks = ",".join("?" * len(rows[0]))
                self.db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        reading, self.date_note = self._dates.verdict()
        if reading != 0:
            self.db.execute(f"UPDATE reviews SET day = {'month_first_day' if reading else 'NULL'}")
        self.db.executescript(_PHRASES)

    def count_votes(self) -> None:
        """Once the phrases have their themes."""
        self.db.executescript(_VOTES)

    def ask(self, query: str, *values: object) -> sqlite3.Cursor:
        return self.db.execute(query, values)

    def one(self, query: str, *values: object) -> Any:
        return self.ask(query, *values).fetchone()[0]

    def close(self) -> None:
        self.db.close()

    def _rows_of(self, review: Analysis) -> Iterator[tuple[str, tuple[Any, ...]]]:
        self.rows += 1
        if review.error is not None:
            self.unreadable += 1
            if len(self.errors) < _ERROR_EXAMPLES:
                self.errors.append(shorten(review.error, _SENTENCE_LENGTH))
            return
        if not review.text.strip():
            self.blank += 1
            return
        number, rules, group = self.rows, self.rules, short_name(review.group or "")
        rating = review.rating if math.isfinite(review.rating or 0) else None
        side = rules.sentiment_sides.get(review.sentiment or "", NEITHER)
        verdict = review.sentiment, side, review.confidence
        digest = _digest(review.text, group)
        days, length = self._dates.add(review.date), len(review.text)
        yield "reviews", (number, digest, group, rating, *verdict, *days, length, 0)
        self.kept_columns |= dict.fromkeys(review.kept)
        kept = json.dumps(dict(review.kept)) if review.kept else None
        source = review.row or number, review.id, review.date, review.group, kept, review.text
        yield "sources", (number, *source)
        for mention in self._mentions(review):
            yield "mentions", (number, *mention)
        for category in review.categories:
            if category.confidence >= rules.min_confidence:
                side = rules.polarity_sides.get(category.polarity or "", NEITHER)
                yield "categories", (number, category.category, side, category.confidence)

    def _mentions(self, review: Analysis) -> list[_Mention]:
        terms = list(self._terms(review))
        self.polarities.update(term.polarity for term in terms)
        opinions = [term for term in terms if term.side]
        named = {term.sentence_start for term in opinions if term.key not in self.rules.empty_terms}
        # "This product burned my scalp" is a complaint even where sentences are not judged.
        unnamed = {term.sentence_start: term for term in opinions}
        for sentence in _judged_sentences(review, has_opinions=bool(opinions)):
            side = self.rules.sentiment_sides.get(sentence.sentiment or "", NEITHER)
            confidence = sentence.confidence or 0.0
            if side and confidence >= self.rules.min_confidence:
                place = (sentence.start, sentence.end) * 2
                unnamed[sentence.start] = _Mention(
                    side, "", "", sentence.sentiment, side, confidence, *place
                )
        rest = (one for start, one in unnamed.items() if start not in named)
        whole = (_whole(review.text, one, self.rules.subjects) for one in rest)
        sentences = [one for one in whole if any(map(str.isalpha, one.spelled))]
        return sorted(terms + sentences, key=lambda mention: mention.start)

    def _terms(self, review: Analysis) -> Iterator[_Mention]:
        starts = [sentence.start for sentence in review.sentences]
        for aspect in review.aspects:
            if aspect.confidence < self.rules.min_confidence:
                self.unsure += 1
                continue
            if index := bisect_right(starts, aspect.start):
                around = starts[index - 1], max(review.sentences[index - 1].end, aspect.end)
            else:
                around = sentence_around(review.text, aspect.start, aspect.end)
            spelled = spelling(aspect.term)
            side = self.rules.polarity_sides.get(aspect.polarity or "", NEITHER)
            verdict = aspect.polarity, side, aspect.confidence
            yield _Mention(
                TERM, lemma(spelled), spelled, *verdict, aspect.start, aspect.end, *around
            )


def _judged_sentences(review: Analysis, *, has_opinions: bool) -> Iterable[Sentence]:
    """Where only whole reviews were judged, a short one that names nothing is its own sentence."""
    if any(sentence.sentiment for sentence in review.sentences):
        return review.sentences
    if has_opinions or len(review.text) > _SENTENCE_LENGTH:
        return ()
    end = len(review.text)
    return [Sentence(start=0, end=end, sentiment=review.sentiment, confidence=review.confidence)]


def _whole(text: str, mention: _Mention, subjects: tuple[str, ...]) -> _Mention:
    """The mention's sentence, as a mention of its own."""
    start, end = mention.sentence_start, mention.sentence_end
    spelled = without_subject(shorten(readable(text[start:end]), _SENTENCE_LENGTH), subjects)
    key = _digest(spelled).hex()
    return mention._replace(kind=mention.side, key=key, spelled=spelled, start=start, end=end)


def _digest(text: str, group: str = "") -> bytes:
    """Alike for texts that differ only in case and spacing."""
    words = " ".join(text.casefold().split())
    return hashlib.blake2b(f"{group}\n{words}".encode(), digest_size=8).digest()
