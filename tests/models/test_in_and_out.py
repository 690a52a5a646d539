"""The authors' checkpoint in, and stock models out."""

import json
import re
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from scipy.special import softmax

import sentilare
import toy_tasks
from sentilare.errors import SentilareError
from sentilare.inference.batch import Rows, pack_tokens
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.models.batch import Batch, to_tensors
from sentilare.readers.examples import read_examples
from sentilare.stored.export import export_model
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_pretraining_model
from sentilare.stored.original import import_original
from support import finetune, pretrain, write_lines

TABLES = {"pos_tag": ("pos_head", 5), "senti": ("senti_head", 3), "polarity": ("pola_head", 6)}


@pytest.fixture
def released(tiny, tmp_path):
    """Random weights under the released checkpoint's keys."""
    source, folder = tiny("roberta"), tmp_path / "released"
    folder.mkdir()
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(source / name, folder)
    config = json.loads((source / "config.json").read_text())
    del config["model_type"]
    (folder / "config.json").write_text(json.dumps(config))
    weights = transformers.RobertaForMaskedLM.from_pretrained(source).state_dict()
    del weights["lm_head.decoder.bias"]
    weights |= {
        "roberta.pooler.dense.weight": torch.randn(32, 32),
        "roberta.pooler.dense.bias": torch.randn(32),
    }
    for table, (head, size) in TABLES.items():
        tied = torch.randn(size, 32) / 5
        weights |= {
            f"roberta.embeddings.{table}_embeddings.weight": tied,
            f"{head}.decoder.weight": tied,
        }
        weights |= {f"{head}.dense.weight": torch.randn(32, 32), f"{head}.bias": torch.randn(size)}
        weights |= {
            f"{head}.{p}": torch.randn(32)
            for p in ("dense.bias", "layer_norm.weight", "layer_norm.bias")
        }
    torch.save(weights, folder / "pytorch_model.bin")
    return folder, weights


def test_the_original_checkpoint_computes_the_same_after_import(released, tiny, tmp_path):
    folder, weights = released
    import_original(folder, tmp_path / "model")
    source = ModelSource.open(tmp_path / "model")
    assert source.spec.annotator.attention == "released"

    text, treebank = (
        'The "soup" isn\'t good, just awful.',
        "The `` soup '' is n't good , just awful .",
    )
    tokenizer = backbone.load_tokenizer(str(tiny("roberta")))
    rows = [(0, 4, 2)]
    for form, word in zip(
        treebank.split(),
        sentilare.annotate(text, attention="released", annotator=1).words,
        strict=True,
    ):
        tag = ["verb", "adjective", "adverb", "noun", "other"].index(word.pos)
        pieces = tokenizer.encode(" " + form, add_special_tokens=False)
        rows += [(piece, tag, {-1: 0, 1: 1, 0: 2}[word.polarity]) for piece in pieces]
    ids, tags, signs = torch.tensor([*rows, (2, 4, 2)]).T
    table = {
        name: weights[f"roberta.embeddings.{name}_embeddings.weight"] for name in (*TABLES, "word")
    }
    embeddings = (
        table["word"][ids] + table["pos_tag"][tags] + table["senti"][signs] + table["polarity"][5]
    )
    stock = transformers.RobertaForMaskedLM.from_pretrained(tiny("roberta"))
    states = stock.roberta(inputs_embeds=embeddings[None])[0][0]

    def head(name):
        part = {key.removeprefix(f"{name}."): value for key, value in weights.items()}
        hidden = torch.nn.functional.gelu(states @ part["dense.weight"].T + part["dense.bias"])
        hidden = torch.layer_norm(hidden, (32,), part["layer_norm.weight"], part["layer_norm.bias"])
        return hidden @ part["decoder.weight"].T + part["bias"]

    subwords = backbone.subwords_of(backbone.load_tokenizer(source.name), source.spec)
    tokens = subwords.template.join(
        subwords.split(knowledge_table(source.annotator, [text]))[0].codes
    )
    every = torch.arange(len(tokens))

    def rows(kept):
        return Rows(kept[:, None], kept[:, None] >= 0)

    packed = to_tensors(pack_tokens(tokens, np.array([len(tokens)])))
    batch = Batch(packed, every, {"word": rows(every), "rating": rows(every[:1])})
    model = load_pretraining_model(source, source.spec, {"pos", "polarity", "rating"}).eval()
    ours = model.logits(batch)
    assert batch.tokens.ids.tolist() == ids.tolist()
    assert torch.allclose(ours["word"], stock.lm_head(states), atol=1e-4)
    assert torch.allclose(ours["pos"], head("pos_head"), atol=1e-3)
    assert torch.allclose(ours["polarity"], head("senti_head")[:, [0, 2, 1]], atol=1e-3)
    assert torch.allclose(ours["rating"], head("pola_head")[:1, :5], atol=1e-3)

    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows("aspects", 200))
    assert (
        finetune("aspect-extraction", train, source.name, tmp_path / "tuned", epochs=5).dev["f1"]
        > 0.9
    )


def test_a_checkpoint_that_would_run_code_or_lacks_a_table_is_refused(released, tmp_path):
    folder, weights = released
    del weights["senti_head.bias"]
    for content, message in (
        ({"x": shutil.rmtree}, "more than weights"),
        (weights, "senti_head.bias"),
    ):
        torch.save(content, folder / "pytorch_model.bin")
        with pytest.raises(SentilareError, match=message):
            import_original(folder, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_classifier_from_the_authors_code_is_told_from_their_checkpoint(released, tmp_path):
    folder, weights = released
    tuned = {key: value for key, value in weights.items() if key.startswith("roberta.")}
    tuned["classifier.out_proj.weight"] = torch.randn(5, 32)
    torch.save(tuned, folder / "pytorch_model.bin")
    with pytest.raises(SentilareError, match=r"fine-tuned\. Only the pretrained checkpoint imp"):
        import_original(folder, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("family", "task"),
    [("bert", "aspect-polarity"), ("roberta", "sentiment"), ("albert", "pair-classification")],
)
def test_stock_and_onnx_exports_agree_with_the_model(
    tiny, corpus, tmp_path, monkeypatch, family, task
):
    pretrain(corpus, tiny(family), tmp_path / "base", learning_rate=0.02)
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows(task, 60))
    finetune(task, train, tmp_path / "base", tmp_path / "model", max_steps=3)
    export_model(tmp_path / "model", tmp_path / "stock", onnx=True)

    model, examples = sentilare.load(tmp_path / "model"), read_examples(str(train), task)[:9]
    expected = [list(one.probabilities.values()) for one in model.predict(examples)]
    with pytest.raises(SentilareError, match="at least one"):
        model.stock_inputs([])
    inputs = model.stock_inputs(examples)
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "stock")
    logits = stock(**{name: torch.tensor(array) for name, array in inputs.items()}).logits.detach()
    assert tuple(stock.config.id2label.values()) == model.labels
    assert np.allclose(logits.softmax(1), expected, atol=1e-5)
    (from_onnx,) = onnxruntime.InferenceSession(tmp_path / "stock" / "model.onnx").run(None, inputs)
    assert np.allclose(softmax(from_onnx, 1), expected, atol=1e-4)

    if task == "sentiment":
        monkeypatch.chdir(tmp_path / "stock")
        card, names = (tmp_path / "stock" / "README.md").read_text(), {}
        exec(re.search(r"```python\n(.*?)```", card, re.S)[1], names)
        (ours,) = model.predict([names["text"]])
        assert names["types"].any()
        assert np.allclose(
            names["logits"].detach().softmax(1), [*ours.probabilities.values()], atol=1e-5
        )


def test_a_pretrained_model_exports_unless_it_has_no_token_types(
    pretrained, tiny, corpus, tmp_path
):
    export_model(pretrained, tmp_path / "stock")
    assert (
        transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "stock").config.type_vocab_size
        == 30
    )
    pretrain(corpus, tiny("modernbert"), tmp_path / "modern", max_steps=1)
    with pytest.raises(SentilareError, match="no token types"):
        export_model(tmp_path / "modern", tmp_path / "refused")
