"""PYTHON_OF_A_RELEASE tests/stored_commands.py tests/stored/version-N

Runs that release's commands, and stores what they wrote, with the answers that it gave, in the
subfolder `commands`. It starts from what stored_formats.py stored. `knowledge build` needs
NLTK_DATA. Never change what this wrote: later releases are tested against it.
All the text here is model-written.
"""

import csv
import io
import json
import os
import shlex
import shutil
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import asdict
from itertools import product
from pathlib import Path
from unittest.mock import patch

import sentilare
from sentilare import Example, Span
from sentilare_cli.main import main

BUILT_IN_PACK = Path(sentilare.__file__).parent / "knowledge" / "built_in"
NOUNS = ("soup", "staff", "cafe")
WORDS = {"negative": "awful cold rude bland", "positive": "great fresh friendly tasty"}
TEXTS = ["The soup was awful.", "The staff was really friendly. The cafe was cold!"]
PACK_TEXT = "The cheap food was cold, but the service was good."
LEXICON = """\
a\t0\t0.5\t0\tcheap#1\tlow
a\t1\t0\t0.75\tcheap#2 cold#2\tpoor food
a\t2\t0.5\t0\tcold#1\tnice cool
a\t3\t0\t0.5\tgood#1\twarm enough
"""
STOPPED_AT = 2

_TRAIN = "--train labels.jsonl --dev labels.jsonl --batch-size 16 --learning-rate 2e-2"
_SHORT = f"{_TRAIN} --base ../pretrained --max-steps 4 --eval-every 1"
MODELS = {
    "chain": f"finetune --task aspects {_TRAIN} --base ../pretrained --max-steps 40",
    "bert-il": f"finetune --task aspect-polarity {_TRAIN} --base five-layers --max-steps 10 "
    "--model bert-il --il-mode compare --glove glove.txt",
}
STOPPED = {
    "aspect-extraction": f"finetune --task aspect-extraction {_SHORT}",
    "category-polarity": f"finetune --task category-polarity {_SHORT}",
}
SPLICED = (
    "pretrain --variant spliced-anchored --data corpus --base ../backbone --max-steps 4 "
    "--batch-size 8 --learning-rate 1e-2 --held-out 20 --max-length 32 --out spliced-stopped"
)
ANALYZE = (
    "analyze shop.csv --model joint --group-by shop --keep-column sku --title Lunch "
    "--themes my-themes.json --out analysis"
)
LEARN = "learn rated.jsonl --labels labels.jsonl --base ../backbone --effort 0.02 --out learned"


def command(line):
    """Runs a command in this process, and returns its --json result."""
    with redirect_stdout(io.StringIO()) as printed:
        main([*shlex.split(line), "--json"])
    return json.loads(printed.getvalue())


def analyses(model):
    return [asdict(analysis) for analysis in sentilare.analyze(TEXTS, model)]


def predictions(folder):
    model = sentilare.load(folder)
    aspect = {"aspect-polarity": {"span": Span(4, 8)}, "category-polarity": {"category": "soup"}}
    examples = [Example(text=text, **aspect.get(model.task, {})) for text in TEXTS[:1]]
    if model.task == "aspect-extraction":
        return [[a.start, a.end, a.confidence] for p in model.predict(TEXTS) for a in p.aspects]
    return [prediction.probabilities for prediction in model.predict(examples)]


def annotations(pack, **keywords):
    words = sentilare.annotate(PACK_TEXT, knowledge=pack, **keywords).words
    return [asdict(word) for word in words]


def weights(folder):
    from safetensors.numpy import load_file

    stored = load_file(Path(folder) / "model.safetensors")
    return {name: float(abs(values).sum()) for name, values in stored.items() if "weight" in name}


def _write_inputs():
    import numpy as np
    import transformers

    judged = [(n, w, p) for p, words in WORDS.items() for w in words.split() for n in NOUNS]
    labels = []
    for (noun, word, polarity), really in product(judged, ("", "really ")):
        aspect = {"term": noun, "category": noun, "polarity": polarity}
        row = {"text": f"The {noun} was {really}{word}.", "label": polarity}
        labels.append({**row, "aspects": [aspect], "categories": [aspect]})
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    rated = [
        {"text": f"The {a[0]} was {a[1]}. The {b[0]} was really {b[1]}!", "stars": stars}
        for stars, polarity in ((1, "negative"), (5, "positive"))
        for a, b in product([entry for entry in judged if entry[2] == polarity], repeat=2)
        if a[0] != b[0]
    ]
    Path("rated.jsonl").write_text("\n".join(map(json.dumps, rated)))
    rows = [
        [f"r{n}", row["text"], row["stars"], f"2024-{n % 12 + 1:02}-15", "NS"[n % 2], f"A{n % 3}"]
        for n, row in enumerate(rated[::5])
    ]
    with Path("shop.csv").open("w", newline="") as file:
        header, unreadable = ["id", "text", "stars", "date", "shop", "sku"], ["x"] * 9
        csv.writer(file).writerows([header, *rows, rows[0], unreadable])
    themes = [{"name": "Lunch itself", "terms": ["soup", "cafe"]}]
    Path("my-themes.json").write_text(json.dumps({"themes": themes}))

    known = f"{' '.join(NOUNS)} low poor warm cool nice enough food cheap good the was".split()
    vectors = np.random.default_rng(0).normal(size=(len(known), 4)).round(2)
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(known, vectors, strict=True)
    )
    Path("glove.txt").write_text("".join(lines))
    Path("lexicon.txt").write_text(LEXICON)
    shutil.copytree("../backbone", "five-layers")
    transformers.set_seed(0)
    config = transformers.BertConfig.from_pretrained("five-layers", num_hidden_layers=5)
    transformers.BertForMaskedLM(config).save_pretrained("five-layers")


def _store_stopped(line, out, answers):
    """Stores the run as a signal left it, and returns the answers of the same run left alone."""
    command(line)
    modules = ("sentilare_training.engine.deepspeed_engine", "sentilare_training.engine")
    engine = next(sys.modules[name].Engine for name in modules if name in sys.modules)
    expected = answers(out)
    shutil.rmtree(out)
    begin = engine.begin_step

    def begin_step(self, step):
        if step == STOPPED_AT - 1:
            os.kill(os.getpid(), signal.SIGTERM)
        begin(self, step)

    with patch.object(engine, "begin_step", begin_step), suppress(SystemExit):
        command(line)
    return expected


def _store_release_1():
    _write_inputs()
    expected = {}
    for name, line in MODELS.items():
        command(f"{line} --out {name}")
    expected["chain"], expected["bert-il"] = analyses("chain"), predictions("bert-il")
    for name, line in STOPPED.items():
        out = f"{name}-stopped"
        expected[name] = _store_stopped(f"{line} --out {out}", out, predictions)
    command("knowledge build --out pack --encoder glove.txt --sentiwordnet lexicon.txt")
    expected["pack"] = annotations("pack")
    return expected


def _store_release_2():
    import pyarrow.dataset

    command("prep rated.jsonl --attention prior --out corpus")
    command(f"finetune --task joint {_TRAIN} --base ../backbone --max-steps 120 --out joint")
    command(ANALYZE)
    learning = command(LEARN)
    return {
        "spliced": _store_stopped(SPLICED, "spliced-stopped", weights),
        "rows": pyarrow.dataset.dataset("analysis/results").to_table().to_pylist(),
        "stages": learning["stages"],
        "learned": analyses("learned"),
    }


def _shrink():
    """Drops large files that no release reads again, and names the copies of built-in files."""
    shutil.rmtree("five-layers")
    for folder in [*Path().rglob("logs"), *Path().rglob("checkpoints")]:
        if folder.name == "logs" or not folder.parent.name.endswith("-stopped"):
            shutil.rmtree(folder)
    for path in Path().glob("learned/work/*.jsonl"):
        if path.stat().st_size > 20_000:  # `learn` writes its stages' inputs on every run.
            path.unlink()
    tagger = Path("pack/tagger.npz")
    assert tagger.read_bytes() == (BUILT_IN_PACK / tagger.name).read_bytes()
    tagger.unlink()
    return [str(tagger)]


def store(folder):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SENTILARE_CACHE"] = f"{scratch}/cache"
        work = shutil.copytree(folder, Path(scratch, "stored")) / "commands"
        work.mkdir()
        with chdir(work):
            expected = _store_release_1()
            if folder.name != "version-1":
                expected |= _store_release_2()
            expected["copies_of_built_in"] = _shrink()
            Path("expected.json").write_text(json.dumps(expected) + "\n")
        shutil.copytree(work, folder / "commands")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
