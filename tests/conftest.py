import os
import uuid
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import support

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import ONNX Runtime themselves.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SENTILARE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SENTILARE_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def nltk_data(real_data, monkeypatch):
    import nltk

    monkeypatch.setenv("NLTK_DATA", str(real_data / "nltk_data"))
    monkeypatch.setattr(nltk.data, "path", [str(real_data / "nltk_data")])
    yield
    # A corpus that stayed loaded would refuse its own files once their folder had left the path.
    for corpus in (nltk.corpus.wordnet, nltk.corpus.sentiwordnet):
        corpus._unload()


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3_bucket(s3_endpoint, monkeypatch):
    import boto3

    # With keys, a region and this switch, no client asks a cloud metadata address.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"bucket-{uuid.uuid4().hex[:8]}"
    boto3.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # The other tests expect the exact results of float32.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device, and -m gpu")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SENTILARE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Makes the folder of a tiny backbone with random weights."""
    from tiny_models import save_backbone

    @cache
    def make(family="bert", dropout=0.0, layers=2):
        return save_backbone(tmp_path_factory.mktemp(family), family, dropout, layers)

    return make


@pytest.fixture(scope="session")
def tiny_bert(tiny):
    return tiny("bert")


@pytest.fixture(scope="session")
def tiny_pack(tmp_path_factory, tiny_bert):
    """A pack from a made-up lexicon and a tiny encoder, which needs no download."""
    from sentilare.knowledge.encoder import SentenceEncoder
    from sentilare_prep.packs.build import build_pack

    folder = tmp_path_factory.mktemp("pack")
    SentenceEncoder(str(tiny_bert), device="cpu").save(folder / "tiny-encoder")
    return build_pack(
        folder / "pack",
        encoder=str(folder / "tiny-encoder"),
        sentiwordnet=support.write_lexicon(folder / "lexicon.txt"),
    )


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    support.prep(support.SAMPLE / "reviews.jsonl", folder)
    return str(folder)


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory, corpus, tiny_bert):
    out = tmp_path_factory.mktemp("pretrained")
    support.pretrain(corpus, tiny_bert, out, max_steps=20)
    return out


@pytest.fixture(scope="session")
def joint(tmp_path_factory, tiny_bert):
    """A joint model with all five heads, from a file of aspects and one of sentiment."""
    import toy_tasks

    folder = tmp_path_factory.mktemp("joint")
    files = [
        support.write_lines(folder / f"{kind}.jsonl", toy_tasks.rows(kind, count))
        for kind, count in (("mentions", 700), ("sentiment", 200))
    ]
    support.finetune("joint", files, tiny_bert, folder / "model", epochs=8)
    return folder / "model"
