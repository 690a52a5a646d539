"""python tests/stored_formats.py tests/stored/NAME

Stores a corpus, models and stopped runs as this release writes them. Run it once for each new
format version, and never change what it wrote: later releases are tested against that.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch
import transformers

import sentilare
import support
from sentilare_training.engine.deepspeed_engine import Engine
from sentilare_training.engine.stopping import Stopped

WORDS = {1: "awful cold rude bland", 5: "great fresh friendly tasty"}
REVIEWS = [
    {"id": f"{word}-{noun}", "stars": stars, "text": f"The {noun} was {word}. Really {word}!"}
    for stars, words in WORDS.items()
    for word in words.split()
    for noun in ("soup", "staff", "café")
]
STOPPED_AT = 2


def pretrain(folder, out):
    return support.pretrain(folder / "corpus", folder / "backbone", out, held_out=4)


def finetune(folder, out):
    train, base = folder / "reviews.jsonl", folder / "pretrained"
    return support.finetune("sentiment", train, base, out, max_steps=4, eval_every=1)


def finetune_joint(folder, out):
    train, base = folder / "aspects.jsonl", folder / "pretrained"
    return support.finetune("joint", train, base, out, max_steps=4, eval_every=1)


def confidences(joint):
    """Of every head."""
    asked = ({}, {"span": sentilare.Span(4, 8)}, {"category": "soup"})
    examples = [sentilare.Example(text=REVIEWS[0]["text"], **aspect) for aspect in asked]
    model = sentilare.load(joint)
    (detected,) = model.answers(examples[:1], "category-detection")
    answers = model.predict(examples)
    parts = (*answers, *answers[0].aspects, *answers[0].opinions)
    return [*(part.confidence for part in parts), *detected.probabilities.values()]


def with_aspects(review):
    word, noun = review["id"].split("-")
    polarity = "positive" if review["stars"] > 3 else "negative"
    aspect = {"term": noun, "category": noun, "polarity": polarity}
    opinion = {"text": word, "occurrence": 1, "polarity": polarity, "aspects": [0]}
    return {**review, "aspects": [aspect], "opinions": [opinion], "categories": [aspect]}


def probabilities(model):
    predictions = sentilare.load(model).predict([review["text"] for review in REVIEWS])
    return [prediction.probabilities["5"] for prediction in predictions]


def save_backbone(folder):
    words = f"the was really soup staff cafe . ! {' '.join(WORDS.values())}".split()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    transformers.BertTokenizer(vocab={p: n for n, p in enumerate(pieces)}).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=32,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)


def stopped_early(train, folder, out):
    begin = Engine.begin_step

    def begin_step(engine, step):
        if step == STOPPED_AT - 1:
            os.kill(os.getpid(), signal.SIGTERM)
        begin(engine, step)

    with patch.object(Engine, "begin_step", begin_step), suppress(Stopped):
        train(folder, out)
    shutil.rmtree(out / "logs")


def store(folder):
    folder.mkdir(parents=True)
    save_backbone(folder / "backbone")
    reviews = support.write_lines(folder / "reviews.jsonl", REVIEWS)
    support.prep(reviews, folder / "corpus", shard_rows=12)
    support.write_lines(folder / "aspects.jsonl", list(map(with_aspects, REVIEWS)))
    results, runs = {}, {"pretrained": pretrain, "finetuned": finetune, "joint": finetune_joint}
    for model, train in runs.items():
        stopped_early(train, folder, folder / f"{model}-stopped")
        results[model] = train(folder, folder / model)
        for part in ("checkpoints", "logs"):
            shutil.rmtree(folder / model / part)
    expected = {
        "rows": support.corpus_rows(folder / "corpus"),
        "held_out": results["pretrained"].held_out,
        "probabilities": probabilities(folder / "finetuned"),
        "joint": confidences(folder / "joint"),
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SENTILARE_CACHE"] = cache
        store(Path(sys.argv[1]))
