"""Prep and analysis on a GPU, against the CPU. Training's GPU tests lie beside its others."""

import json

import numpy as np
import pytest

import sentilare
import toy_tasks
from sentilare.knowledge.encoder import SentenceEncoder
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare.knowledge.pack import Pack
from sentilare_training.doctor.machine import is_cached
from sentilare_training.doctor.random_models import save_pack
from support import SAMPLE, SENTILARE, corpus_rows, environment, run, sample_texts

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """`make gpu-check` has no network."""
    return Pack() if is_cached(DEFAULT_ENCODER) else save_pack(tmp_path_factory.mktemp("pack"))


def test_half_precision_gives_nearly_the_same_vectors(pack):
    on_gpu, on_cpu = (SentenceEncoder(pack.encoder_source, device=name) for name in (None, "cpu"))
    cosines = (on_gpu.encode(sample_texts()) * on_cpu.encode(sample_texts())).sum(1)
    assert cosines.min() > 0.9995
    assert on_gpu.model.device.type == "cuda"


def test_prep_on_ray_gives_the_cpus_signs(pack, tmp_path):
    def signs(out, *flags, **variables):
        command = [*SENTILARE, "prep", SAMPLE / "reviews.jsonl", "--knowledge", pack.folder]
        command += ["--out", out, "--shard-rows", 20, "--json", *flags]
        assert json.loads(run(*command, env=environment(**variables)).stdout)["rows"] == 360
        return np.concatenate([row["polarity"] for row in corpus_rows(out)])

    on_cpu = signs(tmp_path / "cpu", CUDA_VISIBLE_DEVICES="")
    # Half precision can flip a sign whose score is almost zero.
    assert (signs(tmp_path / "ray", "--workers", 1) != on_cpu).mean() < 1e-3
    assert (signs(tmp_path / "gpu") != on_cpu).mean() < 1e-3


def test_a_joint_model_trained_on_a_gpu_answers_as_on_the_cpu(joint):
    texts = [row["text"] for row in toy_tasks.rows("mentions", 60, seed=9)]
    on_gpu, on_cpu = (
        [a for one in sentilare.Analyzer(joint, device=name).analyze(texts) for a in one.aspects]
        for name in ("cuda", "cpu")
    )
    assert len(on_gpu) >= len(texts) / 2
    for first, second in zip(on_gpu, on_cpu, strict=True):
        assert (first.term, first.polarity) == (second.term, second.polarity)
        assert first.confidence == pytest.approx(second.confidence, abs=1e-3)
