"""Records the bad rows of an input, and stops a run that has too many."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import IO

from sentilare.errors import SentilareError
from sentilare.readers.values import EMPTY_TEXT
from sentilare.records import Rejected


class Rejections:
    def __init__(self, log: IO[bytes], limit: str | None) -> None:
        """Write bad rows to `log`. `limit` is the value of `--max-rejected`."""
        self._log = log
        self.accepted = 0
        self.causes: Counter[str] = Counter()
        self._first: dict[str, Rejected] = {}
        self._is_default = limit is None
        self._max_rows, self._max_share = (10, 0.05) if limit is None else _parse_limit(limit)

    def add(self, accepted: int, rejected: Iterable[Rejected]) -> None:
        self.accepted += accepted
        for row in rejected:
            self.causes[row.cause] += 1
            self._first.setdefault(row.cause, row)
            self._log.write(json.dumps(asdict(row)).encode() + b"\n")

    def check(self, log_place: str) -> None:
        rejected = self.causes.total()
        rows = rejected + self.accepted
        if not rows:
            raise SentilareError("The input holds no rows.")
        is_allowed = rejected <= self._max_rows or rejected <= self._max_share * rows
        most_are_unreadable = rejected - self.causes[EMPTY_TEXT] > self.accepted
        if self.accepted and is_allowed and not (most_are_unreadable and self._is_default):
            return
        [(cause, count)] = self.causes.most_common(1)
        cure = "Mend the input, or raise --max-rejected. " if self.accepted else ""
        raise SentilareError(
            f"{rejected:,} of {rows:,} rows were rejected. The commonest cause, in {count:,}, "
            f"is first seen at {self._first[cause]}.\n{cure}They are all listed in {log_place}."
        )


def _parse_limit(limit: str) -> tuple[int, float]:
    if re.fullmatch(r"\d+", limit):
        return int(limit), 0.0
    if re.fullmatch(r"\d*\.?\d+%?", limit):
        share = float(limit[:-1]) / 100 if limit.endswith("%") else float(limit)
        if share <= 1:
            return 0, share
    raise SentilareError(
        f"--max-rejected takes a number of rows, or a share such as 20% or 0.2, not {limit!r}."
    )
