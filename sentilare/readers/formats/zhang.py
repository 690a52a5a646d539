"""Reads Zhang et al.'s Yelp and Amazon sets: CSV with no header, and backslash escapes."""

import json
import re

from sentilare.readers.fields import Fields
from sentilare.readers.formats import delimited
from sentilare.readers.messages import Unusable
from sentilare.readers.row_file import RowFile, Rows

_ESCAPES = re.compile(r'(?:\\(?:[nrt"\\]|u[0-9a-fA-F]{4}))+')


def has_signature(file: RowFile) -> object:
    """Tell these files by their folder, or by quoted classes with a split's name or escapes."""
    if re.search(r"_review_(polarity|full)_csv/[^/]+$", file.name):
        return re.match(r'"?[1-5]"?,', file.first_lines[0])
    if not all(re.match(r'"[1-5]","', line) for line in file.first_lines[:-1] or file.first_lines):
        return False
    is_escaped = any(re.search(r'\\""|\\n\\n|[.!?] *\\n|\\u00\w\w', line) for line in file.head)
    return is_escaped or file.source.path.name in ("train.csv", "test.csv")


def read(file: RowFile) -> Rows:
    if not (header := delimited.rated_rows_header(file, may_count=True)):
        raise Unusable("does not start with a class from 1 to 5 and a text, as Zhang's files do")
    return file.converted(delimited.read_below(file, header), _unescape)


def _unescape(row: Fields) -> Fields:
    return {**row, "text": _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), row["text"])}
