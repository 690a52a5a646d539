"""Raw reviews, as one stream over any number of files."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

from sentilare.errors import SentilareError
from sentilare.readers import fields as names
from sentilare.readers.fields import RATING, TEXT, Fields, find_column
from sentilare.readers.files import InputFile
from sentilare.readers.messages import BadRow, Notes, show, show_all
from sentilare.readers.options import DEFAULT_OPTIONS, ReadOptions
from sentilare.readers.row_file import RowFile
from sentilare.readers.rows import RowFiles, read_ahead
from sentilare.readers.values import is_blank, join_texts, to_name, to_rating, to_text
from sentilare.records import Rejected, Review

_FILES_TO_CHECK = 20


class _Keys(NamedTuple):
    """Where a row keeps each part of a review. A part that it lacks is None."""

    texts: tuple[str, ...]
    rating: Any
    id: Any
    group: Any
    date: Any
    kept: tuple[Any, ...]


class ReviewStream:
    """Yields a Review or a Rejected for each row of the inputs, in order and in flat memory.

    An input is a file, a folder or a glob, local or on S3, or `-` for standard input.
    `keep_empty` is for prediction: an empty text or an unreadable rating is then no fault.
    `group_by` names the column for `Review.group`. The folder `exclude` is never searched.
    Only if `dated` is a date read, from `date_field` or else a column with a usual name.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        options: ReadOptions = DEFAULT_OPTIONS,
        *,
        keep_empty: bool = False,
        group_by: str | None = None,
        exclude: str | None = None,
        dated: bool = False,
        date_field: str | None = None,
        keep_columns: Sequence[str] = (),
    ) -> None:
        self._options, self._keep_empty, self._group_by = options, keep_empty, group_by
        self._date_names = names.DATE if dated else ()
        self._date_field, self._keep_columns = date_field, keep_columns
        others = names.vocabulary(RATING, names.ID, names.LABEL, self._date_names)
        columns = (group_by, date_field, *keep_columns)
        self._files = RowFiles(
            inputs, options, TEXT, others, exclude=exclude, columns=columns, keep_blank=keep_empty
        )
        self._notes, self._rows = Notes(), 0
        self._begun: Iterator[Review | Rejected] | None = None

    @property
    def fraction_read(self) -> float:
        """The share of the inputs' bytes consumed so far."""
        return self._files.fraction_read

    @property
    def likely_rows(self) -> int | None:
        """How many rows there are in all, to judge by the bytes that they took so far."""
        return round(self._rows / self.fraction_read) if self.fraction_read else None

    @property
    def notes(self) -> list[str]:
        """A line about each thing that was skipped or mended so far."""
        return self._notes.lines

    def checked(self) -> Self:
        """Raise what the inputs' first rows would raise, before the caller starts heavy work."""
        self.check_files(self._files.files[1:])
        self._begun = read_ahead(iter(self))
        return self

    def check_files(self, files: Sequence[InputFile]) -> None:
        """Tries the first few. Not a pipe, which can be read but once."""
        for file in [file for file in files if file.size][:_FILES_TO_CHECK]:
            next(self._read(Notes(quiet=True), file), None)

    def __iter__(self) -> Iterator[Review | Rejected]:
        begun, self._begun = self._begun, None
        if begun is None:
            self._notes = Notes()
        return begun or self._read(self._notes)

    def _read(self, notes: Notes, only: InputFile | None = None) -> Iterator[Review | Rejected]:
        scales: set[float] = set()
        self._rows = 0
        for file in self._files.open(notes, only):
            yield from self._reviews(file, self._check_columns(file), scales)
        note_mixed_scales(notes, scales)

    def _reviews(
        self, file: RowFile, usual: _Keys, scales: set[float]
    ) -> Iterator[Review | Rejected]:
        # JSON rows may differ in their keys, but rarely do.
        keys_of = lru_cache(maxsize=256)(partial(self._keys, file, usual))
        for row in file.rows:
            self._rows += 1
            if isinstance(row, Rejected):
                yield row
                continue
            line, fields = row
            try:
                yield self._review(file, line, fields, keys_of(tuple(fields)), scales)
            except BadRow as fault:
                yield file.rejected(line, fault, fields)

    def _check_columns(self, file: RowFile) -> _Keys:
        """Before any row is read, so that a wrong flag fails at once."""
        among, chosen = f"among {show_all(file.columns)}", self._options.rating_field
        try:
            keys = self._keys(file, None, file.columns)
        except BadRow as fault:
            raise SentilareError(f"{file.name}: {fault}") from fault
        wanted = [
            ("--rating-field", chosen, keys.rating),
            ("--group-by", self._group_by, keys.group),
            ("--date-field", self._date_field, keys.date),
            *(("--keep-column", *pair) for pair in zip(self._keep_columns, keys.kept, strict=True)),
        ]
        for flag, name, key in wanted:
            if file.columns and name and key is None:
                raise SentilareError(f"{file.name}: has no column {name!r} {among}; check {flag}")
        if keys.rating is None and not self._keep_empty and {*file.columns} - {*keys.texts, *keys}:
            file.note(f"read as unrated; name any rating {among} with --rating-field")
        return keys

    def _keys(self, file: RowFile, usual: _Keys | None, columns: tuple[str, ...]) -> _Keys:
        """A row that lacks its file's `usual` text or rating gets no other field in its place."""
        chosen = (usual and usual.texts) or self._options.text_fields or (None,)
        texts = [find_column(columns, TEXT, name, "--text-field") for name in chosen]
        try:
            own = rating = find_column(
                columns, RATING, self._options.rating_field, "--rating-field"
            )
        except BadRow as tie:
            if not self._keep_empty:
                raise
            own = rating = None
            file.note(f"read as unrated, since {tie}")
        if (
            usual
            and usual.rating
            and not (rating := find_column(columns, (), usual.rating))
            and own
        ):
            file.note(f"rows with {own!r} but no {usual.rating!r} are read as unrated")
        found = tuple(text for text in texts if text is not None)
        group = find_column(columns, (), self._group_by)
        named_date = self._date_field or (usual and usual.date)
        date = (
            find_column(columns, (), named_date)
            if named_date
            else names.first_column(columns, self._date_names)
        )
        kept = tuple(find_column(columns, (), name) for name in self._keep_columns)
        return _Keys(found, rating, names.find_id_column(columns), group, date, kept)

    def _review(
        self, file: RowFile, line: int, fields: Fields, keys: _Keys, scales: set[float]
    ) -> Review:
        texts, rating_key, id_key, group_key, date_key, kept_keys = keys
        if not texts:
            raise BadRow("the text is missing")
        given = fields[texts[0]] if len(texts) == 1 else join_texts(fields[key] for key in texts)
        text = to_text(given, keep_empty=self._keep_empty)
        if text is not given and text:
            file.notes.count("replaced lone surrogates with U+FFFD in {} of the texts")
        rating, top = to_rating(written := fields.get(rating_key))
        if top:
            scales.add(top)
        if rating is None and not is_blank(written):
            if not self._keep_empty:
                raise BadRow("the rating is not a number", show(written))
            place = f"{file.name}, line {line}: {show(written)}"
            file.notes.count("could not read {} of the ratings, and left them out", place)
        group = None if group_key is None else to_name(fields[group_key])
        name = to_name(fields.get(id_key)) or _content_id(text, rating)
        if date_key is None and not kept_keys:
            return Review(name, text, rating, group)
        values = (to_name(fields.get(key)) for key in kept_keys)
        kept = dict(zip(self._keep_columns, values, strict=True))
        return Review(name, text, rating, group, to_name(fields.get(date_key)), kept)


def note_mixed_scales(notes: Notes, scales: set[float]) -> None:
    if len(scales) > 1:
        tops = " and ".join(f"{top:g}" for top in sorted(scales)[:5])
        notes.say(f"ratings out of {tops} are mixed, and each is read as its first number")


def _content_id(text: str, rating: float | None) -> str:
    return hashlib.blake2b(f"{rating}\n{text}".encode(), digest_size=12).hexdigest()
