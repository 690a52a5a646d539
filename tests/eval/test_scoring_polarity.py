import pytest

from sentilare.records import Example, Prediction
from sentilare_eval.metrics.scoring import score

pytestmark = pytest.mark.filterwarnings("error")


def test_sentences_whose_aspects_disagree():
    rows = [
        ("1", "Fine tea, stale cake.", "positive", "positive"),
        ("1", "Fine tea, stale cake.", "negative", "positive"),
        ("1", "Fine tea, stale cake.", "none", "none"),
        ("2", "Fine tea.", "positive", "positive"),
        ("2", "Fine tea.", "none", "none"),
        (None, "Cold soup.", "negative", "negative"),
        (None, "Hot soup.", "positive", "positive"),
    ]
    examples = [Example(id=id, text=text, label=gold) for id, text, gold, _ in rows]
    scores = score("category-polarity", examples, [Prediction(label=row[3]) for row in rows])
    assert (scores["accuracy_disagreeing"], scores["examples_disagreeing"]) == (0.5, 2)
    assert "aspect_auc" not in scores


def test_without_such_sentences_or_a_none_class():
    scores = score("aspect-polarity", [Example(text="a", label="x")], [Prediction(label="x")])
    assert (scores["accuracy_disagreeing"], scores["examples_disagreeing"]) == (None, 0)
    assert "accuracy_without_none" not in scores


@pytest.fixture
def sentihood():
    rows = [  # Sentence, target, category, gold, then the chances of none, positive and negative.
        ("1", "LOCATION1", "price", "positive", 0.1, 0.8, 0.1),
        ("1", "LOCATION1", "safety", "negative", 0.6, 0.1, 0.3),
        ("1", "LOCATION2", "price", "negative", 0.2, 0.5, 0.3),
        ("1", "LOCATION2", "safety", "none", 0.9, 0.05, 0.05),
        ("2", "LOCATION1", "price", "none", 0.7, 0.2, 0.1),
        ("2", "LOCATION1", "safety", "none", 0.5, 0.3, 0.2),
        ("3", "LOCATION1", "price", "none", 0.3, 0.6, 0.1),
        ("3", "LOCATION1", "safety", "positive", 0.1, 0.1, 0.8),
    ]
    examples, predictions = [], []
    for id, target, category, gold, *values in rows:
        chances = dict(zip(("none", "positive", "negative"), values, strict=True))
        examples.append(Example(id=id, text=id, target=target, category=category, label=gold))
        predictions.append(Prediction(label=max(chances, key=chances.get), probabilities=chances))
    return examples, predictions


def test_with_and_without_none(sentihood):
    scores = score("category-polarity", *sentihood)
    assert (scores["accuracy"], scores["majority_accuracy"]) == (0.5, 0.5)
    # The missed aspect counts as right: negative is its likelier polarity.
    assert (scores["accuracy_without_none"], scores["examples_without_none"]) == (0.5, 4)
    assert scores["majority_accuracy_without_none"] == 0.5


def test_sentihood_measures(sentihood):
    scores = score("category-polarity", *sentihood)
    assert (scores["aspect_strict_accuracy"], scores["strict_accuracy"]) == (0.5, 0.25)
    assert scores["aspect_macro_f1"] == pytest.approx(5 / 6)
    assert scores["aspect_auc"] == pytest.approx((1 + 3 / 4) / 2)
    assert (scores["sentiment_accuracy"], scores["sentiment_auc"]) == (0.5, (1 + 0) / 2)


def test_sentihood_without_probabilities_has_no_auc(sentihood):
    examples, predictions = sentihood
    scores = score("category-polarity", examples, [Prediction(label=p.label) for p in predictions])
    assert (scores["aspect_auc"], scores["sentiment_auc"]) == (None, None)
    assert scores["sentiment_accuracy"] == 0.25
