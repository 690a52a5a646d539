"""What goes wrong on a user's first machine: no hub, an old driver, a small disk."""

import json
import sys
from pathlib import Path

import pytest

import sentilare
import toy_tasks
from mock_driver import old_driver_variables
from sentilare.errors import SentilareError
from sentilare.stored.export import export_model
from sentilare_training.engine.deepspeed_engine import Engine
from support import (
    ROOT,
    SENTILARE,
    environment,
    finetune,
    launcher,
    prep,
    pretrain,
    require,
    run,
    write_lines,
)


@pytest.fixture
def flags(corpus, tiny_bert, tmp_path):
    return ["--data", corpus, "--base", tiny_bert, "--out", tmp_path / "out", "--max-steps", 2]


def test_nothing_asks_the_hub_for_kernels(corpus, tiny_bert, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "transformers.integrations.hub_kernels._kernels_kernelize",
        lambda model, **_: asked.append(model),
    )
    rows = write_lines(tmp_path / "rows.jsonl", toy_tasks.rows("sentiment", 20))
    pretrain(corpus, tiny_bert, tmp_path / "base", max_steps=1)
    finetune("sentiment", rows, tmp_path / "base", tmp_path / "model", max_steps=1)
    sentilare.load(tmp_path / "model").predict(["Good soup."])
    export_model(tmp_path / "model", tmp_path / "stock")
    assert not asked


def test_code_that_comes_with_a_model_is_not_run(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SentilareError, match="Cannot load the model"):
        pretrain(corpus, tmp_path, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_missing_sentence_encoder_shows_before_step_0(tiny_bert, tmp_path):
    rows = write_lines(tmp_path / "in.jsonl", toy_tasks.rows("sentiment", 20))
    prep(rows, tmp_path / "corpus", attention="paper")
    offline = environment(HF_HOME=str(tmp_path / "empty"), HF_HUB_OFFLINE="1")
    words = ["--data", tmp_path / "corpus", "--base", tiny_bert, "--out", tmp_path / "out"]
    done = run(*SENTILARE, "pretrain", *words, env=offline, check=False)
    assert done.returncode == 1 and "all-MiniLM-L6-v2" in done.stderr
    assert "step" not in done.stderr and not list(tmp_path.glob("out/checkpoints/step-*"))


def test_an_unusable_test_example_shows_before_step_0(tiny_bert, tmp_path):
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows("aspects", 30))
    row = {"text": "soup " * 200, "start": 0, "end": 999, "label": "positive"}
    test = str(write_lines(tmp_path / "test.jsonl", [row]))
    with pytest.raises(SentilareError, match="does not fit"):
        finetune("aspect-polarity", train, tiny_bert, tmp_path / "out", test=test)
    assert not (tmp_path / "out" / "logs").exists()


def test_a_small_disk_shows_before_step_0_and_the_stated_space_is_enough(flags, tmp_path):
    require(namespaces=True)
    (tmp_path / "out").mkdir()
    script = r"""
        mount -t tmpfs -o size=1500k tmpfs out
        "$@" 2>full.log && exit 9
        mount -o remount,size=$(sed -nE 's/.*needs ([0-9]+)\.([0-9]) MB.*/\1\2/p' full.log)00000 out
        mount -o remount,size=$(($(df -k --output=size out | tail -1) + 70))k out
        "$@"
    """
    command = [*SENTILARE, "pretrain", *flags, "--max-steps", 4, "--save-every", 1]
    run("unshare", "--mount", "sh", "-ec", script, "sh", *command, "--batch-size", 4, cwd=tmp_path)
    log = (tmp_path / "full.log").read_text()
    assert "of free space" in log and "step 0" not in log and "Traceback" not in log


@pytest.fixture
def old_driver(tmp_path):
    """The variables of a machine with a GPU that this torch cannot use."""
    if Path("/dev/nvidiactl").exists():
        pytest.skip("needs a machine without a GPU")
    variables = environment(**old_driver_variables(tmp_path))
    del variables["CUDA_VISIBLE_DEVICES"]
    return variables


def test_an_unusable_gpu_stops_training_unless_the_cpu_is_asked_for(flags, old_driver):
    command = [*SENTILARE, "pretrain", *flags, "--batch-size", 4]
    refused = run(*command, env=old_driver, check=False)
    assert refused.returncode == 1 and len(refused.stderr.splitlines()) == 2
    assert "driver 470.57.02" in refused.stderr and "--ds-config cpu" in refused.stderr
    assert "1 CPU rank" in run(*command, "--ds-config", "cpu", env=old_driver).stderr


def test_an_empty_device_list_asks_for_the_cpu_through_the_launcher(flags, old_driver):
    command = [*launcher(ROOT / "launch" / "pretrain.py", ranks=1), *flags, "--batch-size", 4]
    assert "1 CPU rank" in run(*command, env=old_driver | {"CUDA_VISIBLE_DEVICES": ""}).stderr


def test_deepspeeds_timer_is_off(corpus, tiny_bert, tmp_path, monkeypatch):
    timers, learn = [], Engine.learn
    monkeypatch.setattr(
        Engine, "learn", lambda e, loss: (timers.append(e.model.tput_timer.config), learn(e, loss))
    )
    pretrain(corpus, tiny_bert, tmp_path, max_steps=1)
    assert timers and not timers[0].enabled


CALLER = r"""
import ctypes, os, sys, torch, support

load = ctypes.CDLL
class Libc:
    def __getattr__(self, name):
        return sys.exit(name) if name == "mallopt" else getattr(load(None), name)
ctypes.CDLL = lambda name, *a, **k: load(name, *a, **k) if name else Libc()
words = ("RANK", "WORLD", "CAPACITY", "GLOO", "DS_")
ours = lambda: {k: v for k, v in os.environ.items() if any(word in k for word in words)}
state = lambda: (ours(), torch.get_num_threads(), torch.get_rng_state().tolist())
before = state()
support.pretrain(*sys.argv[1:], max_steps=1)
assert state() == before, ours()
"""


def test_training_as_a_library_leaves_its_callers_process_alone(corpus, tiny_bert, tmp_path):
    variables = {k: v for k, v in environment().items() if "CAPACITY" not in k}
    variables["PYTHONPATH"] = str(ROOT / "tests")
    done = run(
        sys.executable, "-c", CALLER, corpus, tiny_bert, tmp_path, env=variables, check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]
