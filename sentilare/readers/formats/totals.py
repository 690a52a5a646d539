"""Leaves out the rows of totals that stand below a table, or below each group of its rows."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from sentilare.readers.fields import DATE, ID, Fields, first_column
from sentilare.readers.row_file import NumberedRow, RowFile, Rows
from sentilare.readers.values import to_name, to_number, to_rating
from sentilare.records import Rejected

# A review may well say "Average" or "Mean", but hardly "Total" or "Count".
_CAPTION = re.compile(
    r"(?:(?:grand|overall|sub)[ -]?)?"
    r"(?:(?P<sum>totals?|totaal|totale|sum|summe|gesamt(?:ergebnis)?|count|number|\d+ reviews)"
    r"|(?P<mean>average|avg|mean|mittelwert|moyenne|promedio|overall)"
    r"|median|min(?:imum)?|max(?:imum)?|std?\.? ?dev)"
    r"(?: (?:of|all|count|average|ratings?|stars?|scores?|reviews?|responses|rows))*"
    r"[ .:=(]*(?P<figure>\d[\d.,]*)?(?: reviews| rows| stars)?\)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-–$€£ ]*(\d[\d,' ]*(\.[\d,]+)?[ %$€£]*)?|#[A-Z/0]+[!?]?")
_LONGEST_CAPTION, _LONGEST_RUN = 50, 12


class _Verdict(Enum):
    REVIEW = auto()
    TOTALS_IF_LAST = auto()
    TOTALS = auto()


def without_totals(file: RowFile, rows: Rows) -> Rows:
    """Yield a table's rows but those of totals, which are counted as left out.

    `Average,3` may be a review. It is taken for totals only if 3 is the mean of the ratings above
    it, no other cell shows a review, and it stands at the end or beside other totals.
    """
    table = _Table(file)
    doubtful: list[NumberedRow] = []

    def keep_doubtful() -> Iterator[NumberedRow]:
        for row in doubtful:
            table.add(row[1])
            yield row
        doubtful.clear()

    def drop_doubtful() -> None:
        for line, _ in doubtful:
            file.notes.leave_out("row of totals", file.name)
            file.notes.count("left out {} of the rows, as totals", f"{file.name}, line {line}")
        doubtful.clear()

    for row in rows:
        if not isinstance(row, Rejected) and table.may_be_totals(row[1]):
            if doubtful and table.is_sum_with(doubtful, row[1]):
                yield from keep_doubtful()
            verdict = table.judge(row[1], follows_doubt=bool(doubtful))
            if verdict is not _Verdict.REVIEW and len(doubtful) <= _LONGEST_RUN:
                doubtful.append(row)
                if verdict is _Verdict.TOTALS:
                    drop_doubtful()
                    table.follows_totals = True
                continue
        if doubtful:
            yield from keep_doubtful()
        if not isinstance(row, Rejected):
            table.add(row[1])
        yield row
    drop_doubtful()


class _Table:
    """Keeps running sums of the reviews above a row, to check that row's figures against."""

    def __init__(self, file: RowFile) -> None:
        self._texts = list(filter(file.is_text_column, file.columns))
        self._rating = file.rating_column(file.columns)
        self._id_and_date = {first_column(file.columns, names) for names in (ID, DATE)}
        self._rows, self._rated, self._sum = self._before_group = 0, 0, 0.0
        self._top, self._has_fractions = 5.0, False
        self._above: Fields = {}
        self.follows_totals = False

    def add(self, review: Fields) -> None:
        if self.follows_totals:
            self._before_group, self.follows_totals = (self._rows, self._rated, self._sum), False
        self._above = review
        self._rows += 1
        if (rating := self._rating_of(review)) is not None:
            self._rated += 1
            self._sum += rating
            if rating > self._top or rating % 1:
                self._top = max(self._top, rating)
                self._has_fractions |= bool(rating % 1)

    def may_be_totals(self, fields: Fields) -> object:
        """Rule out most rows cheaply: the text of totals is blank, a figure or a caption."""
        if not self._texts:
            return False
        text = fields.get(self._texts[0])
        text = text.strip() if type(text) is str else to_name(text) or ""
        return len(text) <= _LONGEST_CAPTION and (
            _FIGURE.fullmatch(text) or _CAPTION.fullmatch(text)
        )

    def is_sum_with(self, doubtful: list[NumberedRow], fields: Fields) -> bool:
        """Say whether a row's sum takes in the doubtful rows above it, which are then reviews."""
        more = sum(self._rating_of(cells) or 0 for _, cells in doubtful)
        return (self._rating_of(fields) or 0) == self._sum + more

    def judge(self, fields: Fields, *, follows_doubt: bool) -> _Verdict:
        cells = {column: cell for column, value in fields.items() if (cell := to_name(value))}
        captions = {c: found for c, cell in cells.items() if (found := self._caption(c, cell))}
        if not captions and self._could_be_rating(self._rating_of(fields) or 0):
            return _Verdict.REVIEW  # Stars without words, which are common.
        figures = {c: cell for c, cell in cells.items() if _FIGURE.fullmatch(cell)}
        words = set(cells) - {*captions, *figures}
        if words.intersection(self._texts):
            return _Verdict.REVIEW
        is_bare = not words and self._id_and_date.isdisjoint(figures)
        is_sum = any(found["sum"] for found in captions.values())
        is_mean = any(found["mean"] for found in captions.values())
        every = (*figures.values(), *(found["figure"] for found in captions.values()))
        written = figures.get(self._rating) or next(filter(None, every), "")
        figure = _number(written) or 0
        is_no_rating = not self._could_be_rating(figure)
        adds_up = (is_sum or is_mean or not captions) and self._adds_up(
            written, only_mean=is_mean and not is_sum
        )
        if not captions:  # As in `,36`. But `,8` may be the first high rating on a scale to 10.
            if not (self._rating in figures and adds_up and is_bare):
                return _Verdict.REVIEW
            return _Verdict.TOTALS if figure > 2 * self._top else _Verdict.TOTALS_IF_LAST
        if adds_up and is_no_rating and (is_sum or is_bare or figure % 0.5):
            return _Verdict.TOTALS  # As in `Total,36` or `Average,3.25`.
        if not (is_bare and written):
            return _Verdict.REVIEW
        names_group = any(found.start() for found in captions.values())
        is_plain_sum = is_sum and (adds_up or is_no_rating or self._rating not in figures)
        if names_group or is_plain_sum or (adds_up and self.follows_totals):
            return _Verdict.TOTALS
        if is_sum or adds_up or self.follows_totals or (follows_doubt and not is_mean):
            return _Verdict.TOTALS_IF_LAST  # As in `Average,3`, or `Max,5` below it.
        return _Verdict.REVIEW

    def _rating_of(self, fields: Fields) -> float | None:
        return _number(str(fields.get(self._rating)).strip()[:_LONGEST_CAPTION])

    def _could_be_rating(self, figure: float) -> bool:
        return figure <= self._top and (self._has_fractions or not figure % 1)

    def _adds_up(self, written: str, *, only_mean: bool) -> bool:
        """Say whether a figure is a mean, sum or count of the table or of its last group."""
        if not (figure := _number(written)):
            return False
        decimals = re.search(r"[.,](\d{1,9})", written)
        rounding = 0.51 * 10.0 ** -(len(decimals[1]) if decimals else 2)
        results: list[float] = []
        for rows_before, rated_before, sum_before in ((0, 0, 0.0), self._before_group):
            rated, total = self._rated - rated_before, self._sum - sum_before
            results.append(total / max(rated, 1))
            results += () if only_mean else (total, rated, self._rows - rows_before)
        return any(abs(figure - result) <= rounding for result in results)

    def _caption(self, column: str, cell: str) -> re.Match[str] | None:
        """Match `Total`, or a subtotal such as `Leeds Total` below the rows of Leeds."""
        group = f"{to_name(self._above.get(column))} "
        start = len(group) if cell.startswith(group) and column not in self._texts else 0
        return _CAPTION.fullmatch(cell, start) if len(cell) <= _LONGEST_CAPTION + start else None


@lru_cache(maxsize=256)
def _number(cell: str) -> float | None:
    """Read a rating, or a sum with marks between its thousands."""
    rating = to_rating(cell)[0]
    return to_number(re.sub("[,' ]", "", cell)) if rating is None else rating
