import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentilare
from sentilare.errors import SentilareError
from sentilare.ratings import STARS, RatingSurvey, Scale, infer_scale
from sentilare.records import Origin
from sentilare.text.verdicts import plain_verdict

PRAISE, BLAME, PLAIN = "Great kettle.", "Awful kettle.", "It is a kettle."


def settle(files, declared=None):
    survey = RatingSurvey(declared)
    for name, rows in files.items():
        for row in rows:
            rating, text = row if isinstance(row, tuple) else (row, PLAIN)
            survey.add(rating, Origin(name), text)
    return survey.settle()


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([1, 2, 1, 2], "1-5"),
        ([1] * 9, "1-5"),
        ([4, 5], "1-5"),
        ([0.5, 2.5, 4.5], "1-5"),
        ([1, 5] * 6 + [55], "1-5"),
        ([1, 5] * 15 + [55, 44, 99], "1-5"),
        ([1, 5] * 6 + [6], "1-5"),
        ([1, 2, 3, 4, 5] * 10 + [6, 10], "1-5"),
        ([5, 4, 1, 55], "1-5"),
        ([1, 3, 5, 99] * 12, "1-5"),
        ([1, 3, 5, -99] * 12, "1-5"),
        ([0, 0, 0, 1, 2, 3, 4, 5, 6, 2, 3, 0], "0-10"),
        ([0] * 50 + [1, 3, 5], "1-5"),
        ([0] * 5 + [1] * 20 + [2, 3], "1-5"),
        ([-1] * 9 + [1, 3, 5], "1-5"),
        ([0, 1, 1], "0-1"),
        ([0.2, 0.9], "0-1"),
        ([-1, 0, 1], "-1-1"),
        ([-2, -1, 0, 2, 2], "-2-2"),
        ([*range(1, 8)] * 5, "1-7"),
        ([2, 2, 10], "0-10"),
        ([1, 2, 3, 4] * 20 + [6, 7, 8, 9], "0-10"),
        ([*range(11)] * 3 + [88, 77], "0-10"),
        ([20, 60, 100], "0-100"),
        ([1500, 2000], "None"),
    ],
)
def test_the_narrowest_usual_scale_that_holds_the_bulk(values, scale):
    assert str(infer_scale(values)) == scale


@given(st.lists(st.integers(1, 5), min_size=5), st.sampled_from([0, 11, 55, 99, -3, 1e9]))
def test_one_slip_changes_no_other_rating(stars, slip):
    scales = settle({"a": [*stars, 3, 4, slip]})
    assert [scales.convert(value, Origin("a")) for value in [*stars, slip]] == [*stars, None]
    assert scales.outside == {STARS: 1}


def test_several_scales_are_brought_to_one():
    scales = settle({"a": [1, 5] * 3, "b": [2, 10] * 9, "c": [0, 1] * 3})
    assert scales.common == STARS
    pairs = [(2, "a"), (2, "b"), (10, "b"), (0, "b"), (0, "c"), (1, "c")]
    assert [scales.convert(value, Origin(name)) for value, name in pairs] == [2, 1, 5, 0, 1, 5]


def test_a_file_of_a_few_rows_shares_its_neighbours_scale():
    scales = settle({"monday": [2, 9, 10, 7, 8], "tuesday": [4, 5]})
    assert (scales.common, scales.convert(5, Origin("tuesday"))) == (Scale(0, 10), 5)


@pytest.mark.parametrize("others", [[2, 9, 10, 7, 8], [20, 90, 100, 70, 80]])
def test_a_few_rows_keep_their_own_scale_where_their_texts_say_so(others):
    scales = settle({"a": others, "b": [(5, PRAISE), (4, PRAISE), (5, PLAIN)]})
    assert (scales.common, scales.convert(5, Origin("b"))) == (STARS, 5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, PRAISE), (5, BLAME)] * 6, "--rating-scale 5-1"),
        ([(0, PRAISE), (10, BLAME)] * 6, "--rating-scale 10-0"),
        ([(1, BLAME), (2, PRAISE)] * 9, "best rating given is 2, and those reviews praise"),
        ([(2, BLAME), (5, BLAME)] * 9, "best rating given is 5, and those reviews complain"),
        ([(0, BLAME), (4, PRAISE), (2, PLAIN)] * 25, "A 0 would mean unrated"),
        ([(0, PLAIN), *[(1, BLAME)] * 4], "best rating given is 1, and those reviews complain"),
        ([300, 400], "no usual scale"),
    ],
)
def test_a_scale_that_the_texts_contradict_stops_the_run(rows, message):
    with pytest.raises(SentilareError, match=message) as raised:
        settle({"a.csv": rows})
    assert "--rating-scale" in str(raised.value) and "a.csv" in str(raised.value)


def test_a_declared_scale_is_taken_as_given():
    rows = {"a": [(1, PRAISE), (5, BLAME)] * 6}
    assert settle(rows, "1-5").convert(1, Origin("a")) == 1
    assert [settle(rows, "5-1").convert(n, Origin("a")) for n in (1, 2, 6)] == [5, 4, None]
    with pytest.raises(SentilareError, match="most ratings lie outside"):
        settle({"a": [80, 90, 4]}, "1-5")


def test_a_model_that_calls_everything_positive_stops_nothing():
    survey = RatingSurvey()
    for rating in [1, 2] * 40:
        survey.add(rating, Origin(), PLAIN, judged=1)
    assert survey.settle().common == STARS


@pytest.mark.parametrize("text", ["5", "5-5", "a-b", "1-5-9", ""])
def test_a_scale_needs_two_ends(text):
    with pytest.raises(SentilareError, match="WORST-BEST"):
        Scale.parse(text)


@given(st.sampled_from(["1-5", "5-1", "0-10", "-2-2", "0-1", "0-100"]), st.floats(0, 1))
def test_a_rating_keeps_its_order_on_another_scale(text, share):
    scale = Scale.parse(text)
    values = scale.worst + (scale.best - scale.worst) * np.array([0, share, 1])
    worst, between, best = scale.onto(STARS, values)
    assert worst - 1e-9 <= between <= best + 1e-9 and best == pytest.approx(5)


@pytest.mark.parametrize(
    ("header", "written", "scale"),
    [
        ("rating", "4/5", "1-5"),
        ("rating", "4 out of 10", "0-10"),
        ("rating", "★★☆☆☆", "1-5"),
        ("rating", "True", "0-1"),
        ("rating", "👎", "0-1"),
        ("rating", "90%", "0-100"),
        ("rating", "0/5", "0-5"),
        ("Rating (2023/24)", "4", None),
        ("Rating (0-10)", "4", "0-10"),
        ("Score (out of 10)", "4", "0-10"),
        ("rating", "4", None),
    ],
)
def test_a_file_may_state_its_scale(header, written, scale, tmp_path):
    (tmp_path / "a.csv").write_text(f"text,{header}\nFine.,{written}\n", encoding="utf-8")
    (review,) = sentilare.read_reviews(tmp_path / "a.csv")
    assert review.origin.scale == scale


@pytest.mark.parametrize(
    ("text", "verdict"),
    [("Lovely, if slow. Great.", 1), ("Not good. Rude staff", -1), ("It isn't bad", 0), ("", 0)],
)
def test_plain_verdicts(text, verdict):
    assert plain_verdict(text) == verdict
