"""How to read input files. Light enough to import for `--help`."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read input files."""

    text_field: str | None = None
    """The column or key that holds the text, if it has no common name such as text or review."""
    rating_field: str | None = None
    """The column or key that holds the rating, if it has no common name such as stars or rating."""
    encoding: str = "utf-8"
    """The encoding of the input files, such as cp1252 or utf-16."""


DEFAULT_OPTIONS = ReadOptions()
