"""Reads plain text, with one text a line."""

from sentilare.readers.row_file import RowFile, Rows


def read(file: RowFile) -> Rows:
    if not file.options.format and all("\t" in line for line in file.first_lines[:5]):
        file.note(
            "read as one text a line, though its lines hold tabs; "
            "if it is a table, give --format tsv and --text-field"
        )
    return file.parse_lines(lambda line: {"text": line}, keep_blank=file.keep_blank)
