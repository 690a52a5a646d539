"""A new output is one file, `toy_output.py`, and one line of the table of tasks."""

import json
import re

import onnxruntime
import pytest

import sentilare
import toy_output
import toy_tasks
from sentilare.inference.lines import predict_file
from sentilare.readers.labelled import read_labelled
from sentilare.readers.options import LabelOptions
from sentilare.readers.reviews import ReviewStream
from sentilare.stored.export import export_model
from sentilare.tasks import TASKS
from sentilare_eval.evaluation import evaluate
from sentilare_prep.config import PoolOptions
from sentilare_prep.jobs.labelling import label_into
from support import finetune, write_lines

TEXT = "the soup was great but the waiter was awful."
VERDICTS = [
    {"start": 13, "end": 18, "polarity": "positive", "aspects": (0,)},
    {"start": 38, "end": 43, "polarity": "negative", "aspects": (1,)},
]


def labelled(path, count, seed):
    rows = toy_tasks.rows("mentions", count, seed)
    for row in rows:
        row["verdicts"] = [
            {"start": word.start(), "end": word.end(), "polarity": toy_tasks.OPINIONS[word[0]]}
            for word in re.finditer("|".join(toy_tasks.OPINIONS), row["text"])
        ]
    return write_lines(path, rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("verdicts")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TASKS, "verdicts", toy_output.TASK)
        without = write_lines(folder / "without.jsonl", toy_tasks.rows("sentiment", 30))
        files = [labelled(folder / "train.jsonl", 300, 0), without]
        result = finetune("joint", files, tiny_bert, folder / "model", epochs=5)
        assert result.dev["tasks"]["verdicts"]["f1"] > 0.95
        yield folder / "model"


@pytest.mark.parametrize("int8", [False, True])
def test_it_is_predicted(model, tmp_path, int8):
    path = write_lines(tmp_path / "a.jsonl", [{"text": TEXT}])
    (line,) = predict_file(model, str(path), LabelOptions(), int8)
    assert line["verdicts"] == VERDICTS


def test_it_is_evaluated(model, tmp_path):
    scores = evaluate(model, str(labelled(tmp_path / "test.jsonl", 40, 9)), LabelOptions())
    assert scores["tasks"]["verdicts"]["examples"] == 40
    assert scores["tasks"]["verdicts"]["f1"] > 0.95


def test_an_analysis_places_it_in_the_review(model):
    review = "I think the wine was good. Well, the pizza was bad."
    (analysis,) = sentilare.Analyzer(model).analyze([review])
    assert [
        (review[found["start"] : found["end"]], analysis.aspects[found["aspects"][0]].term)
        for found in analysis.to_dict()["verdicts"]
    ] == [("good", "wine"), ("bad", "pizza")]


def test_a_teacher_passes_it_on(model, tmp_path):
    reviews = ReviewStream([str(write_lines(tmp_path / "a.jsonl", [{"text": TEXT}]))])
    label_into(tmp_path / "labels", reviews, model, PoolOptions(), int8=False)
    (shard,) = (tmp_path / "labels").glob("*.parquet")
    (row,) = read_labelled(str(shard), LabelOptions())
    assert row.tasks["verdicts"][0].label == {
        (sentilare.Span(v["start"], v["end"]), v["polarity"]) for v in VERDICTS
    }


def test_it_is_exported(model, tmp_path):
    export_model(model, tmp_path / "out", onnx=True)
    session = onnxruntime.InferenceSession(tmp_path / "out" / "model.onnx")
    names = json.loads(session.get_modelmeta().custom_metadata_map["outputs"])["verdicts"]
    ((logits,),) = session.run(["verdicts"], sentilare.load(model).stock_inputs([TEXT]))
    found = [names[best] for best in logits[1:-1].argmax(axis=1) if best]
    assert found[0] == "positive" and found[-1] == "negative"
