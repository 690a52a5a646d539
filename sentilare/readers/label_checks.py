"""Finds labels that would silently become classes of their own: misspellings, gaps and typos."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import lru_cache

from sentilare.errors import SentilareError
from sentilare.ratings import Scale, infer_scale
from sentilare.readers import shapes
from sentilare.readers.messages import BadRow, show
from sentilare.readers.options import LabelOptions
from sentilare.readers.row_file import RowFile
from sentilare.records import Labelled
from sentilare.tasks import SENTIMENT

_AROUND = " .,;:!?'\"`()[]“”‘’。"
# Marks between words. Next to a digit, a sign or a decimal point tells classes apart, and stays.
_BETWEEN = re.compile(r"(?<=[^\W_])[\s_.,;:/#'’-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_]+(?=\d)")


class LabelChecks:
    """Checks the labels of one input against each other."""

    def __init__(self, options: LabelOptions, task: str | None) -> None:
        self._options, self._task = options, task
        self._first: dict[tuple[str, str], tuple[str, RowFile, int]] = {}
        """By task and plain form, a label's first spelling and its place."""
        self._ratings: dict[str, Counter[float]] = defaultdict(Counter)
        self._first_rated: dict[tuple[str, float], tuple[RowFile, int]] = {}

    def add(self, row: Labelled, file: RowFile, line: int) -> None:
        """Note a row's labels. One that is spelled unlike an earlier one raises `BadRow`."""
        for task, examples in row.tasks.items():
            for example in examples:
                # Where aspects are only to be found, their polarities are no classes.
                label = example.label if self._task in (None, task) else None
                if task == SENTIMENT and shapes.is_rated(self._options, file.columns):
                    self._ratings[file.name][rating := float(str(label))] += 1
                    self._first_rated.setdefault((file.name, rating), (file, line))
                for name in (name for name in (label, example.category) if isinstance(name, str)):
                    first, *_ = self._first.setdefault(
                        (task, plain_label(name)), (name, file, line)
                    )
                    if first != name:
                        cause = f"two labels differ only in {_difference(first, name)}"
                        raise BadRow(cause, f"{show(first)} and {show(name)}")

    def finish(self) -> None:
        """Make the checks that need the whole input."""
        for (task, name), (_, file, line) in self._first.items():
            if name == "-" and (task, "+") not in self._first:  # Only beside a plus is it a class.
                raise SentilareError(str(file.rejected(line, shapes.missing_label("-"))))
        given = self._options.rating_scale
        for name, counts in self._ratings.items():
            if not (scale := Scale.parse(given) if given else infer_scale(counts)):
                continue
            if not given and max(counts) < scale.high:  # Classes are often counted from 0, as 0-4.
                scale = Scale(min(0, scale.low), scale.high)
            for rating in (rating for rating in counts if not scale.holds(rating)):
                file, line = self._first_rated[name, rating]
                fault = BadRow(
                    f"the rating {rating:g} lies outside the file's scale of {scale}",
                    f"correct it, give --ignore-label={rating:g}, or state --rating-scale",
                )
                raise SentilareError(str(file.rejected(line, fault)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@lru_cache(maxsize=4096)
def plain_label(name: str) -> str:
    """Drop a label's case, and the punctuation and spacing that do not tell classes apart."""
    folded = _folded(name)
    return _BETWEEN.sub("", folded.strip(_AROUND)) if any(map(str.isalnum, folded)) else folded


def _difference(first: str, second: str) -> str:
    if first.casefold() == second.casefold():
        return "case"
    return "their Unicode form" if _folded(first) == _folded(second) else "punctuation or spacing"
