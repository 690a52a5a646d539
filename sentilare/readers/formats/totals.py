"""The rows of totals that spreadsheets put below a table, or below each group of its rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import chain

from sentilare.readers.fields import DATE, ID, Fields, first_column
from sentilare.readers.row_file import NumberedRow, RowFile, Rows
from sentilare.readers.values import to_name, to_number, to_rating
from sentilare.records import Rejected

# A review may well say "Average" or "Mean", but hardly "Total" or "Count".
_CAPTION = re.compile(
    r"(?:(?:grand|overall|sub)[ -]?)?"
    r"(?:(?P<sum>totals?|totaal|totale|sum|summe|gesamt(?:ergebnis)?|count|number)"
    r"|(?P<mean>average|avg|mean|mittelwert|moyenne|promedio)"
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


@dataclass(slots=True)
class _Sums:
    rows: int = 0
    rated: int = 0
    total: float = 0

    def results(self, *, only_mean: bool) -> tuple[float, ...]:
        mean = self.total / max(self.rated, 1)
        return (mean,) if only_mean else (mean, self.total, self.rows, self.rated)


class _Table:
    """The reviews above a row, against which its figures are checked."""

    def __init__(self, file: RowFile) -> None:
        self.texts = list(filter(file.is_text_column, file.columns))
        self._rating = file.rating_column(file.columns)
        self._signs_of_review = {first_column(file.columns, names) for names in (ID, DATE)}
        self.whole, self.group = _Sums(), _Sums()
        self._top, self._has_fractions = 5.0, False
        self._above: Fields = {}

    def rating_of(self, fields: Fields) -> float | None:
        return _number((to_name(fields.get(self._rating)) or "")[:_LONGEST_CAPTION])

    def add(self, fields: Fields) -> None:
        rating, self._above = self.rating_of(fields), fields
        for sums in (self.whole, self.group):
            sums.rows += 1
            if rating is not None:
                sums.rated += 1
                sums.total += rating
        if rating is not None and (rating > self._top or rating % 1):
            self._top = max(self._top, rating)
            self._has_fractions |= bool(rating % 1)

    def judge(self, fields: Fields, *, follows_totals: bool, follows_doubt: bool) -> _Verdict:
        cells = {column: cell for column, value in fields.items() if (cell := to_name(value))}
        captions = {c: found for c, cell in cells.items() if (found := self._caption(c, cell))}
        figures = {c: cell for c, cell in cells.items() if _FIGURE.fullmatch(cell)}
        words = set(cells) - {*captions, *figures}
        if words.intersection(self.texts):
            return _Verdict.REVIEW
        is_bare = not words and self._signs_of_review.isdisjoint(figures)
        is_sum = any(found["sum"] for found in captions.values())
        is_mean = any(found["mean"] for found in captions.values())
        every = (*figures.values(), *(found["figure"] for found in captions.values()))
        written = figures.get(self._rating) or next(filter(None, every), "")
        figure = _number(written) or 0
        adds_up = (is_sum or is_mean or not captions) and self._gives(
            written, not is_sum and is_mean
        )
        is_no_rating = figure > self._top or (figure % 1 > 0 and not self._has_fractions)

        if not captions:
            if not (self._rating in figures and adds_up and is_no_rating and is_bare):
                return _Verdict.REVIEW
            return _Verdict.TOTALS if figure > 2 * self._top else _Verdict.TOTALS_IF_LAST
        if adds_up and is_no_rating and (is_sum or is_bare or figure % 0.5):
            return _Verdict.TOTALS
        if not (is_bare and written):
            return _Verdict.REVIEW
        names_group = any(found.start() for found in captions.values())
        is_plain_sum = is_sum and (adds_up or is_no_rating or self._rating not in figures)
        if names_group or is_plain_sum or (adds_up and follows_totals):
            return _Verdict.TOTALS
        if is_sum or adds_up or follows_totals or (follows_doubt and not is_mean):
            return _Verdict.TOTALS_IF_LAST
        return _Verdict.REVIEW

    def _gives(self, written: str, only_mean: bool) -> bool:
        """Say whether a figure is the mean, sum or count, to as many decimals as it shows."""
        if not (figure := _number(written)):
            return False
        decimals = re.search(r"[.,](\d{1,9})", written)
        rounding = 0.51 * 10.0 ** -(len(decimals[1]) if decimals else 2)
        results = (sums.results(only_mean=only_mean) for sums in (self.whole, self.group))
        return any(abs(figure - result) <= rounding for result in chain(*results))

    def _caption(self, column: str, cell: str) -> re.Match[str] | None:
        """Match `Total`, or a subtotal such as `Leeds Total` below the rows of Leeds."""
        group = f"{to_name(self._above.get(column))} "
        start = len(group) if cell.startswith(group) and column not in self.texts else 0
        return _CAPTION.fullmatch(cell, start) if len(cell) <= _LONGEST_CAPTION + start else None


def without_totals(file: RowFile, rows: Rows) -> Rows:
    """Yield a table's rows but those of totals, which are counted as left out.

    `Average,3` may be a review. It is taken for totals only if 3 is the mean of the ratings above
    it, no other cell shows a review, and it stands at the end or beside other totals.
    """
    table, follows_totals = _Table(file), False
    held: list[NumberedRow] = []

    def release() -> Iterator[NumberedRow]:
        for row in held:
            table.add(row[1])
            yield row
        held.clear()

    def drop() -> None:
        for line, _ in held:
            file.notes.leave_out("row of totals", file.name)
            file.notes.count("left out {} of the rows, as totals", f"{file.name}, line {line}")
        held.clear()

    for row in rows:
        if isinstance(row, Rejected):
            yield from release()
            yield row
            continue
        fields, verdict = row[1], _Verdict.REVIEW
        if table.texts and _may_be_totals(to_name(fields.get(table.texts[0])) or ""):
            ratings = [table.rating_of(cells) or 0 for _, cells in (*held, row)]
            if held and ratings[-1] == table.whole.total + sum(ratings[:-1]):
                yield from release()  # The sum takes them in, so they are reviews.
            verdict = table.judge(fields, follows_totals=follows_totals, follows_doubt=bool(held))
        if verdict is _Verdict.REVIEW or len(held) > _LONGEST_RUN:
            if follows_totals:
                table.group, follows_totals = _Sums(), False
            if held:
                yield from release()
            table.add(fields)
            yield row
        else:
            held.append(row)
            if verdict is _Verdict.TOTALS:
                drop()
                follows_totals = True
    drop()


def _may_be_totals(text: str) -> object:
    return len(text) <= _LONGEST_CAPTION and (_FIGURE.fullmatch(text) or _CAPTION.fullmatch(text))


@lru_cache(maxsize=256)
def _number(cell: str) -> float | None:
    """Read a rating, or a sum with marks between its thousands."""
    rating = to_rating(cell)[0]
    return to_number(re.sub("[,' ]", "", cell)) if rating is None else rating
