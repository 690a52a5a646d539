"""Rows from the benchmarks that have a form of their own: SST, MR, IMDB and `*_newpos.txt`."""

import ast
import re
from collections.abc import Callable
from itertools import accumulate

from sentilare.readers.fields import BadRow, mend
from sentilare.readers.lines import (
    MAX_ROW_CHARS,
    UNDECODABLE,
    Fields,
    Rows,
    decode,
    encoding_error,
    plain_rows,
)
from sentilare.readers.sources import Source
from sentilare.records import POS_NAMES, Annotation, Rejected, Word

IMDB_INDEX = re.compile(r"urls_(pos|neg|unsup)\.txt|imdber\.txt|imdb\.vocab|\w+bow\.feat")
"""The files beside IMDB's reviews, in lower case."""
IMDB_UNLABELLED = re.compile(r"/unsup/\d+_0\.txt$")

_IMDB_REVIEW = re.compile(r"(?:^|/)((?:(?:train|test)/)?(pos|neg|unsup)/\d+_(\d+))\.txt$")
_CLASS_NAMES = {"neg": "negative", "pos": "positive"}
_TREE_START = re.compile(r"\s*\(\d (\(\d |[^() ]+\)\s*$)")
_LEAF = re.compile(r"\(\d ([^() ]+)\)")
_NEWPOS_START = re.compile(r"""\s*\[\[u?['"].*\], ?\[\d""")
_NEWPOS_POLARITIES = {0: -1, 1: 1, 2: 0}
_TREEBANK_SYMBOLS = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "\\/": "/",
    "\\*": "*",
    "\N{NO-BREAK SPACE}": " ",
    "``": '"',
    "''": '"',
    "`": "'",
}
_TREEBANK_SYMBOL = re.compile("|".join(map(re.escape, _TREEBANK_SYMBOLS)))
_TREEBANK_SPACE = re.compile(
    r" (?=(?:[.,;:!?%]+|''?|-R[RSC]B-|n't|'(?:s|re|ve|ll|d|m))(?: |$))"
    r"|(?<=[`$#]) |(?<=-L[RSC]B-) ",
    re.IGNORECASE,
)


def benchmark_rows(source: Source, first_line: str, encoding: str) -> Rows | None:
    """Read a file of one of these benchmarks. Any other file gives None."""
    if review := _IMDB_REVIEW.search(source.name):
        return _imdb_rows(source, review, encoding)
    if label := _CLASS_NAMES.get(source.path.suffix[1:]):
        if source.path.stem == "rt-polarity":
            encoding = "cp1252"
        return _parsed(source, encoding, lambda line: {"text": line.strip(" "), "label": label})
    if _TREE_START.match(first_line):
        return _parsed(source, encoding, _parse_tree)
    if source.path.name.endswith("_newpos.txt") or _NEWPOS_START.match(first_line):
        return _parsed(source, encoding, _parse_newpos)
    return None


def _parsed(source: Source, encoding: str, parse: Callable[[str], Fields]) -> Rows:
    for row in plain_rows(source, encoding):
        if isinstance(row, Rejected):
            yield row
            continue
        line, fields = row
        try:
            yield line, parse(fields["text"])
        except BadRow as fault:
            yield fault.at(source.name, line, {})


def _imdb_rows(source: Source, name: re.Match[str], encoding: str) -> Rows:
    """A file is one review. Its folder is the class, and its name ends with the rating."""
    text = decode(source.stream, encoding).read(MAX_ROW_CHARS)
    if UNDECODABLE in text:
        raise encoding_error(source.name, 1, encoding)
    label = _CLASS_NAMES.get(name[2])
    rating = int(name[3]) if label else None
    yield 1, {"id": name[1], "text": text.replace("<br />", "\n"), "label": label, "rating": rating}


def _parse_tree(line: str) -> Fields:
    """The root has the sentence's label. The leaves are Treebank tokens, joined here as prose."""
    tree = line.strip()
    branches = re.sub(r"\(\d | ", lambda found: found[0][0].strip(), _LEAF.sub("(0 )", tree))
    depths = list(accumulate(1 if bracket == "(" else -1 for bracket in branches))
    closes_last = depths.count(0) == 1 and depths[-1] == 0
    if branches.strip("()") or not closes_last or not _TREE_START.match(tree):
        raise BadRow("not a well-formed tree", "expected the like of (3 (2 A) (3 treat))")
    text = _TREEBANK_SPACE.sub("", " ".join(_LEAF.findall(tree)))
    text = _TREEBANK_SYMBOL.sub(lambda found: _TREEBANK_SYMBOLS[found[0]], text)
    return {"text": text, "label": tree[1]}


def _parse_newpos(line: str) -> Fields:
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
        if tag not in range(len(POS_NAMES)) or polarity not in _NEWPOS_POLARITIES:
            raise BadRow("a tag id is not 0 to 4, or a polarity id not 0 to 2")
        end, pos, sign = start + len(token), POS_NAMES[tag], _NEWPOS_POLARITIES[polarity]
        words.append(Word(text=mend(token), start=start, end=end, pos=pos, polarity=sign))
        start = end + 1
    text = " ".join(word.text for word in words)
    annotation = Annotation(text=text, words=tuple(words), sentence_start=(0,) if words else ())
    return {"text": text, "label": label, "annotation": annotation}
