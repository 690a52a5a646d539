"""Reads MR, which has one sentence a line, in a file whose extension is the class."""

from sentilare.readers.row_file import RowFile, Rows

_CLASSES = {".neg": "negative", ".pos": "positive"}


def has_signature(file: RowFile) -> bool:
    return file.source.path.suffix in _CLASSES


def read(file: RowFile) -> Rows:
    if file.source.path.stem == "rt-polarity":
        file.encoding = "cp1252"
    label = _CLASSES.get(file.source.path.suffix)
    return file.parse_lines(lambda line: {"text": line.strip(" "), "label": label})
