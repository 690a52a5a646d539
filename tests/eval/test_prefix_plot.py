from itertools import combinations

import pytest
from defusedxml import ElementTree
from matplotlib.backends.backend_agg import FigureCanvasAgg

from sentilare.errors import SentilareError
from sentilare.records import Word
from sentilare_eval.plots.prefix_plot import draw_prefixes, prefix_figure
from sentilare_eval.plots.prefixes import explain_prefixes

AWKWARD = ["$x^2$", r"$\frac$", "<b>&", "好吃", "🥰", "a\x00\ud800b"]
EVEN = {"negative": 0.5, "positive": 0.5}


def words(texts, polarities=None):
    return [
        Word(text=text, start=0, end=len(text), pos="noun", polarity=polarity)
        for text, polarity in zip(texts, polarities or [0] * len(texts), strict=True)
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_any_text_is_drawn_quietly_in_the_format_of_the_suffix(suffix, start, tmp_path, caplog):
    path = tmp_path / f"figure.{suffix}"
    draw_prefixes(words(AWKWARD), {r"$\bad$": [{r"$\worse$": 0.4, "好": 0.6}] * 6}, path)
    assert path.read_bytes().startswith(start)
    assert not caplog.records


def test_words_stay_text_in_svg(tmp_path):
    draw_prefixes(words(AWKWARD), {"model": [EVEN] * 6}, tmp_path / "figure.svg")
    texts = set(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert texts >= {*AWKWARD[:-1], "a b"}


@pytest.mark.parametrize(
    "names", [("negative", "neutral", "positive"), ("0", "1", "2"), ("1", "2", "10")]
)
def test_bars_run_from_bad_to_good_with_the_probabilities_as_lengths(names):
    bad, middle, good = names
    figure = prefix_figure(words(["fine"]), {"model": [{good: 0.7, bad: 0.1, middle: 0.2}]})
    lengths = [bar.get_width() for bar in figure.axes[0].patches[-3:]]
    assert [length / sum(lengths) for length in lengths] == pytest.approx([0.1, 0.2, 0.7])


def test_polarity_shows_in_colour_and_in_a_sign():
    figure = prefix_figure(words(["awful", "soup", "great"], [-1, 0, 1]), {"model": [EVEN] * 3})
    colors = {text.get_text(): text.get_color() for text in figure.axes[0].texts}
    assert len({colors["awful"], colors["soup"], colors["great"]}) == 3
    assert (colors["−"], colors["+"]) == (colors["awful"], colors["great"])


def test_120_words_for_two_models_fit_and_do_not_overlap():
    texts = [f"disappointment{number}" for number in range(120)]
    stars = dict.fromkeys("12345", 0.2)
    figure = prefix_figure(words(texts, [-1] * 120), {"a": [EVEN] * 120, "b": [stars] * 120})
    renderer = FigureCanvasAgg(figure).get_renderer()
    drawn = [text for text in figure.axes[0].texts if text.get_text() in texts]
    boxes = [text.get_window_extent(renderer) for text in drawn]
    assert [text.get_text() for text in drawn] == texts
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("text", "name", "message"), [("a", "figure.doc", r"\.png"), ("", "figure.png", "words, not 0")]
)
def test_a_mistake_is_named_and_leaves_no_file(text, name, message, tmp_path):
    with pytest.raises(SentilareError, match=message):
        explain_prefixes(text, [tmp_path / "model"], tmp_path / name)
    assert not list(tmp_path.iterdir())
