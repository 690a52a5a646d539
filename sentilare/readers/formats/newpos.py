"""Reads the SentiLARE authors' `*_newpos.txt`: words, tags, polarities and a label a line."""

import ast
import re

from sentilare.readers.fields import Fields
from sentilare.readers.messages import BadRow
from sentilare.readers.row_file import RowFile, Rows
from sentilare.readers.values import mend
from sentilare.records import POS_NAMES, Annotation, Polarity, Word

_START = re.compile(r"""\[\[u?['"].*\], ?\[\d""")
_POLARITIES = {0: Polarity.NEGATIVE, 1: Polarity.POSITIVE, 2: Polarity.NEUTRAL}


def has_signature(file: RowFile) -> object:
    return file.source.path.name.endswith("_newpos.txt") or _START.match(file.first_lines[0])


def read(file: RowFile) -> Rows:
    return file.parse_lines(_parse)


def _parse(line: str) -> Fields:
    try:
        tokens, tags, polarities, label = ast.literal_eval(line.strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise BadRow("not a literal [words, tag ids, polarity ids, label]") from error
    lists = (tokens, tags, polarities)
    if not all(isinstance(values, list) and len(values) == len(tokens) for values in lists):
        raise BadRow("the words, tag ids and polarity ids are not lists of one length")
    words, start = [], 0
    for token, tag, polarity in zip(*lists, strict=True):
        if (type(token), type(tag), type(polarity)) != (str, int, int):
            raise BadRow("a word is not a string, or an id not an integer")
        if tag not in range(len(POS_NAMES)) or polarity not in _POLARITIES:
            raise BadRow("a tag id is not 0 to 4, or a polarity id not 0 to 2")
        end, pos, sign = start + len(token), POS_NAMES[tag], _POLARITIES[polarity].value
        words.append(Word(text=mend(token), start=start, end=end, pos=pos, polarity=sign))
        start = end + 1
    text = " ".join(word.text for word in words)
    annotation = Annotation(text=text, words=tuple(words), sentence_start=(0,) if words else ())
    return {"text": text, "label": label, "annotation": annotation}
