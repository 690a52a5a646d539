"""A rank dies, freezes or hangs. The others say so and end, and the same command resumes."""

import json
import multiprocessing
import os
import tempfile
from pathlib import Path

import psutil
import pytest

from lone_rank import run_rank
from support import free_port, largest_difference, read_lines, wait_for


@pytest.fixture
def start(corpus, tiny, tmp_path):
    # Forked from a server that has done the imports, which take longer than all the runs.
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(
        ["sentilare_training.pretrain", "deepspeed", "transformers.models.bert.modeling_bert"]
    )

    def start(out, fault=None, step=None, timeout=600):
        words = ["--data", corpus, "--base", tiny("bert", 0.1), "--out", out, "--json"]
        words += ["--max-steps", 16, "--batch-size", 8, "--save-every", 2, "--log-every", 1]
        words += ["--stall-timeout", timeout]
        shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        for rank in "01":
            log = Path(tempfile.mkdtemp(dir=tmp_path), "rank")
            variables = {**os.environ, **shared, "RANK": rank, "LOCAL_RANK": rank}
            process = context.Process(target=run_rank, args=(words, variables, log, fault, step))
            process.start()
            process.log = log
            started.append(process)
        return started[-2:]

    yield start
    for process in started:
        process.kill()


def ending(rank):
    rank.join(300)
    lines = rank.log.with_suffix(".err").read_text().splitlines()
    lines = [line for line in lines if "The hostname of the client socket" not in line]  # No DNS.
    usual = [n for n, line in enumerate(lines, 1) if line.startswith("step ")]
    return rank.exitcode, lines[max(usual, default=0) :]


def assert_ends_briefly(rank, *causes):
    status, lines = ending(rank)
    assert status == 1 and len(lines) == 2, lines
    assert any(cause in lines[0] for cause in causes) and "same command" in lines[1]


def test_each_kind_of_loss_ends_in_two_lines_and_the_run_resumes(start, tmp_path):
    out = tmp_path / "broken"
    first, _ = start(out, "die", 3)
    assert_ends_briefly(first, "has died")

    first, second = start(out, "freeze", 5, timeout=6)
    assert_ends_briefly(first, "silent")
    second.kill()

    for rank in start(out, "hang", 7, timeout=6):  # The quicker one's end is a death to the other.
        assert_ends_briefly(rank, "no rank has finished a batch", "has died")

    first, second = start(out, "freeze", 9)
    wait_for(lambda: psutil.Process(second.pid).status() == psutil.STATUS_STOPPED)
    first.terminate()
    assert_ends_briefly(first, "silent")
    second.kill()

    resumed = start(out, "dawdle", timeout=10)  # A set-up that outlasts the timeout is no stall.
    for rank in resumed + start(tmp_path / "whole"):
        assert ending(rank) == (0, [])
    assert json.loads(resumed[0].log.with_suffix(".out").read_text())["resumed_from_step"] == 8
    assert largest_difference(out, tmp_path / "whole") == 0
    steps = [r["step"] for r in read_lines(out / "logs/metrics.jsonl") if "train/loss" in r]
    assert steps == list(range(1, 17))
