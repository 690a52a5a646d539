from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sentilare
import toy_tasks
from sentilare import Example, SentilareError
from sentilare.inference.analyzer import _review_sentiment
from sentilare.models.task_model import TaskModel
from support import finetune, sample_texts, write_lines

REVIEW = "The soup was great. The wine was good.  Well, the waiter was awful."


@pytest.fixture(scope="module")
def analyzer(joint):
    return sentilare.Analyzer(joint)


def numbers(analysis):
    parts = (*analysis.aspects, *analysis.categories, *analysis.sentences)
    return [analysis.confidence or 0, *(part.confidence for part in parts)]


def test_each_sentence_is_read_once_and_gives_the_review_its_sentiment(analyzer, monkeypatch):
    read, logits = [], TaskModel.logits
    monkeypatch.setattr(
        TaskModel,
        "logits",
        lambda m, batch: read.append(len(batch.tokens.mask)) or logits(m, batch),
    )
    (analysis,) = analyzer.analyze([REVIEW])
    assert sum(read) == 3
    texts = [REVIEW[one.start : one.end] for one in analysis.sentences]
    assert texts == ["The soup was great.", "The wine was good.", "Well, the waiter was awful."]
    assert [one.sentiment for one in analysis.sentences] == ["positive", "positive", "negative"]
    chances = [one.probabilities["positive"] for one in analyzer.models["sentiment"].predict(texts)]
    assert (analysis.sentiment, analysis.confidence) == (
        "positive",
        pytest.approx(np.mean(chances)),
    )
    assert [(REVIEW[a.start : a.end], a.polarity) for a in analysis.aspects] == [
        ("soup", "positive"),
        ("wine", "positive"),
        ("waiter", "negative"),
    ]
    assert analysis.to_dict()["sentences"][2]["start"] == REVIEW.index("Well")


def test_sentiment_is_null_without_labels_and_another_model_can_give_it(tiny_bert, tmp_path):
    for task, kind in (("joint", "mentions"), ("sentiment", "sentiment")):
        train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows(kind, 30))
        finetune(task, train, tiny_bert, tmp_path / task, max_steps=1)
    (alone,) = sentilare.analyze([REVIEW], tmp_path / "joint")
    assert alone.sentiment is alone.confidence is alone.sentences[0].sentiment is None
    (both,) = sentilare.analyze(
        [REVIEW], [sentilare.load(tmp_path / "joint"), tmp_path / "sentiment"]
    )
    (verdict,) = sentilare.load(tmp_path / "sentiment").predict([REVIEW])
    assert (both.sentiment, both.confidence) == (verdict.label, pytest.approx(verdict.confidence))
    assert both.aspects == alone.aspects


@pytest.mark.parametrize("int8", [False, True])
def test_threads_and_batches_change_no_answer(joint, analyzer, int8):
    ours, texts = sentilare.Analyzer(joint, int8=int8), [*sample_texts()[:40], "", "😀", REVIEW]
    with ThreadPoolExecutor(8) as pool:
        singly = list(pool.map(lambda text: next(ours.analyze([text])), texts))
    for alone, together in zip(singly, ours.analyze(texts), strict=True):
        assert numbers(alone) == pytest.approx(numbers(together), abs=1e-2 if int8 else 1e-4)
    assert numbers(singly[-1]) == pytest.approx(numbers(next(analyzer.analyze([REVIEW]))), abs=0.03)


TEXTS = [REVIEW, None, "The pizza was bad."]
ROWS = {"reviewText": TEXTS, "Stars": [5, 3, None], "id": ["a", "b", "c"]}


@pytest.mark.parametrize(
    "column",
    [
        TEXTS,
        pd.Series(TEXTS, index=[7, 8, 9]),
        pd.Series(TEXTS, dtype="string"),
        pd.Series([REVIEW, np.nan, TEXTS[2]], dtype=object),
        pd.Series(TEXTS, dtype="category"),
        pa.array(TEXTS),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]], pa.large_string()),
        np.array([REVIEW, "", TEXTS[2]]),
    ],
)
def test_a_column_is_read_with_missing_values_as_blanks(analyzer, column):
    assert list(analyzer.analyze(column)) == list(analyzer.analyze([REVIEW, "", TEXTS[2]]))


@pytest.mark.parametrize(
    "table",
    [pd.DataFrame(ROWS), pa.table(ROWS), pa.record_batch(ROWS), pa.table(ROWS).to_pylist()],
)
def test_a_table_gives_its_rows(analyzer, table):
    found = [(a.id, a.text, a.rating, a.sentiment) for a in sentilare.analyze(table, analyzer)]
    assert found == [
        ("a", REVIEW, 5, "positive"),
        ("b", "", 3, None),
        ("c", TEXTS[2], None, "negative"),
    ]


@pytest.mark.parametrize(
    ("reviews", "message"),
    [
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "no text among 'a', 'b'"),
        (pd.DataFrame([["x", "y"]], columns=["text", "text"]), "two columns of one name"),
        ({"text": ["x"]}, "not one dict"),
        (["x", 7], "index 1 is 7"),
        ("x", "not one text"),
    ],
)
def test_what_holds_no_reviews_is_refused(analyzer, reviews, message):
    with pytest.raises(SentilareError, match=message):
        list(analyzer.analyze(reviews))


def test_a_term_is_found_at_the_far_end_of_a_sentence_of_many_windows(analyzer):
    text = "the soup was good but " * 400 + "the waiter was awful"
    (analysis,) = analyzer.analyze([text])
    assert len(analysis.aspects) > 300
    assert all(text[one.start : one.end] == one.term for one in analysis.aspects)
    assert analysis.aspects[-1].start > len(text) - 100


def test_a_single_task_model_warns_once_of_a_category_that_it_never_saw(
    tiny_bert, tmp_path, monkeypatch
):
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows("aspects", 30))
    finetune("category-polarity", train, tiny_bert, tmp_path / "m", max_steps=1)
    model = sentilare.load(tmp_path / "m")
    warned = []
    monkeypatch.setattr(
        "sentilare.inference.predictor.logger.warning", lambda text, *a: warned.append(text % a)
    )
    for category, warnings in (("food", 0), ("parking", 1), ("parking", 1)):
        model.predict([Example(text=REVIEW, category=category)])
        assert len(warned) == warnings
    assert "never saw the category 'parking'" in warned[0]


def test_narration_does_not_make_a_review_neutral():
    def verdict(neutral):
        chances = {"negative": 0.0, "neutral": neutral, "positive": 1 - neutral}
        return sentilare.Prediction(label=max(chances, key=chances.get), probabilities=chances)

    story, praise = verdict(0.9), verdict(0.1)
    assert _review_sentiment([story, story, praise]) == ("positive", pytest.approx(0.83 / 1.1))
    assert _review_sentiment([story, verdict(1.0)])[0] == "neutral"
