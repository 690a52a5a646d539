"""A joint model through each command that takes one."""

import json

import pytest

import sentilare
import toy_tasks
from sentilare.stored.analysis import StoredAnalysis
from support import SENTILARE, run, write_lines

TEXT = "the soup was great but the waiter was awful."


def test_finetune_takes_several_files_and_scores_as_evaluate_does(lines, tiny_bert, tmp_path):
    aspects, sentiment = (
        write_lines(tmp_path / f"{kind}.jsonl", toy_tasks.rows(kind, 40))
        for kind in ("mentions", "sentiment")
    )
    (result,) = lines(
        *("finetune", "--task", "joint", "--train", aspects, sentiment, "--test", aspects),
        *("--base", tiny_bert, "--out", tmp_path / "m", "--max-steps", 3, "--json"),
    )
    assert len(result["dev"]["tasks"]) == 5
    assert lines("evaluate", tmp_path / "m", aspects, "--json") == [result["test"]]
    assert list(lines("evaluate", tmp_path / "m", sentiment, "--json")[0]["tasks"]) == ["sentiment"]


def test_predict_says_all_of_a_text_or_judges_the_aspect_that_a_row_names(lines, joint, tmp_path):
    (whole,) = lines("predict", joint, write_lines(tmp_path / "a.jsonl", [{"text": TEXT}]))
    assert [one["polarity"] for one in whole["aspects"]] == ["positive", "negative"]
    assert whole["probabilities"] == pytest.approx(
        sentilare.load(joint).predict([TEXT])[0].probabilities
    )
    assert whole["label"] == max(whole["probabilities"], key=whole["probabilities"].get)
    assert [one["category"] for one in whole["categories"]] == ["food", "service"]
    rows = [{"text": TEXT, "term": "waiter"}]
    (term,) = lines("predict", joint, write_lines(tmp_path / "b.jsonl", rows))
    assert (term["term"], term["label"]) == ("waiter", "negative")
    rows = [{"text": "the wine was good.", "category": name} for name in ("drinks", "parking")]
    known, unknown = lines("predict", joint, write_lines(tmp_path / "c.jsonl", rows))
    assert known["label"] == "positive" and "never saw the category" in unknown["error"]


def test_analyze_on_ray_stores_what_python_gives(joint, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": f"{TEXT} We came in."}, {"text": ""}])
    arguments = ("analyze", source, "--model", joint, "--out", tmp_path / "out", "--workers", 1)
    result = json.loads(run(*SENTILARE, *arguments, "--json").stdout)
    direct = sentilare.analyze(sentilare.read_reviews(source), joint)
    stored = list(StoredAnalysis(result["results"]).analyses())
    assert [len(one.sentences) for one in stored] == [2, 0]
    for ours, fresh in zip(stored, direct, strict=True):
        assert [(a.start, a.polarity) for a in ours.aspects] == [
            (a.start, a.polarity) for a in fresh.aspects
        ]
        assert ours.confidence == pytest.approx(fresh.confidence, abs=1e-4)
