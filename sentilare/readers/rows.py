"""Every input as files of rows, whatever its form."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from sentilare.errors import SentilareError
from sentilare.readers import fields
from sentilare.readers.benchmark_rows import IMDB_INDEX, benchmark_rows
from sentilare.readers.files import find_files
from sentilare.readers.json_rows import json_document_rows, json_line_rows
from sentilare.readers.lines import (
    MAX_ROW_CHARS,
    UNDECODABLE,
    Row,
    Rows,
    check_encoding,
    encoding_error,
    head_lines,
    plain_rows,
)
from sentilare.readers.options import ReadOptions
from sentilare.readers.parquet_rows import parquet_rows
from sentilare.readers.semeval_rows import is_semeval, semeval_rows
from sentilare.readers.sources import HEAD_BYTES, Source, Unpacker
from sentilare.readers.table_layout import Layout, find_layout
from sentilare.readers.table_rows import table_rows
from sentilare.records import Rejected

logger = logging.getLogger(__name__)

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_TEXT_SUFFIXES = (*_JSON_SUFFIXES, *_TABLE_SUFFIXES, ".txt")
_PAPERWORK = re.compile(r"(.*[._-])?(readme|licen[cs]e|notice|changelog)[\d.]*(txt|md|rst)?")
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*(\{\s*["}]|\]\s*$)|\{[ \t]*[\r\n]\s*")')
_JSON_LINE = re.compile(r'\s*\{\s*"')
_ROWS_TO_SAMPLE = 200
_MAX_NOTES = 50


@dataclass(frozen=True, kw_only=True)
class RowFile:
    """The rows of one file. They can be read only until the next file is asked for."""

    name: str
    named: bool
    """Whether the user named this very file, rather than a folder or archive that holds it."""
    columns: tuple[str, ...]
    """The names in the header or the first rows; none if no row was readable."""
    rows: Rows


class RowFiles:
    """The files of some inputs. `names` are the columns that the caller has a use for."""

    def __init__(
        self,
        inputs: Sequence[str],
        options: ReadOptions,
        names: Iterable[str],
        *,
        keep_blank: bool = False,
        exclude: str | None = None,
    ) -> None:
        check_encoding(options.encoding)
        self._inputs, self._options, self._keep_blank = inputs, options, keep_blank
        self._files = find_files(inputs, exclude)
        chosen = [name for name in (options.text_field, options.rating_field) if name]
        self._names = {fields.plain(name) for name in (*names, *chosen)}
        self._unpacker = Unpacker()
        self._total_bytes = sum(file.size for file in self._files)
        self._bytes_at_end_of_file = 0
        self._skipped: list[str] = []
        self._finished = False
        self.notes: list[str] = []

    @property
    def fraction_read(self) -> float:
        """The share of stored bytes read so far. A pipe has no size, so it counts for nothing."""
        if not self._total_bytes:
            return float(self._finished)
        return min(self._unpacker.bytes_read, self._bytes_at_end_of_file) / self._total_bytes

    def __iter__(self) -> Iterator[RowFile]:
        self._bytes_at_end_of_file = self._unpacker.bytes_read = 0
        self.notes.clear()
        self._skipped, seen = [], 0
        for file in self._files:
            self._bytes_at_end_of_file += file.size
            for source in self._unpacker.sources(file):
                seen += 1
                if opened := self._open(source):
                    yield opened
            self._unpacker.bytes_read = self._bytes_at_end_of_file
        self._finished = True
        if len(self._skipped) == seen:
            reasons = "".join(f"\n{reason}" for reason in self._skipped[:5])
            raise SentilareError(f"{', '.join(self._inputs)}: holds nothing to read{reasons}")

    def holds_texts(self, file: RowFile, names: fields.Names) -> bool:
        """Whether a file has a text column of these names. One that hasn't is skipped."""
        chosen = self._options.text_field
        try:
            column = fields.find_column(file.columns, names, chosen, "--text-field")
        except fields.BadRow as fault:
            raise SentilareError(f"{file.name}: {fault}") from fault
        if file.columns and column is None:
            wanted = f"column {chosen!r}" if chosen else "text column"
            among = fields.list_columns(file.columns)
            self._skip(file, f"has no {wanted} among {among}; name one with --text-field")
            return False
        if not file.named and _is_yelp_tips(file):
            self._skip(file, "holds Yelp's tips, which are not reviews")
            return False
        return True

    def _skip(self, file: Source | RowFile, reason: str) -> None:
        """Pass over a file with a note, unless the user asked for it by name."""
        if file.named:
            raise SentilareError(f"{file.name}: {reason}")
        self._skipped.append(f"{file.name}: {reason}")
        self.note(f"skipped {file.name}: {reason}")

    def note(self, line: str) -> None:
        """Said at once, since a run may have hours to go."""
        if len(self.notes) <= _MAX_NOTES:
            self.notes.append(line if len(self.notes) < _MAX_NOTES else "and more of the like")
            logger.warning("%s", self.notes[-1])

    def _open(self, source: Source) -> RowFile | None:
        if source.head.startswith(b"PAR1") and b"\0" in source.head:
            return _sampled(source, parquet_rows(source, self._is_known))
        name, encoding = source.path.name, self._options.encoding
        if not source.named and (_PAPERWORK.fullmatch(name) or IMDB_INDEX.fullmatch(name)):
            self._skip(source, "is documentation or an index")
            return None
        if is_semeval(source):
            return _sampled(source, semeval_rows(source, encoding))
        head = head_lines(source, encoding)
        first_line = next((line for line in head if not line.isspace()), "")
        if rows := benchmark_rows(source, first_line, encoding):
            return _sampled(source, rows)
        if not first_line and len(source.head) < HEAD_BYTES and not self._keep_blank:
            self.note(f"{source.name}: is empty")
            return _sampled(source, iter(()))
        if not _is_binary(head):
            return self._open_text(source, head or [""])
        if source.path.suffix in _TEXT_SUFFIXES or source.name == "<stdin>":
            raise encoding_error(source.name, 1, encoding)
        self._skip(source, "is not JSON, CSV, Parquet or text; save it as one of them")
        return None

    def _open_text(self, source: Source, head: list[str]) -> RowFile | None:
        encoding, suffix, start = self._options.encoding, source.path.suffix, "".join(head)
        if _JSON_DOCUMENT.match(start):
            return _sampled(source, json_document_rows(source, encoding))
        sure = suffix in _TABLE_SUFFIXES
        if any(map(_JSON_LINE.match, head[:1] if sure else head[:5])):
            return _sampled(source, json_line_rows(source, encoding))
        if chosen := self._options.text_field:  # A lone column has no other sign of a header.
            sure = sure or fields.plain(head[0]) == fields.plain(chosen)
        if layout := find_layout(head, self._is_known, sure=sure):
            return self._open_table(source, head, layout)
        if suffix in _JSON_SUFFIXES:
            return _sampled(source, json_line_rows(source, encoding))
        if suffix == ".xml" or start.startswith("<?xml"):
            self._skip(source, "is XML, but has no <sentence> elements as SemEval's has")
            return None
        if source.named or suffix == ".txt":
            return _sampled(source, plain_rows(source, encoding, keep_blank=self._keep_blank))
        self._skip(source, "is not JSON, CSV, Parquet or a .txt file")
        return None

    def _open_table(self, source: Source, head: list[str], layout: Layout) -> RowFile:
        for column in layout.columns:
            if self._is_known(column) and layout.columns.count(column) > 1:
                raise SentilareError(f"{source.name}: two columns are named {column!r}; rename one")
        if any(line.strip() for line in head[: layout.title_lines]):
            self.note(
                f"{source.name}: skipped what is above the header, on line {layout.title_lines + 1}"
            )
        if layout.escaped:
            self.note(f"{source.name}: has no header; read as {', '.join(layout.columns)}")
        rating = None
        with suppress(fields.BadRow):  # A tie is for the caller to refuse, if it needs ratings.
            rating = fields.find_column(layout.columns, fields.RATING, self._options.rating_field)
        rows = table_rows(source, self._options.encoding, layout, rating)
        return RowFile(name=source.name, named=source.named, columns=layout.columns, rows=rows)

    def _is_known(self, column: str) -> bool:
        return fields.plain(column) in self._names


def _is_yelp_tips(file: RowFile) -> bool:
    """Tips have a text, so only their name or their counts of praise give them away."""
    if "compliment_count" not in file.columns and "academic_dataset_tip" not in file.name:
        return False
    return "stars" not in file.columns


def _is_binary(head: list[str]) -> bool:
    """A stray NUL may pad a text. Several that stand apart are UTF-16, or no text at all."""
    start = "".join(head)[:1024]
    if start.startswith(("%PDF-", "PK\x03\x04", UNDECODABLE * 2)):
        return True
    return len(re.findall("\0+", start)) > max(3, len(start) // 10)


def _sampled(source: Source, rows: Rows) -> RowFile:
    """Find the columns of a form that has no header, from its first rows."""
    sample: list[Row | Rejected] = []
    keys: dict[str, None] = {}
    size = 0
    for row in islice(rows, _ROWS_TO_SAMPLE):
        sample.append(row)
        if not isinstance(row, Rejected):
            keys |= dict.fromkeys(row[1])
            size += sum(len(value) for value in row[1].values() if isinstance(value, str))
        if size > MAX_ROW_CHARS:
            break
    columns = tuple({fields.plain(key): key for key in keys}.values())
    return RowFile(name=source.name, named=source.named, columns=columns, rows=chain(sample, rows))
