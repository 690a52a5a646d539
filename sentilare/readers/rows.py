"""Every input as files of rows, whatever its format."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from sentilare.errors import SentilareError
from sentilare.readers import formats
from sentilare.readers.fields import Fields, Names, find_column, plain, vocabulary
from sentilare.readers.files import InputFile, find_files
from sentilare.readers.formats import imdb, nested
from sentilare.readers.messages import BadRow, Notes, Unusable, printable, show, show_all
from sentilare.readers.options import ReadOptions
from sentilare.readers.row_file import MAX_ROW_CHARS, Row, RowFile, Rows
from sentilare.readers.sources import Source, Unpacker
from sentilare.records import Rejected

_PAPERWORK = re.compile(r"(.*[._-])?(readme|licen[cs]e|notice|changelog)[\d.]*(txt|md|rst)?")
_ROWS_TO_SAMPLE = 200


class RowFiles:
    """The files of some inputs that have a text column of the names `text`.

    `others` are the further columns that the caller has a use for. A tool's own columns are
    converted to ours if the rows are `labelled`, or if the text cannot be found without that.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        options: ReadOptions,
        text: Names,
        others: Iterable[str],
        *,
        exclude: str | None = None,
        group_by: str | None = None,
        keep_blank: bool = False,
        labelled: bool = False,
    ) -> None:
        formats.check_options(options)
        self.files = find_files(inputs, exclude)
        self._inputs, self._options, self._text, self._labelled = inputs, options, text, labelled
        self._text_names = frozenset(map(plain, options.text_fields)) or vocabulary(text)
        chosen = (options.rating_field, options.label_field, group_by, *options.category_fields)
        self._chosen = (*options.text_fields, *filter(None, chosen))
        self._known = frozenset(map(plain, (*vocabulary(text), *others, *self._chosen)))
        self._keep_blank = keep_blank
        self._unpacker = Unpacker()
        self._total_bytes = sum(file.size for file in self.files)
        self._bytes_at_end_of_file = 0
        self._finished = False

    @property
    def fraction_read(self) -> float:
        """The share of stored bytes read so far. A pipe has no size, so it counts for nothing."""
        if not self._total_bytes:
            return float(self._finished)
        return min(self._unpacker.bytes_read, self._bytes_at_end_of_file) / self._total_bytes

    def open(self, notes: Notes, only: InputFile | None = None) -> Iterator[RowFile]:
        """Yield all the files, or `only` those in one. The notes' counts are said at the end."""
        self._bytes_at_end_of_file = self._unpacker.bytes_read = 0
        skipped, usable = [], False
        for stored in [only] if only else self.files:
            self._bytes_at_end_of_file += stored.size
            for source in self._unpacker.sources(stored):
                try:
                    file = self._open(source, notes)
                except Unusable as reason:
                    if source.named:
                        raise SentilareError(f"{source.name}: {reason}") from None
                    skipped.append(f"\n{source.name}: {reason}")
                    notes.say(f"skipped {source.name}: {reason}")
                except BadRow as fault:
                    raise SentilareError(f"{source.name}: {fault}") from fault
                else:
                    usable = True
                    yield file
            self._unpacker.bytes_read = self._bytes_at_end_of_file
        self._finished = True
        notes.finish()
        if not usable and (not only or len(self.files) == 1):
            place = printable(", ".join(self._inputs))
            raise SentilareError(f"{place}: holds nothing to read{''.join(skipped[:5])}")

    def _open(self, source: Source, notes: Notes) -> RowFile:
        name = source.path.name
        if not source.named and (_PAPERWORK.fullmatch(name) or imdb.INDEX.fullmatch(name)):
            raise Unusable("is documentation or an index")
        file = RowFile(
            source=source,
            options=self._options,
            notes=notes,
            text_names=self._text_names,
            known_names=self._known,
            chosen_names=self._chosen,
            keep_blank=self._keep_blank,
        )
        sample = _begin(file, formats.reader_of(file)(file))
        convention = formats.convention_of(file, sample)
        if not convention and (path := nested.path_to_rows(file, sample)) is not None:
            sample = _begin(file, nested.rows_at(file, file.rows, path))
            convention = formats.convention_of(file, sample)
        if convention and (self._labelled or not nested.has_texts(file, sample)):
            sample = _begin(file, _converted(file, file.rows, convention))
        if nested.needs_flattening(file, sample):
            _begin(file, _converted(file, file.rows, lambda _, fields: nested.flatten(fields)))
        self._check_columns(file)
        return file

    def _check_columns(self, file: RowFile) -> None:
        among = f"among {show_all(file.columns)}"
        for chosen in (self._options.text_fields or (None,)) if file.columns else ():
            if find_column(file.columns, self._text, chosen, "--text-field") is None:
                wanted = f"column {show(chosen)}" if chosen else "text column"
                raise Unusable(f"has no {wanted} {among}; name one with --text-field")
        # Tips have a text, so only their name or their counts of praise give them away.
        is_tips = "compliment_count" in file.columns or "academic_dataset_tip" in file.name
        if is_tips and "stars" not in file.columns and not file.source.named:
            raise Unusable("holds Yelp's tips, which are not reviews")


def _begin(file: RowFile, rows: Rows) -> list[Fields]:
    """Give a file its rows, and its columns from the first of them, which are returned."""
    first: list[Row | Rejected] = []
    size = 0
    for row in islice(rows, _ROWS_TO_SAMPLE):
        first.append(row)
        if not isinstance(row, Rejected):
            size += sum(len(value) for value in row[1].values() if isinstance(value, str))
        if size > MAX_ROW_CHARS:
            break
    sample = [row[1] for row in first if not isinstance(row, Rejected)]
    # A row may spell a key in its own way, but two spellings in one row are two columns.
    columns: dict[str, None] = {}
    for keys in dict.fromkeys(map(tuple, sample)):
        seen = set(map(plain, columns))
        columns |= dict.fromkeys(key for key in keys if plain(key) not in seen)
    file.rows, file.columns = chain(first, rows), tuple(columns) or file.columns
    return sample


def _converted(file: RowFile, rows: Rows, convert: Callable[[RowFile, Fields], Fields]) -> Rows:
    for row in rows:
        if isinstance(row, Rejected):
            yield row
            continue
        try:
            yield row[0], convert(file, row[1])
        except BadRow as fault:
            yield file.rejected(row[0], fault, row[1])
