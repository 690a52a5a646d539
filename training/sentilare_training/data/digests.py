"""Digests of labelled examples, not of their files, so that an archive and its folder agree."""

import hashlib

from sentilare.files import digest
from sentilare.readers.benchmarks import Splits
from sentilare.records import Example, SoftExample


def examples_digest(examples: list[Example]) -> str:
    """Digest examples in their order, which a resumed run must share."""
    return digest(b"".join(map(fingerprint, examples)))


def splits_digest(splits: Splits) -> str:
    """Digest the three splits, whatever the order within each."""
    parts = (repr(sorted(map(fingerprint, examples))) for examples in splits)
    return digest("".join(parts).encode())


def fingerprint(example: Example) -> bytes:
    """Hash an example's input and its label."""
    label = example.label
    # A set's order changes from one process to the next.
    answer = sorted(map(repr, label)) if isinstance(label, frozenset) else label
    aspect = (example.span, example.category, example.target)
    content = (example.text, example.pair, example.choices, aspect, answer)
    soft = sorted(example.probabilities.items()) if isinstance(example, SoftExample) else ""
    return hashlib.sha256(f"{content!r}{soft}".encode()).digest()[:12]
