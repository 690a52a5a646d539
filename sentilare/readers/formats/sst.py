"""Reads the Stanford Sentiment Treebank: one tree a line, whose root has the label."""

import re
from itertools import accumulate

from sentilare.readers.fields import Fields
from sentilare.readers.messages import BadRow
from sentilare.readers.row_file import RowFile, Rows

_BRANCH = re.compile(r"\([0-4] \([0-4] .*\)\)")
_LEAF = re.compile(r"\(\d ([^() ]+)\)")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_QUOTES = {"``": '"', "''": '"', "`": "'"}
_TREEBANK_SYMBOLS = {**_BRACKETS, **_QUOTES, "\\/": "/", "\\*": "*", "\N{NO-BREAK SPACE}": " "}
_TREEBANK_SYMBOL = re.compile("|".join(map(re.escape, _TREEBANK_SYMBOLS)))
_TREEBANK_SPACE = re.compile(
    r" (?=(?:[.,;:!?%]+|''?|-R[RSC]B-|n't|'(?:s|re|ve|ll|d|m))(?: |$))"
    r"|(?<=[`$#]) |(?<=-L[RSC]B-) ",
    re.IGNORECASE,
)


def has_signature(file: RowFile) -> object:
    """Say whether a file starts with a sentiment tree.

    A review may well be "(4 stars)", so a first tree of one word is not enough.
    """
    trees = [_BRANCH.fullmatch(line) or _LEAF.fullmatch(line) for line in file.first_lines[:2]]
    return _BRANCH.fullmatch(file.first_lines[0]) or all(trees)


def read(file: RowFile) -> Rows:
    return file.parse_lines(_parse_tree)


def _parse_tree(line: str) -> Fields:
    """Return a tree's label, and its Treebank tokens joined as prose."""
    tree = line.strip()
    branches = re.sub(r"\(\d | ", lambda found: found[0][0].strip(), _LEAF.sub("(0 )", tree))
    depths = list(accumulate(1 if bracket == "(" else -1 for bracket in branches))
    closes_last = depths.count(0) == 1 and depths[-1] == 0
    if branches.strip("()") or not closes_last:
        raise BadRow("not a well-formed tree", "expected the like of (3 (2 A) (3 treat))")
    text = _TREEBANK_SPACE.sub("", " ".join(_LEAF.findall(tree)))
    text = _TREEBANK_SYMBOL.sub(lambda found: _TREEBANK_SYMBOLS[found[0]], text)
    return {"text": text, "label": tree[1]}
