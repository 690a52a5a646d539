"""Finds the rows that repeat an earlier review, as against people who wrote the same few words.

A repeat has an earlier review's text, and one more sign. Each sign is a query over `copies`, the
rows whose text occurs more than once. A row's `original` is then the first row that it repeats.
"""

import sqlite3

LONG_TEXT_WORDS = 10

_SIGN = """INSERT INTO links SELECT * FROM (
             SELECT review, min(review) OVER (PARTITION BY digest, {key}) AS first FROM {rows}
           ) WHERE first < review;"""

_COPIES = """
CREATE TEMP TABLE copies AS SELECT * FROM signs JOIN reviews USING (review)
  WHERE digest IN (SELECT digest FROM reviews GROUP BY digest HAVING count(*) > 1);
CREATE TEMP TABLE links (review INTEGER, first INTEGER);

-- A column of ids that name the product or the place has the same id on many texts.
UPDATE copies SET id = NULL WHERE file IN (
  SELECT file FROM (SELECT DISTINCT file, id, digest FROM signs JOIN reviews USING (review))
  WHERE id IS NOT NULL GROUP BY file HAVING count(DISTINCT id) < 0.9 * count(*) - 1);

-- So has a stand-in for a name, and an hour that an export gives to every date.
UPDATE copies SET author = NULL WHERE author IN (
  SELECT author FROM signs JOIN reviews USING (review) WHERE author IS NOT NULL
  GROUP BY author HAVING count(DISTINCT digest) > 10);
UPDATE copies SET second = NULL WHERE (file, second) IN (
  SELECT file, second FROM (
    SELECT file, second, count(DISTINCT date) AS dates FROM signs JOIN reviews USING (review)
    WHERE second % 3600 = 0 GROUP BY file, second
  ) JOIN (
    SELECT file, count(DISTINCT date) AS all_dates FROM signs JOIN reviews USING (review)
    GROUP BY file
  ) USING (file) WHERE dates >= 10 AND dates >= 0.3 * all_dates);

-- A file that cannot settle its order of day and month may share rows with one that can.
CREATE TEMP TABLE days (written PRIMARY KEY, day);
INSERT INTO days SELECT date, min(day) FROM copies WHERE day NOT NULL GROUP BY date;
UPDATE copies SET date = coalesce(day, (SELECT day FROM days WHERE written = date), date);
"""

# Short ids may be each file's own row numbers.
_SIGNS = {
    "is_long": "is_long",
    "id, CASE WHEN length(id) < 8 THEN file END": "id IS NOT NULL",
    "author, file": "author IS NOT NULL",
    "date, second, author": "second IS NOT NULL",
}

# Of three equal rows in one file and five in another, three are in both.
_DATED_ROWS = """(
  SELECT *, row_number() OVER (PARTITION BY file, digest, {key} ORDER BY review) AS ordinal
  FROM copies WHERE date IS NOT NULL AND review NOT IN (
    SELECT links.review FROM links JOIN reviews own USING (review)
    JOIN reviews earlier ON earlier.review = first WHERE earlier.file = own.file)
)"""

# Ids tell rows apart only if each tool keeps a review's own, as equal long texts would show.
_IDS_AGREE = """SELECT min(coalesce(length(id), 0)) >= 8 AND NOT EXISTS (
                  SELECT 1 FROM copies WHERE is_long GROUP BY digest
                  HAVING count(DISTINCT file) > 1 AND count(DISTINCT id) > 1
                ) FROM copies"""

_FOLLOW = """UPDATE reviews SET original = (
               SELECT original FROM reviews earlier WHERE earlier.review = reviews.original
             ) WHERE original IN (SELECT review FROM links)"""


def mark_repeats(db: sqlite3.Connection) -> None:
    """Set `original` and `repeat` in the ledger's table of reviews, once its days are settled."""
    db.executescript(_COPIES)
    for key, condition in _SIGNS.items():
        db.executescript(_SIGN.format(key=key, rows=f"copies WHERE {condition}"))
    # Where every file tells the time or the author, rows that differ in it are different rows.
    told = (
        "SELECT min(n) FROM (SELECT count({}) AS n FROM copies WHERE date NOT NULL GROUP BY file)"
    )
    known = [name for name in ("second", "author") if db.execute(told.format(name)).fetchone()[0]]
    known += ["id"] * bool(db.execute(_IDS_AGREE).fetchone()[0])
    key = ", ".join(["date", "written_rating", *known])
    db.executescript(_SIGN.format(key=f"{key}, ordinal", rows=_DATED_ROWS.format(key=key)))
    db.executescript(
        """CREATE INDEX link_by_review ON links (review, first);
           UPDATE reviews SET repeat = 1, original = (
             SELECT min(first) FROM links WHERE links.review = reviews.review
           ) WHERE review IN (SELECT review FROM links);"""
    )
    while db.execute(_FOLLOW).rowcount:  # A repeat of a repeat.
        pass
    db.executescript("DROP TABLE copies; DROP TABLE links; DROP TABLE days; DROP TABLE signs;")
