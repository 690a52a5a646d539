"""Which annotator a model gets, and that it then reads text in that annotator's way."""

import json
import logging
import shutil

import pytest

import sentilare
import toy_tasks
from sentilare.errors import SentilareError
from sentilare.stored.export import export_model
from support import ROOT, SAMPLE, finetune, prep, pretrain, write_lines

RELEASE_1 = ROOT / "tests" / "stored" / "version-1"


def versions(folder):
    """Of the folder's format, and of its annotator."""
    header = json.loads((folder / "sentilare.json").read_text())
    return header["version"], {"treebank-1": 1, "reviews-2": 2}[
        header["model"]["annotator"]["tokenizer"]
    ]


@pytest.fixture(scope="module")
def old_base(tmp_path_factory, tiny_bert):
    """Pretrained without knowledge, on a corpus of annotator 1."""
    folder = tmp_path_factory.mktemp("old")
    prep(SAMPLE / "reviews.jsonl", folder / "corpus", annotator=1)
    pretrain(folder / "corpus", tiny_bert, folder / "base", variant="plain", max_steps=1)
    return folder / "base"


@pytest.fixture(scope="module")
def old_judge(old_base):
    train = write_lines(old_base.with_name("train.jsonl"), toy_tasks.rows("aspect-polarity", 40))
    finetune("aspect-polarity", train, old_base, old_base.with_name("judge"), max_steps=1)
    return old_base.with_name("judge")


def test_a_model_inherits_its_annotator(old_base, old_judge, pretrained, joint):
    assert versions(old_base) == versions(old_judge) == (3, 1)
    assert versions(pretrained) == versions(joint) == (3, 2)


def test_knowledge_of_two_annotators_is_never_mixed(old_base, pretrained, tmp_path):
    with pytest.raises(SentilareError, match=r"annotator 2 against 1.*`--annotator 2`"):
        pretrain(old_base.with_name("corpus"), pretrained, tmp_path / "out")


def test_prep_says_how_to_upgrade_an_old_corpus(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sentilare_prep"), "propagate", True)
    corpus = shutil.copytree(RELEASE_1 / "corpus", tmp_path / "corpus")
    with caplog.at_level(logging.INFO, "sentilare_prep"):
        assert prep(RELEASE_1 / "reviews.jsonl", corpus, shard_rows=12).shards_built == 0
    assert "`--annotator 2` upgrades it" in caplog.text


def test_a_stored_model_splits_and_reads_as_it_did():
    model = sentilare.load(RELEASE_1 / "finetuned")
    (analysis,) = sentilare.analyze(["Good.Bad\n\nSoup"], model)
    assert len(analysis.sentences) == 1
    marked_up, spelled_out = model.stock_inputs(["great<br>", "great < br >"])["input_ids"]
    assert marked_up.tolist() == spelled_out.tolist() and len(marked_up) == 6


def test_analysis_sees_through_markup(joint):
    clean = "The soup was great 😍\nThe waiter was awful.The wine was good."
    messy = "The <b>soup</b> was great😍<br />The waiter&nbsp;was awful.The w&#105;ne was good."
    first, second = sentilare.analyze([clean, messy], joint)
    assert [(messy[a.start : a.end], a.term) for a in second.aspects] == [
        (term, term) for term in ("soup", "waiter", "w&#105;ne")
    ]
    assert [a.confidence for a in second.aspects] == pytest.approx(
        [a.confidence for a in first.aspects]
    )
    assert len(second.sentences) == 3


def test_each_model_of_a_mixed_chain_gets_its_own_sentences(
    old_judge, tiny_bert, tmp_path, monkeypatch
):
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows("aspects", 200))
    finetune("aspect-extraction", train, tiny_bert, tmp_path / "terms", epochs=5)
    judge, asked = sentilare.load(old_judge), []
    answers = judge.answers
    monkeypatch.setattr(
        judge, "answers", lambda some, *rest: asked.extend(some) or answers(some, *rest)
    )
    glued = "The soup was great.The wine was awful."
    (analysis,) = sentilare.analyze([f"Hello. {glued}"], [tmp_path / "terms", judge])
    assert len(analysis.sentences) == 3
    seen = {(e.text, e.text[e.span.start : e.span.end]) for e in asked}
    assert seen >= {(glued, "soup"), (glued, "wine")}


def test_the_cards_code_cleans_as_the_model_does(joint, tmp_path, monkeypatch):
    export_model(joint, tmp_path / "export")
    card, names = (tmp_path / "export" / "README.md").read_text(), {}
    assert "| Annotator | 2 |" in card
    monkeypatch.chdir(tmp_path / "export")
    exec(card.split("```python")[1].split("```")[0], names)
    text = "<p>The <b>soup</b> &amp; wine<br />great😍😍!"
    ours = sentilare.load(joint).stock_inputs([text])["input_ids"][0, 1:-1]
    assert [token[0] for token in names["tokens"](text)] == ours.tolist()
