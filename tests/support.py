"""Helpers that several test files share. All sample text is model-written."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sentilare.flags import configure

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "training" / "sentilare_training" / "data" / "sample"
SENTILARE = [sys.executable, "-m", "sentilare_cli"]

# Letter, positive score, negative score, terms, and a gloss with an example to leave out.
LEXICON = [
    ("a", 0.5, 0, "cheap#1", 'low in price; "a cheap lunch"'),
    ("a", 0, 0.5, "cheap#2 awful#1", "of very poor quality"),
    ("a", 0, 0.5, "cold#1", "not warm enough"),
    ("a", 0.5, 0, "cold#2 fresh#1", "pleasantly cool and crisp"),
    ("a", 0.75, 0, "good#1", "very nice to eat"),
    ("a", 0, 0.125, "good#2", "just about enough"),
    ("n", 0, 0, "service#1", "the work of a waiter"),
    ("n", 0.25, 0, "service#2 food#1", "something that helps"),
    ("n", 0, 0.25, "service#3", "a long dull duty"),
    ("v", 0.125, 0, "be#1", "to have a quality"),
    ("v", 0, 0.125, "be#2", "to cost too much"),
    ("v", 0.125, 0, "wait#1", "to serve at a table"),
    ("v", 0, 0.25, "wait#2", "to stay until something comes"),
]


def write_lexicon(path):
    rows = ("\t".join(map(str, (row[0], n, *row[1:]))) for n, row in enumerate(LEXICON))
    path.write_text("# made up\n" + "\n".join(rows) + "\n\t\t\t\t#\t\n")
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sample_texts():
    return [row["text"] for row in read_lines(SAMPLE / "reviews.jsonl")]


def many_reviews(count):
    texts = sample_texts()
    return [
        {"review_id": f"id{n}", "stars": n % 5 + 1, "text": f"{texts[n % len(texts)]} Visit {n}."}
        for n in range(count)
    ]


def prep(source, out, **settings):
    from sentilare_prep.config import PrepConfig
    from sentilare_prep.jobs.annotation import prepare

    settings = {"attention": "prior", "shard_rows": 40, **settings}
    return prepare(configure(PrepConfig, inputs=(str(source),), out=str(out), **settings))


def corpus_rows(folder):
    from sentilare.stored.corpus import Corpus

    return [row for table in Corpus(str(folder)).tables() for row in table.to_pylist()]


def pretrain(data, base, out, **settings):
    from sentilare_training.config import PretrainConfig
    from sentilare_training.pretrain import pretrain

    settings = {"max_steps": 4, "batch_size": 8, "learning_rate": 1e-3, **settings}
    return pretrain(
        configure(PretrainConfig, data=str(data), base=str(base), out=Path(out), **settings)
    )


def finetune(task, train, base, out, **settings):
    from sentilare_training.config import FinetuneConfig
    from sentilare_training.finetune import finetune

    settings = {"batch_size": 16, "learning_rate": 3e-3, "log_every": 1000, **settings}
    config = configure(
        FinetuneConfig, task=task, train=train, base=str(base), out=Path(out), **settings
    )
    result = finetune(config)
    return result.tasks or result


def weights_of(folder):
    from safetensors.torch import load_file

    folder = Path(folder)
    return load_file(folder / "model.safetensors") | load_file(folder / "sentilare.safetensors")


def largest_difference(first, second):
    first, second = weights_of(first), weights_of(second)
    assert first.keys() == second.keys()
    return max(float((first[name] - second[name]).abs().max()) for name in first)


def environment(**variables):
    """Without what training in this process has left behind."""
    left = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "RAY_AUTH_MODE")
    return {**{k: v for k, v in os.environ.items() if k not in left}, **variables}


def run(*command, check=True, timeout=600, **keywords):
    keywords.setdefault("env", environment())
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **keywords
    )
    assert not (check and done.returncode), done.stdout[-2000:] + done.stderr[-4000:]
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launcher(script, ranks=2):
    deepspeed = Path(sys.executable).with_name("deepspeed")
    words = (deepspeed, "--num_accelerators", ranks, "--master_port", free_port(), script)
    return list(map(str, words))


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def require(*programs, namespaces=False):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {missing}")
    if namespaces and (
        not shutil.which("unshare") or run("unshare", "--net", "true", check=False).returncode
    ):
        pytest.skip("needs the right to make Linux namespaces")
