"""What earlier releases stored still opens, whole."""

import json
import shutil

import pytest

from sentilare.flags import configure
from sentilare.knowledge.pack import Pack
from sentilare.stored.corpus import Corpus
from sentilare_training.config import FinetuneConfig
from sentilare_training.finetune import read_dataset
from stored_formats import (
    REVIEWS,
    STOPPED_AT,
    confidences,
    finetune,
    finetune_joint,
    pretrain,
    probabilities,
    with_aspects,
)
from support import ROOT, corpus_rows, prep, write_lines


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests" / "stored").iterdir()))
def folder(request, tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / request.param, tmp_path / "stored")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_a_corpus_opens_and_is_not_rebuilt(folder, expected):
    assert corpus_rows(folder / "corpus") == expected["rows"]
    assert Corpus(str(folder / "corpus")).annotator().pack.is_built_in
    assert prep(folder / "reviews.jsonl", folder / "corpus", shard_rows=12).shards_built == 0


def test_the_built_in_pack_keeps_the_gloss_vectors_that_stored_models_name():
    assert (
        Pack().identity("paper").encoder
        == "sentence-transformers/all-MiniLM-L6-v2@82800e2f3ff875cf8a7aa352"
    )


def test_a_model_gives_the_same_answers(folder, expected):
    assert probabilities(folder / "finetuned") == pytest.approx(expected["probabilities"], abs=1e-5)


def test_pretraining_continues_to_the_same_end(folder, expected):
    result = pretrain(folder, folder / "pretrained-stopped")
    assert result.resumed_from_step == STOPPED_AT
    assert result.held_out == pytest.approx(expected["held_out"], abs=1e-4)


def test_finetuning_continues_to_the_same_end(folder, expected):
    out = folder / "finetuned-stopped"
    assert finetune(folder, out).resumed_from_step == STOPPED_AT
    assert probabilities(out) == pytest.approx(expected["probabilities"], abs=1e-4)


@pytest.mark.parametrize("folder", ["version-2", "version-3"], indirect=True)
def test_a_joint_model_gives_the_same_answers_and_its_run_continues(folder, expected):
    assert confidences(folder / "joint") == pytest.approx(expected["joint"], abs=1e-5)
    assert finetune_joint(folder, folder / "joint-stopped").resumed_from_step == STOPPED_AT
    assert confidences(folder / "joint-stopped") == pytest.approx(expected["joint"], abs=1e-4)


@pytest.mark.parametrize("folder", ["version-2"], indirect=True)
def test_a_run_that_began_by_passing_over_opinions_goes_on_without(folder, expected):
    write_lines(folder / "aspects.jsonl", list(map(with_aspects, REVIEWS)))
    assert finetune_joint(folder, folder / "joint-stopped").resumed_from_step == STOPPED_AT
    assert confidences(folder / "joint-stopped") == pytest.approx(expected["joint"], abs=1e-4)


def test_a_run_that_began_on_untrimmed_spans_goes_on_with_them(tmp_path):
    term = {"term": "soup ", "start": 4, "end": 9, "polarity": "negative"}
    train = write_lines(tmp_path / "a.jsonl", [{"text": "the soup was bad", "aspects": [term]}])
    config = configure(
        FinetuneConfig, task="aspect-extraction", train=train, dev=str(train), out=tmp_path
    )
    stored = dict.fromkeys(("train", "dev"), "da1b62ee2a3c6498df9d6175")  # As version 1 has it.
    assert read_dataset(config).identity != stored
    (tmp_path / "checkpoints" / "step-000000001").mkdir(parents=True)
    begun = stored | {"task": config.task, "labels": [], "categories": []}
    record = {"format": "sentilare run", "version": 1, "identity": begun}
    (tmp_path / "checkpoints" / "run.json").write_text(json.dumps(record))
    assert read_dataset(config).identity == stored
