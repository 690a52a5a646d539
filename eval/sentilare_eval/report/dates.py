"""A column of dates as people write them, read as days.

Whether 03/04 is in March is a fact about the whole column, so each date is read both ways, and
the column decides at its end.
"""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from dateutil import parser

from sentilare.errors import SentilareError
from sentilare.readers.messages import show
from sentilare.readers.values import to_number

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
Readings = tuple[int | None, int | None]
"""The day's ordinal if the day comes first, and if the month does."""

_YEARS = range(1990, 2100)  # Outside them lie the stand-ins for no date, such as 1970 and 9999.
_SPREADSHEET_ZERO, _EPOCH = date(1899, 12, 30), date(1970, 1, 1)
_TIME = re.compile(r"T?\b\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m\b)?( ?[+-]\d\d:?\d\d\b)?", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)(?:[-/.月] ?(\d\d?)(?!\d)|月?$)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(T\d{4,6}.*|\d{6})?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)(?:[-/. ]|,) ?(\d{4}|\d\d)(?![\d:])")
_MONTH = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)(?![a-z])",
    re.I,
)
_LONGEST = 100
_SLIPS = 0.02
"""The share of dates that may contradict the others' order, and be taken for slips."""


def check_date_format(form: str | None) -> None:
    if form is None or form in (DAY_FIRST, MONTH_FIRST):
        return
    sample = datetime(2020, 3, 4)
    with suppress(ValueError, re.error):
        if datetime.strptime(sample.strftime(form), form).year == sample.year:
            return
    raise SentilareError(
        f"--date-format {show(form)}: give {DAY_FIRST}, {MONTH_FIRST}, or a pattern with a year, "
        "such as %d.%m.%Y."
    )


class DateColumn:
    def __init__(self, form: str | None) -> None:
        self._form = form
        self._given = self._either = self._differing = 0
        self._only = [0, 0]
        """How many can be read only with the day first, and only with the month first."""
        self._unread = self._ambiguous = ""

    def add(self, written: str | None) -> Readings:
        if written is None:
            return None, None
        self._given += 1
        days = read_date(written, self._form)
        if days == (None, None):
            self._unread = self._unread or written
        elif None in days:
            self._only[days[0] is None] += 1
        else:
            self._either += 1
            if days[0] != days[1]:
                self._differing += 1
                self._ambiguous = self._ambiguous or written
        return days

    def verdict(self) -> tuple[int | None, str | None]:
        """Which of the readings to use, if any, and a note for the user."""
        if not self._given:
            return (
                None,
                "No dates were found, so there is no trend. --date-field names their column.",
            )
        reading = int(self._only[1] > self._only[0])
        read = self._either + self._only[reading]
        if 2 * (self._either + sum(self._only)) < self._given:
            return None, (
                f"Dates such as {show(self._unread)} cannot be read, so there is no trend. Give "
                "their pattern with --date-format, or name another column with --date-field."
            )
        is_mixed = min(self._only) > _SLIPS * max(self._only)
        is_open = max(self._only) <= _SLIPS * self._differing and self._differing
        if is_mixed or is_open:
            cause = (
                "Some dates have the day first and some the month"
                if is_mixed
                else f"Dates such as {show(self._ambiguous)} may have the day or the month first"
            )
            return None, (
                f"{cause}, so there is no trend. "
                f"Settle it with --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}."
            )
        if read < self._given:
            example = f", such as {show(self._unread)}," if self._unread else ""
            return reading, (
                f"{self._given - read:,} of the dates{example} cannot be read, "
                "and are left out of the trends. --date-format gives their pattern."
            )
        return reading, None


def read_date(written: str, form: str | None = None) -> Readings:
    """The calendar day as written, whatever its time zone. Epoch times are in UTC."""
    written = written.strip()
    days: Readings = None, None
    if len(written) <= _LONGEST:
        with suppress(ValueError, OverflowError):
            days = _readings(written, form)
    if form in (DAY_FIRST, MONTH_FIRST):
        return (days[form == MONTH_FIRST],) * 2
    return days


def _readings(written: str, form: str | None) -> Readings:
    if form and form not in (DAY_FIRST, MONTH_FIRST):
        found: date = datetime.strptime(written, form)
    elif parts := _YEAR_FIRST.match(written) or _COMPACT.fullmatch(written):
        found = date(int(parts[1]), int(parts[2]), int(parts[3] or 1))
    elif (number := to_number(written)) is not None:
        found = _from_number(number)
    elif parts := _YEAR_LAST.match(written):
        one, other, year = map(int, parts.groups())
        year += 0 if year > 99 else 1900 if year >= _YEARS.start % 100 else 2000
        return _day(year, other, one), _day(year, one, other)
    elif _MONTH.search(written):
        found = _written_out(_TIME.sub("", written))
    else:
        return None, None
    return (_day(found.year, found.month, found.day),) * 2


def _from_number(number: float) -> date:
    """A spreadsheet's count of days, or epoch seconds, or any thousandth of those."""
    if number < 100_000:
        return _SPREADSHEET_ZERO + timedelta(days=number)
    while number >= 1e11:
        number /= 1000
    return _EPOCH + timedelta(seconds=number)


@lru_cache(maxsize=8192)
def _written_out(words: str) -> date:
    # The parser fills in what is missing from its default, whose year is not among ours.
    found: date = parser.parse(words, default=datetime(1904, 1, 1), fuzzy=True, ignoretz=True)
    return found


def _day(year: int, month: int, day: int) -> int | None:
    try:
        return date(year, month, day).toordinal() if year in _YEARS else None
    except ValueError:
        return None
