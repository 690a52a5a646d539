import math

import pytest

from sentilare_eval.plots.curves import curves_figure, draw_curves

RUN = [
    {"step": 10, "train/loss": 3.1, "train/word_loss": 2.0, "train/tokens_per_second": None},
    {"step": 20, "train/loss": 2.5, "train/word_loss": None},
    {"step": 20, "held_out/word_loss": 1.8, "held_out/word_accuracy": 0.4},
]


def lines_by_panel(records):
    return {
        axes.get_title(): {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
        for axes in curves_figure(records).axes
    }


def test_each_name_has_a_panel_with_a_line_for_each_split():
    assert lines_by_panel(RUN) == {
        "loss": {"train": [[10, 3.1], [20, 2.5]]},
        "word loss": {"train": [[10, 2.0]], "held out": [[20, 1.8]]},
        "word accuracy": {"held out": [[20, 0.4]]},
    }


def test_a_step_logged_again_after_resuming_keeps_its_later_value():
    logged = [(1, 4), (2, 3), (3, 9), (2, 2), (3, 1)]
    records = [{"step": step, "train/loss": loss} for step, loss in logged]
    assert lines_by_panel(records) == {"loss": {"train": [[1, 4], [2, 2], [3, 1]]}}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "records",
    [RUN, [], [{"step": 1, "dev/pearson": math.nan}, {"step": 2, "dev/pearson": math.inf}]],
)
def test_any_run_gives_a_png(records, tmp_path):
    path = tmp_path / "logs" / "curves.png"
    draw_curves(records, path)
    assert path.read_bytes().startswith(b"\x89PNG")
    assert list(path.parent.iterdir()) == [path]
