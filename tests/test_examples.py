"""The programs in examples/, which serve a joint model with us and without us."""

import json
import runpy
import stat
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentilare
import toy_tasks
from sentilare.stored.export import export_model
from support import ROOT, environment, finetune, run, write_lines

SCRIPT = ROOT / "examples" / "onnx_aspects.py"
PARTS = ["soup", "wine", "waiter", " ", "  ", "the ", " was ", "bad", "’s", "/", "é", "😀", "[SEP]"]


@pytest.fixture(scope="module", params=["bert", "roberta"])
def exported(request, joint, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    if request.param != "bert":
        train = write_lines(folder / "train.jsonl", toy_tasks.rows("mentions", 150))
        finetune("joint", train, tiny(request.param), joint := folder / "model", epochs=4)
    export_model(joint, folder / "export", onnx=True)
    path = folder / "export" / "model.onnx"
    alone = path.rename(folder / path.name)
    return sentilare.load(joint), runpy.run_path(str(SCRIPT))["AspectModel"](str(alone)), alone


def ours(model, text):
    fields = ("term", "start", "end", "polarity")
    return [{name: getattr(a, name) for name in fields} for a in model.predict([text])[0].aspects]


@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_the_onnx_file_alone_gives_the_same_spans_and_polarities(exported, text):
    model, script, _ = exported
    if "ByteLevel" in type(script.tokenizer.decoder).__name__:  # It would see the space we add.
        text = text.replace("😀", " 😀 ")
    assert script.aspects(text) == ours(model, text)


def test_the_script_imports_neither_us_nor_torch(exported):
    model, _, path = exported
    text, variables = "the soup was bad but the wine was good.", {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run(sys.executable, SCRIPT, path, input=text + "\n", env=environment(**variables))
    assert json.loads(done.stdout)["aspects"] == ours(model, text) != []
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported and not imported & {"sentilare", "torch", "transformers"}


def test_every_output_is_calibrated_and_ignores_padding(exported):
    from scipy.special import expit

    model, script, path = exported
    texts = ["the wine was good.", "We came for lunch and the soup was bad but the staff was good."]
    (logits,) = script.session.run(["category-detection"], model.stock_inputs(texts))
    expected = model.answers([sentilare.Example(text=t) for t in texts], "category-detection")
    for row, answer in zip(logits, expected, strict=True):
        assert expit(row) == pytest.approx(list(answer.probabilities.values()), abs=1e-4)
    assert all(one.stat().st_mode & stat.S_IROTH for one in (path.parent / "export").iterdir())


def test_the_web_service_answers_and_refuses(joint, monkeypatch):
    monkeypatch.setenv("SENTILARE_MODEL", str(joint))
    client = runpy.run_path(str(ROOT / "examples" / "web_service.py"))["create_app"]().test_client()
    reviews = ["The soup was bad.", None]
    answer = client.post("/analyze", json={"reviews": reviews})
    assert answer.json["analyses"] == [one.to_dict() for one in sentilare.analyze(reviews, joint)]
    assert answer.json["analyses"][0]["aspects"][0]["term"] == "soup"
    for body in ({"reviews": "text"}, {"reviews": [7]}, [], {"reviews": [""] * 1001}):
        assert client.post("/analyze", json=body).status_code == 400
    assert client.post("/analyze", json={"reviews": ["x" * (1 << 20)]}).status_code == 413
