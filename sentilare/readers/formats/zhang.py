"""Zhang et al.'s Yelp and Amazon sets: CSV with no header, and backslash escapes in the text."""

import json
import re

from sentilare.readers.formats import delimited
from sentilare.readers.messages import Unusable
from sentilare.readers.row_file import RowFile, Rows
from sentilare.records import Rejected

_PATH = re.compile(r"_review_(polarity|full)_csv/[^/]+$")
_ROW = re.compile(r'"?[1-5]"?,')
_ESCAPES = re.compile(r'(?:\\(?:[nrt"\\]|u[0-9a-fA-F]{4}))+')


def has_signature(file: RowFile) -> object:
    """Its folder; or a split's name and quoted classes; or its escapes, which no path has."""
    if not _ROW.match(file.first_lines[0]):
        return False
    is_split = file.source.path.name in ("train.csv", "test.csv") and file.head[0][0] == '"'
    escaped = sum('\\""' in line or "\\n\\n" in line for line in file.first_lines) > 1
    return _PATH.search(file.name) or ((is_split or escaped) and delimited.rated_rows_header(file))


def read(file: RowFile) -> Rows:
    if not (header := delimited.rated_rows_header(file, may_count=True)):
        raise Unusable("does not start with a class from 1 to 5 and a text, as Zhang's files do")
    for row in delimited.read_below(file, header):
        if not isinstance(row, Rejected):
            row[1]["text"] = _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), row[1]["text"])
        yield row
