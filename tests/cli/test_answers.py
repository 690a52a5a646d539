"""`predict`, `analyze`, `evaluate` and `explain`, on a chain of tiny trained models."""

import json
import shutil
from dataclasses import asdict

import pyarrow.dataset
import pytest

import sentilare
import toy_tasks
from sentilare.errors import SentilareError
from sentilare.stored.analysis import StoredAnalysis
from support import (
    SAMPLE,
    SENTILARE,
    environment,
    finetune,
    prep,
    pretrain,
    run,
    sample_texts,
    write_lines,
)

ODD_TEXTS = [
    "",
    "  ",
    "We came in.",
    "😀😀",
    "<p>The <b>soup</b> &amp;</p>",
    "这家店很好吃。",
    "a\ud800b",
    "x" * 5000,
]
TWICE = "the soup was great but the soup was awful."


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_bert, tiny_pack):
    """With a pack of their own and contextual attention, so that there is much to carry along."""
    folder = tmp_path_factory.mktemp("chain")
    prep(SAMPLE / "reviews.jsonl", folder / "corpus", attention="paper", knowledge=tiny_pack.folder)
    pretrain(folder / "corpus", tiny_bert, folder / "base")
    rows = toy_tasks.rows("aspects", 200) + toy_tasks.rows("mentions", 400, seed=2)
    aspects = write_lines(folder / "aspects.jsonl", rows)
    assert len(finetune("aspects", aspects, folder / "base", folder / "models", epochs=6)) == 4
    overall = write_lines(folder / "overall.jsonl", toy_tasks.rows("sentiment", 200))
    finetune(
        "sentiment",
        overall,
        folder / "base",
        folder / "models" / "sentiment",
        epochs=4,
        max_length=32,
    )
    return folder / "models"


@pytest.fixture
def odd_file(tmp_path):
    rows = [
        json.dumps({"id": f"r{n}", "text": text, "stars": 1}) for n, text in enumerate(ODD_TEXTS)
    ]
    (tmp_path / "odd.jsonl").write_text("\n".join([*rows[:2], "{broken", *rows[2:]]) + "\n")
    return tmp_path / "odd.jsonl"


@pytest.mark.parametrize("task", ["sentiment", "aspect-extraction", "category-detection", None])
def test_one_result_for_each_input_in_order(cli, models, odd_file, task):
    arguments = (
        ("predict", models / task, odd_file) if task else ("analyze", odd_file, "--model", models)
    )
    out, err, status = cli(*arguments)
    results = [json.loads(line) for line in out.splitlines()]
    broken = results.pop(2)
    assert status == 0 and "1 rows could not be read" in err
    assert "odd.jsonl, line 3" in broken["error"]
    assert [result["id"] for result in results] == [f"r{n}" for n in range(len(ODD_TEXTS))]
    assert not any(result.get("error") for result in results)


@pytest.mark.parametrize("task", ["aspect-polarity", "category-polarity"])
def test_a_row_with_no_aspect_to_judge_still_has_a_result(lines, models, tmp_path, task):
    bare = {"text": "We came in.", "aspects": [], "categories": []}
    full = {"text": "the soup was great.", "aspects": ["soup"], "categories": ["food"]}
    rows = write_lines(tmp_path / "rows.jsonl", [bare, full, bare])
    results = [(r["id"], r["label"]) for r in lines("predict", models / task, rows)]
    assert results == [("1", None), ("2", "positive"), ("3", None)]


def test_mistakes_in_python_get_a_message(models):
    with pytest.raises(SentilareError, match="index 1 is nan"):
        sentilare.load(models / "sentiment").predict(["Fine.", float("nan")])
    with pytest.raises(SentilareError, match="index 0 is 7"):
        list(sentilare.analyze([7], models / "sentiment"))
    for device in ("gpu", "cuda"):
        with pytest.raises(SentilareError, match=f"device '{device}'"):
            sentilare.load(models / "sentiment", device=device)


def test_standard_input(lines, models):
    given = b'{"text": "the soup was great."}\n{"text": "the wine was awful."}\n'
    assert [r["label"] for r in lines("predict", models / "sentiment", "-", stdin=given)] == [
        "positive",
        "negative",
    ]


def test_an_aspect_at_the_end_of_600_words_is_found(models):
    text = "We came for lunch.\n" * 150 + "😀 We came in. Well, the waiter was awful."
    (analysis,) = sentilare.analyze([text], models)
    last = analysis.aspects[-1]
    assert (text[last.start : last.end], last.start, last.polarity) == (
        "waiter",
        text.index("waiter"),
        "negative",
    )
    assert ("service", "negative") in [(c.category, c.polarity) for c in analysis.categories]
    assert (
        sentilare.Span(last.start, last.end)
        in sentilare.load(models / "aspect-extraction").predict([text])[0].label
    )


def test_the_end_of_a_long_text_counts_for_its_sentiment(models):
    opening = "We came for lunch. " * 20
    good, bad = sentilare.load(models / "sentiment").predict(
        [f"{opening}The soup was {w}." for w in ("great", "awful")]
    )
    assert good.probabilities["positive"] > bad.probabilities["positive"]


def test_the_same_word_twice_is_two_aspects(models, lines, tmp_path):
    (analysis,) = sentilare.analyze([TWICE], models)
    assert [(a.term, a.start, a.polarity) for a in analysis.aspects] == [
        ("soup", 4, "positive"),
        ("soup", 27, "negative"),
    ]
    rows = [{"text": TWICE, "term": "soup", "start": start, "end": start + 4} for start in (4, 27)]
    rows.insert(1, {"text": "soup " * 200, "term": "soup " * 199 + "soup", "start": 0, "end": 999})
    results = lines("predict", models / "aspect-polarity", write_lines(tmp_path / "in.jsonl", rows))
    assert [result.get("label") for result in results] == ["positive", None, "negative"]
    assert "never cut" in results[1]["error"]


def numbers(analysis):
    return [
        analysis.confidence or 0,
        *(part.confidence for part in analysis.aspects + analysis.categories),
    ]


@pytest.mark.parametrize("int8", [False, True])
def test_a_result_does_not_depend_on_its_batch(models, int8):
    analyzer, texts = (
        sentilare.Analyzer(models, int8=int8),
        [TWICE, *sample_texts()[:25], *ODD_TEXTS],
    )
    for text, together in zip(texts, analyzer.analyze(texts), strict=True):
        (alone,) = analyzer.analyze([text])
        assert numbers(alone) == pytest.approx(numbers(together), abs=1e-4)
    assert [aspect.polarity for aspect in next(analyzer.analyze([TWICE])).aspects] == [
        "positive",
        "negative",
    ]


def test_input_is_streamed(models):
    taken = []
    endless = (taken.append(n) or "We came in." for n in range(10**9))
    next(sentilare.analyze(endless, models / "sentiment"))
    assert len(taken) < 1000


def test_a_moved_model_works_offline_without_its_run_or_deepspeed(models, tmp_path):
    moved = shutil.copytree(
        models / "sentiment",
        tmp_path / "moved",
        ignore=shutil.ignore_patterns("checkpoints", "logs"),
    )
    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "SENTILARE_CACHE", "NLTK_DATA")}
    variables = environment(**empty, HF_HUB_OFFLINE="1", PYTHONPROFILEIMPORTTIME="1")
    texts = sample_texts()[:20]
    source = write_lines(tmp_path / "in.jsonl", [{"text": text} for text in texts])
    done = run(*SENTILARE, "predict", moved, source, env=variables, cwd=tmp_path)
    expected = [one.confidence for one in sentilare.load(models / "sentiment").predict(texts)]
    assert [json.loads(line)["confidence"] for line in done.stdout.splitlines()] == pytest.approx(
        expected, abs=1e-5
    )
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {
        "deepspeed",
        "ray",
    }


def test_a_model_carries_an_encoder_from_the_hub(tiny_bert, tmp_path):
    prep(
        write_lines(tmp_path / "in.jsonl", toy_tasks.rows("sentiment", 20)),
        tmp_path / "corpus",
        attention="paper",
    )
    pretrain(tmp_path / "corpus", tiny_bert, tmp_path / "base", max_steps=1)
    finetune("sentiment", tmp_path / "in.jsonl", tmp_path / "base", tmp_path / "model", max_steps=1)
    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "SENTILARE_CACHE")}
    done = run(
        *SENTILARE,
        "predict",
        tmp_path / "model",
        SAMPLE / "reviews.jsonl",
        env=environment(**empty, HF_HUB_OFFLINE="1"),
    )
    assert len(done.stdout.splitlines()) == 360
    assert list((tmp_path / "empty" / "encoders").glob("*/encoder.onnx"))


def test_a_damaged_or_newer_model_says_so(models, tmp_path):
    copy = shutil.copytree(models / "sentiment", tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(SentilareError, match=r"model\.safetensors is damaged"):
        sentilare.load(copy)
    header = json.loads((copy / "sentilare.json").read_text())
    for content, message in ((json.dumps({**header, "version": 99}), "Upgrade"), ("{", "damaged")):
        (copy / "sentilare.json").write_text(content)
        with pytest.raises(SentilareError, match=message):
            sentilare.load(copy)


def test_any_part_of_the_chain_that_makes_sense(models):
    (found,) = sentilare.analyze(
        [TWICE], [models / "aspect-extraction", models / "category-detection"]
    )
    assert (found.sentiment, found.aspects[0].polarity, found.categories[0].category) == (
        None,
        None,
        "food",
    )
    with pytest.raises(SentilareError, match="needs an aspect-extraction model"):
        sentilare.analyze([TWICE], models / "aspect-polarity")


def test_the_chain_is_scored_jointly(lines, cli, models, tmp_path):
    rows = [row for row in toy_tasks.rows("aspects", 20, seed=5) if row["aspects"]][:10]
    rows[0]["aspects"][0]["polarity"] = {"positive": "negative", "negative": "positive"}[
        rows[0]["aspects"][0]["polarity"]
    ]
    rows[1]["aspects"][0]["polarity"] = "conflict"
    test = write_lines(tmp_path / "test.jsonl", rows)
    (scores,) = lines("evaluate", models, test, "--json")
    assert scores["tasks"]["aspect-extraction"]["f1"] == 1
    assert (scores["examples"], scores["f1"]) == (10, pytest.approx(8 / 9))
    assert "confusion" in cli("evaluate", models, test)[0]


def test_results_go_to_parquet_and_a_report_on_ray_and_resume(lines, models, tmp_path):
    rows = [
        {**row, "shop": f"shop {n % 2}", "stars": 5}
        for n, row in enumerate(toy_tasks.rows("mentions", 120))
    ]
    source = write_lines(tmp_path / "in.jsonl", rows)
    source.write_text(source.read_text() + "{broken\n")
    arguments = [
        "analyze",
        source,
        "--model",
        models,
        "--group-by",
        "shop",
        "--out",
        tmp_path / "out",
        "--shard-rows",
        20,
        "--json",
    ]
    first = json.loads(run(*SENTILARE, *arguments, "--workers", 1).stdout)
    assert (first["rows"], first["unreadable"], first["shards_reused"]) == (121, 1, 0)
    assert pyarrow.dataset.dataset(first["results"]).count_rows() == 121
    assert "shop 1" in (tmp_path / "out" / "report.html").read_text()

    next((tmp_path / "out" / "results").glob("*.parquet")).unlink()
    assert lines(*arguments)[0]["shards_built"] == 1
    direct = sentilare.analyze(sentilare.read_reviews(source, group_by="shop"), models)
    for stored, fresh in zip(StoredAnalysis(first["results"]).analyses(), direct, strict=True):
        assert numbers(stored) == pytest.approx(numbers(fresh), abs=1e-4)
        assert [asdict(stored)[name] for name in ("id", "text", "group", "error")] == [
            asdict(fresh)[name] for name in ("id", "text", "group", "error")
        ]


def test_explain_draws_two_models(cli, models, tmp_path):
    other = shutil.copytree(models / "sentiment", tmp_path / "other")
    _, err, status = cli(
        "explain", TWICE, "--model", models / "sentiment", other, "--out", tmp_path / "x.svg"
    )
    assert status == 0, err
    assert "awful" in (tmp_path / "x.svg").read_text()
