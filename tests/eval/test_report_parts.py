from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentilare.records import Analysis
from sentilare_eval.report.bounded import Best, Frequent
from sentilare_eval.report.disagreements import Ratings
from sentilare_eval.report.scales import sides
from sentilare_eval.report.shares import Share
from sentilare_eval.report.text import Quote, lemma, quote, short_name, spelling


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(0, 10, (0, 0.2775)), (2, 2, (0.3424, 1)), (50, 100, (0.4038, 0.5962)), (0, 0, (0, 1))],
)
def test_wilson_intervals(count, total, interval):
    assert Share(count, total).interval == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(
    "expected",
    [
        {"negative": -1, "conflict": 0, "neutral": 0, "positive": 1},
        {"very negative": -1, "NEG": -1, "Positive": 1, "very_positive": 1},
        {"0": -1, "1": 1},
        {"1": -1, "2": 1},
        {"-1": -1, "0": 0},
        {"0": -1, "1": -1, "2": 0, "3": 1, "4": 1},
        {"1 star": -1, "3 stars": 0, "5 stars": 1},
        {"4": 1, "5": 1},
    ],
)
def test_class_names_are_placed_from_bad_to_good(expected):
    assert list(sides(reversed(expected)).items()) == list(expected.items())


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["joy", "not positive"], ["3"], []])
def test_no_order_is_guessed(labels):
    assert sides(labels) == {}


@given(st.lists(st.integers(0, 2) | st.integers(0, 99), min_size=30, max_size=300))
def test_frequent_keys_survive_with_true_bounds(keys):
    table = Frequent(8, list)
    for key in keys:
        table.count(key)
        assert len(table.entries) <= 8
    assert table.complete == (len(set(keys)) <= 8)
    for key, count in Counter(keys).items():
        if entry := table.entries.get(key):
            assert entry.count <= count <= entry.count + entry.missed
        else:
            assert count <= 2 * len(keys) / 8


def test_best_keeps_distinct_items():
    best = Best(2)
    for item, score in [("a", 1), ("b", 3), ("b", 3), ("c", 2), ("d", 2)]:
        best.offer(item, score)
    assert best.items() == ["b", "c"]


@pytest.mark.parametrize(
    "terms", [("Dishes", "the dish"), ("boss", "bosses"), ("glasses  of wine", "glass of wine")]
)
def test_forms_of_a_term_share_a_lemma(terms):
    assert len({lemma(spelling(term)) for term in terms}) == 1


def test_long_names_stay_apart():
    one, other = short_name("x" * 5000 + "1"), short_name("x" * 5000 + "2")
    assert one != other
    assert len(one) < 100


def test_a_quote_is_the_sentence_around_its_span():
    text = "The soup was hot. But the next soup was cold! We left."
    start = text.rindex("soup")
    assert quote(text, start, start + 4) == Quote("But the next ", "soup", " was cold!")


def test_a_long_sentence_is_cut_between_words():
    found = quote("lovely " * 500 + "soup" + " lovely" * 500, 3500, 3504)
    assert found == Quote("…" + "lovely " * 15, "soup", " lovely" * 15 + "…")


def negative_reviews_rated(values):
    ratings = Ratings({"negative": -1, "positive": 1})
    for value in values:
        ratings.add(Analysis(id=None, text="Awful.", sentiment="negative"), value)
    return ratings.disagreements()[0]


@pytest.mark.parametrize(
    ("values", "high"),
    [(range(1, 6), 2), (range(1, 11), 3), ([0, 1], 1), (range(-2, 3), 2), ([4, 5], 2)],
)
def test_a_high_rating_is_in_the_top_third_of_any_scale(values, high):
    found = negative_reviews_rated(values)
    assert (found.count, found.exact) == (high, True)


def test_endless_different_ratings_give_a_close_lower_bound():
    found = negative_reviews_rated(number * 7 % 3001 / 3000 for number in range(3001))
    assert not found.exact
    assert 970 <= found.count <= 1000
    assert all(review.rating > 2 / 3 for review in found.examples.items())
