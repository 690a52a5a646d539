"""`make gpu-check` and its benchmarks' inputs, as far as they go without a GPU."""

import json
import sys

import numpy as np
import pytest

import full_run
import gpu_check
import stand_ins
import train_speed
from sentilare.devices import GpuState
from support import ROOT, SAMPLE, read_lines, run, sample_texts


def test_without_a_gpu_it_says_so_and_fails():
    done = run(sys.executable, ROOT / "benchmarks" / "gpu_check.py", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no GPU" in done.stderr and "Nothing was checked" in done.stderr


@pytest.mark.parametrize("status", [0, 3])
def test_every_part_runs_offline_and_any_failure_counts(monkeypatch, capfd, status):
    parts = {
        "first": ["-c", f"exit({status})"],
        "second": ["-c", "import os; print('offline', os.environ['HF_HUB_OFFLINE'])"],
    }
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(gpu_check, "gpu_state", lambda: GpuState(True))
    monkeypatch.setattr(gpu_check, "parts", lambda _: parts)
    with pytest.raises(SystemExit) as ending:
        gpu_check.main()
    out = capfd.readouterr().out
    assert ending.value.code == ("FAILED  first" in out) == bool(status)
    assert "offline 1" in out and "ok      second" in out


def test_made_up_reviews_vary_in_length_and_seldom_repeat_a_sentence(tmp_path):
    stand_ins.write_reviews(tmp_path / "made.jsonl", 500)
    texts = [row["text"] for row in read_lines(tmp_path / "made.jsonl")]
    words = [len(text.split()) for text in texts]
    assert 100 < np.mean(words) < 125 and len(set(words)) > 150
    sentences = [sentence for text in texts for sentence in text.split(". ")]
    assert len(set(sentences)) > 0.95 * len(sentences)


def test_every_training_step_has_another_shape():
    lengths = train_speed.drawn(stand_ins.REVIEW_TOKENS, 20, 400)
    assert len(set(lengths.sum(1))) > 15 and len(np.unique(lengths)) > 100
    assert lengths.max() == 128 and lengths.mean() == pytest.approx(94, abs=2)


def test_real_reviews_are_used_where_given(tmp_path):
    assert stand_ins.write_reviews(tmp_path / "r.jsonl", 9999, SAMPLE / "reviews.jsonl") == 360
    assert [row["text"] for row in read_lines(tmp_path / "r.jsonl")] == sample_texts()


def test_the_projections_rate_is_tokens_over_time_after_the_warm_up(tmp_path):
    rows = [{"train/tokens_per_second": rate} for rate in (1, 100, 300)] + [{"held_out/loss": 2}]
    (tmp_path / "log").write_text("\n".join(map(json.dumps, rows)))
    assert full_run.steady_rate(tmp_path / "log") == pytest.approx(150)
