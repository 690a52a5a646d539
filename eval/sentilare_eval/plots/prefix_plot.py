"""Draws the paper's Figure 2: class probabilities after each prefix of a text.

Words run down the page, so that none is tilted, and a long text continues in the next block.
All coordinates are inches from the top left corner.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from sentilare.classes import leanings
from sentilare.records import Polarity, Word
from sentilare_eval.report.text import shorten

Probabilities = Mapping[str, Sequence[Mapping[str, float]]]
"""By model, for each word, the probability of each class once that word has been read."""

_ROW, _WORD_WIDTH, _BAR_WIDTH, _GAP, _MARGIN = 0.22, 1.65, 2.3, 0.18, 0.25
_BAR_HEIGHT = 0.84 * _ROW
_BLOCK_WORDS, _MOST_BLOCKS = 40, 3
_WORD_LENGTH, _NAME_LENGTH = 18, 28
_CHARACTER_WIDTH = 0.075
_INK, _QUIET = "#1c2530", "#5a6573"
# Blue and orange can be told apart with every common kind of colour blindness.
_WORD_COLORS = {Polarity.NEGATIVE: "#a8480a", Polarity.NEUTRAL: _INK, Polarity.POSITIVE: "#1d5a96"}
_WORD_SIGNS = {Polarity.NEGATIVE: "−", Polarity.POSITIVE: "+"}
_BAD_TO_GOOD = LinearSegmentedColormap.from_list("", ["#e0731d", "#dfe3e8", "#1d5a96"], N=255)
_UNORDERED = ("#44aa99", "#332288", "#ddcc77", "#aa4499", "#88ccee", "#117733", "#cc6677")
_FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei")


def draw_prefixes(words: Sequence[Word], probabilities: Probabilities, path: Path) -> None:
    """Write the figure in the format that the path's suffix names."""
    with matplotlib.rc_context(_settings()), warnings.catch_warnings():
        # A character that no font has is drawn as a box, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        prefix_figure(words, probabilities).savefig(path, dpi=130)


def prefix_figure(words: Sequence[Word], probabilities: Probabilities) -> Figure:
    blocks = min(math.ceil(len(words) / _BLOCK_WORDS), _MOST_BLOCKS)
    rows = math.ceil(len(words) / blocks)
    block_width = _WORD_WIDTH + len(probabilities) * (_BAR_WIDTH + _GAP)
    width = blocks * block_width + 2 * _MARGIN
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    colors = _class_colors(probabilities)
    top = _draw_heading(axes, colors, width)
    for block in range(blocks):
        part = slice(block * rows, (block + 1) * rows)
        left = _MARGIN + block * block_width + _WORD_WIDTH
        _draw_words(axes, words[part], left, top)
        for model, prefixes in probabilities.items():
            _text(axes, left, top - _ROW, shorten(model, _NAME_LENGTH), weight="bold")
            _draw_bars(axes, prefixes[part], colors, left, top)
            left += _BAR_WIDTH + _GAP
    height = top + rows * _ROW + _MARGIN
    axes.set(xlim=(0, width), ylim=(height, 0))
    figure.set_size_inches(width, height)
    return figure


def _settings() -> dict[Any, Any]:
    # matplotlib logs a complaint for each font, or weight of one, that it cannot find.
    installed = {(font.name, font.weight) for font in fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if {(name, 400), (name, 700)} <= installed]
    return {
        "font.family": ["DejaVu Sans", *fallbacks, "sans-serif"],
        "svg.fonttype": "none",  # The viewer's fonts then draw what ours cannot.
        "text.usetex": False,
    }


def _class_colors(probabilities: Probabilities) -> dict[str, str]:
    """Colour the classes from bad to good on each model's own scale, then those with no order."""
    places: dict[str, float] = {}
    names: dict[str, None] = {}
    for prefixes in probabilities.values():
        own = dict.fromkeys(name for prefix in prefixes for name in prefix)
        places = leanings(own) | places
        names |= own
    ordered = sorted(places, key=places.__getitem__)
    reach = max(map(abs, places.values()), default=0) or 1
    colors = {name: to_hex(_BAD_TO_GOOD((places[name] / reach + 1) / 2)) for name in ordered}
    for number, name in enumerate(name for name in names if name not in places):
        colors[name] = _UNORDERED[number % len(_UNORDERED)]
    return colors


def _draw_heading(axes: Axes, colors: Mapping[str, str], width: float) -> float:
    """Draw the title and the legend, and return where the first word goes."""
    x, y = _MARGIN, _MARGIN + 0.05
    _text(axes, x, y, "Class probabilities after each word", size=11, weight="bold")
    _text(axes, x, y + _ROW, "+ and − mark each word’s own polarity", size=8, color=_QUIET)
    y += 2.3 * _ROW
    for name, color in colors.items():
        label = shorten(name, _NAME_LENGTH)
        length = 0.4 + len(label) * _CHARACTER_WIDTH
        if x + length > width:
            x, y = _MARGIN, y + _ROW
        axes.barh(y, 0.15, _BAR_HEIGHT, x, color=color)
        _text(axes, x + 0.2, y, label)
        x += length
    return y + 2.6 * _ROW


def _draw_words(axes: Axes, words: Sequence[Word], right: float, top: float) -> None:
    for row, word in enumerate(words):
        y, polarity = top + row * _ROW, Polarity(word.polarity)
        color = _WORD_COLORS[polarity]
        style: dict[str, Any] = {"color": color, "weight": "bold" if word.polarity else "normal"}
        _text(axes, right - 0.22, y, shorten(word.text, _WORD_LENGTH), ha="right", **style)
        if word.polarity:
            _text(axes, right - 0.11, y, _WORD_SIGNS[polarity], ha="center", **style)


def _draw_bars(
    axes: Axes,
    prefixes: Sequence[Mapping[str, float]],
    colors: Mapping[str, str],
    left: float,
    top: float,
) -> None:
    for row, prefix in enumerate(prefixes):
        x, y = left, top + row * _ROW
        likeliest = max(prefix, key=prefix.__getitem__)
        for name in filter(prefix.__contains__, colors):
            length = prefix[name] * _BAR_WIDTH
            axes.barh(y, length, _BAR_HEIGHT, x, color=colors[name], edgecolor="white", lw=0.5)
            if name == likeliest and length > 0.3:
                ink = _ink_on(colors[name])
                _text(axes, x + length / 2, y, f"{prefix[name]:.0%}", 7, ha="center", color=ink)
            x += length


def _ink_on(color: str) -> str:
    red, green, blue = to_rgb(color)
    return "white" if 0.3 * red + 0.59 * green + 0.11 * blue < 0.5 else _INK


def _text(axes: Axes, x: float, y: float, text: str, size: float = 9, **style: Any) -> None:
    # By the baseline, so that words with and without descenders line up.
    style = {"color": _INK, "va": "baseline", **style}
    axes.text(x, y + 0.36 * size / 72, text, size=size, parse_math=False, **style)
