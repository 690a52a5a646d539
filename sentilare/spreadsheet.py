"""Text in CSV cells that a spreadsheet must not run as a formula."""

import re

# Where the list separator is a semicolon, what follows one becomes a cell of its own.
_CELL_START = r"(?:\A|(?<=;))"
_FORMULA = r"""(?='*+[\s"]*+[-=+@＝＋－＠])"""
_TO_GUARD = re.compile(_CELL_START + _FORMULA)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA}")


def escape_formula(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula.

    A text that looks guarded already gets another, so that `unescape_formula` is exact.
    """
    return _TO_GUARD.sub("'", text)


def unescape_formula(text: str) -> str:
    """Remove the apostrophes that `escape_formula` adds, and no others."""
    return _GUARD.sub("", text)
