"""Raw reviews, as one stream over any number of files."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from sentilare.errors import SentilareError
from sentilare.readers.fields import (
    ID,
    LABEL,
    RATING,
    TEXT,
    BadRow,
    find_column,
    find_id_column,
    is_blank,
    list_columns,
    show,
    to_name,
    to_number,
    to_text,
    vocabulary,
)
from sentilare.readers.lines import Fields
from sentilare.readers.options import DEFAULT_OPTIONS, ReadOptions
from sentilare.readers.rows import RowFile, RowFiles
from sentilare.records import Rejected, Review


class _Keys(NamedTuple):
    """Where a row keeps each part of a review. A part that it lacks is None."""

    text: Any
    rating: Any
    id: Any
    group: Any


class ReviewStream:
    """Yields a Review or a Rejected for each row of the inputs, in order and in flat memory.

    An input is a file, a folder or a glob, local or on S3, or `-` for standard input.
    `keep_empty` is for prediction: an empty text or an unreadable rating is then no fault.
    `group_by` names the column for `Review.group`. The folder `exclude` is never searched.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        options: ReadOptions = DEFAULT_OPTIONS,
        *,
        keep_empty: bool = False,
        group_by: str | None = None,
        exclude: str | None = None,
    ) -> None:
        self._options, self._keep_empty, self._group_by = options, keep_empty, group_by
        names = [*vocabulary(TEXT, RATING, ID, LABEL), *([group_by] if group_by else [])]
        self._files = RowFiles(inputs, options, names, keep_blank=keep_empty, exclude=exclude)
        self._mended = 0

    @property
    def fraction_read(self) -> float:
        """The share of the inputs' bytes consumed so far."""
        return self._files.fraction_read

    @property
    def notes(self) -> list[str]:
        """A line about each thing that was skipped or mended so far."""
        return self._files.notes

    def __iter__(self) -> Iterator[Review | Rejected]:
        self._mended = 0
        for file in self._files:
            if not self._holds_reviews(file):
                continue
            # JSON rows may differ in their keys, but rarely do.
            keys_of = lru_cache(maxsize=256)(partial(self._row_keys, file))
            for row in file.rows:
                if isinstance(row, Rejected):
                    yield row
                    continue
                line, fields = row
                try:
                    yield self._review(fields, keys_of(tuple(fields)))
                except BadRow as fault:
                    yield fault.at(file.name, line, fields)
        if self._mended:
            self._files.note(f"replaced lone surrogates with U+FFFD in {self._mended} of the texts")

    def _holds_reviews(self, file: RowFile) -> bool:
        """Check the columns before any row is read, so that a wrong flag fails at once."""
        if not self._files.holds_texts(file, TEXT):
            return False
        if file.columns:
            self._check_other_columns(file)
        return True

    def _check_other_columns(self, file: RowFile) -> None:
        options, among = self._options, f"among {list_columns(file.columns)}"
        try:
            keys = self._find_keys(file.columns)
        except BadRow as fault:
            raise SentilareError(f"{file.name}: {fault}") from fault
        if keys.rating is None and options.rating_field:
            raise SentilareError(
                f"{file.name}: has no column {options.rating_field!r} {among}; check --rating-field"
            )
        if keys.group is None and self._group_by:
            raise SentilareError(f"{file.name}: has no column {self._group_by!r} {among}")
        if keys.rating is None and not self._keep_empty and set(file.columns) - set(keys):
            self._files.note(
                f"{file.name}: read as unrated; name any rating {among} with --rating-field"
            )

    def _find_keys(self, columns: tuple[str, ...]) -> _Keys:
        options = self._options
        text = find_column(columns, TEXT, options.text_field, "--text-field")
        try:
            rating = find_column(columns, RATING, options.rating_field, "--rating-field")
        except BadRow:
            if not self._keep_empty:
                raise
            rating = None
        group = find_column(columns, (), self._group_by)
        return _Keys(text, rating, find_id_column(columns), group)

    def _row_keys(self, file: RowFile, columns: tuple[str, ...]) -> _Keys:
        """A row that lacks its file's text or rating does not get another field in its place."""
        usual, own = self._find_keys(file.columns), self._find_keys(columns)
        text = find_column(columns, (), usual.text) if usual.text else own.text
        rating = find_column(columns, (), usual.rating) if usual.rating else own.rating
        if own.rating and not rating:
            self._files.note(
                f"{file.name}: rows with {own.rating!r} but no {usual.rating!r} are read as unrated"
            )
        return own._replace(text=text, rating=rating)

    def _review(self, fields: Fields, keys: _Keys) -> Review:
        text_key, rating_key, id_key, group_key = keys
        if text_key is None:
            raise BadRow("the text is missing")
        given_text, given_rating = fields[text_key], fields.get(rating_key)
        text = to_text(given_text, keep_empty=self._keep_empty)
        rating = to_number(given_rating)
        if rating is None and not (self._keep_empty or is_blank(given_rating)):
            raise BadRow("the rating is not a number", show(given_rating))
        if text is not given_text and text:
            self._mended += 1
        return Review(
            to_name(fields.get(id_key)) or _content_id(text, rating),
            text,
            rating,
            None if group_key is None else to_name(fields[group_key]),
        )


def _content_id(text: str, rating: float | None) -> str:
    return hashlib.blake2b(f"{rating}\n{text}".encode(), digest_size=12).hexdigest()
