import json
import tracemalloc

import numpy as np
import pytest
import torch

import sentilare
import toy_tasks
from sentilare import Example, SentilareError, Span
from sentilare.flags import configure
from sentilare.readers.options import LabelOptions
from sentilare.stored.header import read_header
from sentilare.tasks import ASPECT_TASKS
from sentilare_eval.evaluation import evaluate
from sentilare_training.config import FinetuneConfig
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.finetune import read_dataset
from sentilare_training.objectives.finetuning import Finetuning
from support import finetune, largest_difference, weights_of, write_lines
from tiny_models import FAMILIES

TWO = "the soup was great but the waiter was awful."


def only(rows, *keys):
    return [{key: row[key] for key in ("text", *keys)} for row in rows]


def data_of(tmp_path, *files, **settings):
    paths = [write_lines(tmp_path / f"{n}.jsonl", rows) for n, rows in enumerate(files)]
    config = configure(FinetuneConfig, task="joint", train=paths, out=tmp_path / "out", **settings)
    return config, read_dataset(config)


def numbered(rows):
    return [row | {"text": f"{row['text']} {number}"} for number, row in enumerate(rows)]


def test_one_model_learns_every_task_from_separate_files(joint, tmp_path):
    test = write_lines(tmp_path / "test.jsonl", toy_tasks.rows("mentions", 60, seed=9))
    scores = evaluate(joint, str(test), LabelOptions())
    assert scores["joint_f1"] > 0.9 and list(scores["tasks"]) == list(ASPECT_TASKS)
    assert scores["tasks"]["aspect-polarity"]["accuracy_disagreeing"] > 0.85
    assert scores["tasks"]["category-detection"]["f1"] > 0.9
    assert scores["tasks"]["category-polarity"]["accuracy"] > 0.75
    heads = read_header(joint)[0].heads
    assert len({head.temperature for head in heads.values()} - {1.0}) == 5


def test_a_terms_confidence_covers_its_span_and_its_polarity(joint):
    model = sentilare.load(joint)
    (whole,) = model.predict([TWO])
    assert [(a.term, a.polarity) for a in whole.aspects] == [
        ("soup", "positive"),
        ("waiter", "negative"),
    ]
    assert [category.category for category in whole.categories] == ["food", "service"]
    for term in whole.aspects:
        (judged,) = model.predict([Example(text=TWO, span=Span(term.start, term.end))])
        assert judged.label == term.polarity and 0.3 < term.confidence < judged.confidence
    with pytest.raises(SentilareError, match=r"never saw the category 'parking'.*drinks, food"):
        model.predict([Example(text=TWO, category="parking")])


def test_a_row_trains_only_the_heads_that_its_file_has_labels_for(tmp_path, tiny_bert):
    rows = toy_tasks.rows("mentions", 40)
    drinks = [{"text": f"wine {n}", "categories": ["wine"] * (n % 2)} for n in range(20)]
    no_categories = [row | {"categories": []} for row in numbered(rows)]
    config, data = data_of(tmp_path, rows, no_categories, drinks, base=str(tiny_bert))
    job = Finetuning(config, data, join_ranks())
    assert data.heads["category-detection"].labels == ("drinks", "food", "service", "wine")
    kinds = set()
    for index, sentence in enumerate(data.rows()):
        (example,) = job.examples[index]
        categories = example.supervision.get("category-detection")
        known = ~np.isnan(categories.target[0]) if categories else ()
        kinds.add(("aspect-extraction" in example.supervision, *known))
        assert ("aspect-extraction" in sentence.tasks) != sentence.text.startswith("wine")
    assert kinds == {(True, True, True, True, False), (True,), (False, False, False, False, True)}


def test_soft_labels_are_learned_as_probabilities(tmp_path, tiny_bert):
    term = {"term": "soup", "probability": 0.8, "polarity": {"negative": 0.3, "positive": 0.7}}
    row = {
        "text": "the soup came",
        "label": {"negative": 0.4, "positive": 0.6},
        "aspects": [term],
        "categories": [{"category": "food", "probability": 0.25}],
    }
    train = write_lines(tmp_path / "soft.jsonl", [row] * 16)
    finetune(
        "joint", train, tiny_bert, tmp_path / "m", dev=str(train), max_steps=150, eval_every=150
    )
    model = sentilare.load(tmp_path / "m")
    for head in model.heads.values():
        head.temperature = 1.0
    (answer,) = model.predict([row["text"]])
    assert answer.probabilities["positive"] == pytest.approx(0.6, abs=0.04)
    assert answer.aspects[0].confidence == pytest.approx(0.8 * 0.7, abs=0.05)
    (found,) = model.answers([Example(text=row["text"])], "category-detection")
    assert found.probabilities["food"] == pytest.approx(0.25, abs=0.04)


def test_train_size_counts_sentences_and_dev_shares_no_text(tmp_path):
    rows = numbered(toy_tasks.rows("mentions", 300))
    _, data = data_of(tmp_path, rows, only(rows[:100], "aspects"), train_size=50)
    texts = [sentence.text for sentence in data.rows()]
    assert len(texts) == data.size == 50
    _, whole = data_of(tmp_path, rows, only(rows[:100], "aspects"), seed=1)
    assert whole.identity["dev"] == data.identity["dev"]
    dev = {example.text for example in whole.dev["aspect-extraction"]}
    assert 30 <= len(dev) <= 40 and dev.isdisjoint(one.text for one in whole.rows())


def test_a_row_for_each_aspect_gives_the_same_sentences(tmp_path):
    rows = [row for row in numbered(toy_tasks.rows("mentions", 40)) if row["aspects"]]
    flat = [{"text": row["text"], **aspect} for row in rows for aspect in row["aspects"]]
    nested = data_of(tmp_path, only(rows, "aspects"))[1].identity
    assert data_of(tmp_path, flat)[1].identity == nested


def test_memory_hardly_grows_with_the_number_of_sentences(tmp_path):
    peaks = []
    for count in (2500, 7500):
        train = write_lines(tmp_path / "big.jsonl", numbered(toy_tasks.rows("sentiment", count)))
        tracemalloc.start()
        data = read_dataset(configure(FinetuneConfig, task="joint", train=str(train), out=tmp_path))
        assert sum(1 for _ in data.rows()) == data.size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 5000 * 100


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([{"text": f"t{n}", "label": n % 2} for n in range(9)], "Use the same names in both"),
        ([{"text": "t", "label": "Positive"}], "Use the same names in both"),
        ([{"text": "t", "aspects": []}], "1.jsonl has no labelled"),
        ([{"text": "t", "label": {"positive": 0.9, "negative": 0.9}}], "line 1.*add up to 1"),
        ([{"text": "t", "aspects": [{"term": "t", "probability": 7}]}], "line 1.*from 0 to 1"),
        ([{"text": "t", "aspects": [{"term": "soup"}]}], "line 1"),
    ],
)
def test_a_mistake_in_a_file_names_its_place(tmp_path, second, message):
    with pytest.raises(SentilareError, match=message):
        data_of(tmp_path, toy_tasks.rows("sentiment", 20), second)


def test_only_a_joint_model_takes_several_files(tmp_path):
    with pytest.raises(SentilareError, match="with --task joint, several"):
        configure(FinetuneConfig, task="sentiment", train=("a", "b"), out=tmp_path)


@pytest.mark.parametrize("family", FAMILIES)
def test_micro_batches_and_windows_leave_the_loss_as_it_is(family, tiny, tmp_path):
    rows = numbered(toy_tasks.rows("mentions", 30))
    settings = {"base": str(tiny(family)), "max_length": 10, "batch_size": 12}
    losses = []
    for micro_batch_size in (12, 1):
        config, data = data_of(
            tmp_path,
            rows,
            toy_tasks.rows("sentiment", 9),
            micro_batch_size=micro_batch_size,
            **settings,
        )
        job = Finetuning(config, data, join_ranks())
        assert len(job.examples) > data.size
        outputs = [job.model.eval()(batch) for batch in job.objective().batches(0)]
        outputs[-1].loss.backward()
        assert all(p.grad is not None for p in job.model.parameters() if p.requires_grad)
        losses.append(sum(torch.stack([*output.parts.values()]) for output in outputs))
    torch.testing.assert_close(*losses)


def test_heads_carry_over_from_a_joint_base_where_their_labels_are_the_same(joint, tmp_path):
    rows = [row | {"categories": ["other"]} for row in toy_tasks.rows("mentions", 30)]
    train = write_lines(tmp_path / "train.jsonl", rows)
    finetune("joint", train, joint, tmp_path / "m", max_steps=1, learning_rate=1e-9)
    before, after = weights_of(joint), weights_of(tmp_path / "m")
    for task in ("aspect-extraction", "aspect-polarity"):
        name = f"heads.{task}.classifier.linear.weight"
        torch.testing.assert_close(after[name], before[name])
    assert len(after["heads.category-detection.classifier.own.weight"]) == 1


def test_an_interrupted_run_ends_as_an_unbroken_one(tiny, tmp_path, monkeypatch):
    from sentilare_training.engine.deepspeed_engine import Engine

    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows("mentions", 60))
    settings = {"max_steps": 6, "save_every": 2, "eval_every": 2}
    base, begin = tiny("bert", dropout=0.1), Engine.begin_step
    finetune("joint", train, base, tmp_path / "whole", **settings)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Engine, "begin_step", lambda engine, n: begin(engine, n) or 1 / (n - 3))
        finetune("joint", train, base, tmp_path / "broken", **settings)
    assert finetune("joint", train, base, tmp_path / "broken", **settings).resumed_from_step == 2
    assert largest_difference(tmp_path / "whole", tmp_path / "broken") < 1e-6
    assert json.loads((tmp_path / "whole" / "sentilare.json").read_text())["version"] == 3
