import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score as seqeval_f1
from seqeval.metrics import precision_score, recall_score
from sklearn.metrics import f1_score

from sentilare.errors import SentilareError
from sentilare.inference.heads.terms import TAGS, tag_runs
from sentilare.records import Example, Prediction, Span
from sentilare.tasks import TASKS
from sentilare_eval.metrics.scoring import by_polar_words, joint_f1, score

pytestmark = pytest.mark.filterwarnings("error")


def scored(task, gold, predicted):
    examples = [Example(text=f"text {i}", label=label) for i, label in enumerate(gold)]
    scores = score(task, examples, [Prediction(label=label) for label in predicted])
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert type(scores[TASKS[task].criterion]) is float
    return scores


def spans(tags):
    return frozenset(Span(*run) for run in tag_runs([TAGS.index(tag) for tag in tags]))


def test_one_label():
    scores = scored("sentiment", "aaabbc", "aabbba")
    assert scores["examples"] == 6
    assert scores["accuracy"] == scores["f1"] == scores["micro_f1"] == pytest.approx(4 / 6)
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 4 / 5 + 0) / 3)
    assert scores["majority_accuracy"] == 0.5
    assert scores["per_class"]["c"] == {"precision": None, "recall": 0, "f1": 0, "support": 1}
    assert scores["confusion"] == {
        "labels": ["a", "b", "c"],
        "matrix": [[2, 1, 0], [0, 2, 0], [1, 0, 0]],
    }


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abd")), min_size=1))
def test_averages_agree_with_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    scores = scored("pair-classification", gold, predicted)
    for average in ("macro", "micro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(gold, predicted, average=average))


def test_choice_zero_is_a_label():
    assert scored("multiple-choice", [0, 1, 0, 0], [0, 1, 1, 0])["accuracy"] == 0.75


def test_categories():
    gold = [frozenset({"food", "price"}), frozenset(), frozenset({"food"})]
    predicted = [frozenset({"food"}), frozenset({"staff"}), frozenset({"food", "staff"})]
    scores = scored("category-detection", gold, predicted)
    assert (scores["precision"], scores["recall"]) == pytest.approx((1 / 2, 2 / 3))
    assert (scores["f1"], scores["macro_f1"]) == pytest.approx((4 / 7, 1 / 3))
    assert scores["per_class"]["staff"] == {"precision": 0, "recall": None, "f1": 0, "support": 0}


@pytest.mark.parametrize("task", ["category-detection", "aspect-extraction"])
def test_nothing_to_find_and_nothing_found(task):
    scores = scored(task, [frozenset()], [frozenset()])
    assert (scores["f1"], scores["precision"], scores["recall"]) == (0, None, None)


def test_an_extra_term_beside_the_right_one_costs_precision():
    scores = scored("aspect-extraction", [spans("OBO")], [spans("BBO")])
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx((0.5, 1, 2 / 3))


def test_the_papers_subset_hides_false_alarms():
    scores = scored("aspect-extraction", [spans("BI"), spans("OO")], [spans("BI"), spans("BO")])
    assert scores["f1"] == pytest.approx(2 / 3)
    assert (scores["f1_with_terms"], scores["examples_with_terms"]) == (1, 1)


tag_pairs = st.lists(st.tuples(st.sampled_from(TAGS), st.sampled_from(TAGS)), min_size=1)


@given(st.lists(tag_pairs, min_size=1, max_size=5))
def test_spans_agree_with_seqeval(sentences):
    sides = [[[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1)]
    scores = scored("aspect-extraction", *([spans(tags) for tags in side] for side in sides))
    typed = [[[t if t == "O" else f"{t}-TERM" for t in tags] for tags in side] for side in sides]
    for name, theirs in (
        ("f1", seqeval_f1),
        ("precision", precision_score),
        ("recall", recall_score),
    ):
        assert (scores[name] or 0) == pytest.approx(theirs(*typed, zero_division=0))


def test_regression():
    scores = scored("pair-regression", [1.0, 2.0, 3.0], [1.0, 2.0, 6.0])
    assert scores["pearson"] == pytest.approx(5 / math.sqrt(28))
    assert (scores["spearman"], scores["mse"]) == pytest.approx((1, 3))


def test_regression_by_a_constant_or_diverged_model():
    constant = scored("pair-regression", [1.0, 3.0], [2.0, 2.0])
    assert (constant["pearson"], constant["spearman"], constant["mse"]) == (0, None, 1)
    diverged = scored("pair-regression", [1.0, 3.0], [math.nan, 2.0])
    assert (diverged["pearson"], diverged["spearman"], diverged["mse"]) == (0, None, None)
    assert scored("pair-regression", [1.0, 3.0, 4.0], [2.0, 2.0, 2 + 1e-14])["pearson"] > 0.5


def test_seven_polar_words_are_less_and_eight_are_more():
    predictions = [Prediction(label=label) for label in ("good", "bad", "good")]
    scores = by_polar_words([Example(text="w", label="good")] * 3, predictions, [0, 7, 8])
    assert (scores["accuracy_less"], scores["examples_less"]) == (0.5, 2)
    assert (scores["accuracy_more"], scores["examples_more"]) == (1, 1)


def test_joint_f1_needs_both_the_span_and_its_polarity():
    gold = [{(0, 4, "positive"), (9, 14, "negative")}, set()]
    predicted = [{(0, 4, "positive"), (9, 14, "positive")}, {(9, 14, "negative")}]
    assert joint_f1(gold, predicted) == pytest.approx(
        {"precision": 1 / 3, "recall": 0.5, "f1": 0.4}
    )


def test_unlabelled_or_no_examples_are_refused():
    with pytest.raises(SentilareError, match=r"Example 2 .* has no label"):
        scored("sentiment", ["a", None], "aa")
    with pytest.raises(SentilareError, match="no examples"):
        scored("sentiment", [], [])
