"""The doctor passes a sound machine, and each check fails once its path is broken."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import indent

import psutil
import pytest
import torch

from mock_driver import old_driver_variables
from sentilare import process
from sentilare.knowledge.gloss_index import GlossIndex
from sentilare.knowledge.onnx_encoder import OnnxEncoder
from sentilare_prep.cluster import quiet_ray
from sentilare_training.doctor import command, examination, knowledge, machine, models
from sentilare_training.doctor.checks import CHECKS, Failed
from support import environment, wait_for

BY_NAME = {check.name: check for check in CHECKS}


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    return folder, examination.run_checks(CHECKS, folder)


@pytest.fixture
def scratch(examined, tmp_path, monkeypatch):
    """The working folder of a check, with the models that it starts from."""
    for name in (models.BACKBONE, models.CORPUS, models.REFERENCE, models.TRAINED):
        shutil.copytree(examined[0] / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def doctor(cli, monkeypatch):
    """Runs the command with only some of its checks, and returns its result and its status."""

    def doctor(names, *flags):
        monkeypatch.setattr(command, "CHECKS", [BY_NAME[name] for name in names])
        out, _, status = cli("doctor", *flags)
        return json.loads(out) if "--json" in flags else out, status

    return doctor


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Puts a module ahead of the installed ones, for the processes that the test starts."""

    def module(name, source):
        (tmp_path / "modules").mkdir(exist_ok=True)
        (tmp_path / "modules" / f"{name}.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "modules"), prepend=os.pathsep)

    return module


@pytest.fixture
def in_ranks(module):
    """Has each of the launcher's ranks run some code first, but not a rank's own children."""
    is_rank = "import sys\nif any(word.startswith('--local_rank=') for word in sys.orig_argv):"
    return lambda source: module("sitecustomize", is_rank + indent(source, "    "))


def test_a_sound_machine_passes_every_check(examined):
    found = examined[1]
    assert [finding for finding in found.findings if not finding.ok] == []
    details = {finding.name: finding.detail for finding in found.findings}
    assert list(details) == list(BY_NAME) and found.gpus == 0
    assert f"torch {torch.__version__}" in details["versions"]
    assert "20 steps on 2 CPU ranks" in details["training"]
    assert details["resume"].startswith("from step 10,")


def test_too_few_gpus_fail(doctor):
    result, status = doctor(["gpus", "disk"], "--json")
    assert (status, result["ok"], result["gpus"]) == (0, True, 0)
    assert [(c["name"], c["ok"]) for c in result["checks"]] == [("gpus", True), ("disk", True)]
    out, status = doctor(["gpus"], "--gpus", 2)
    assert status == 1 and "1 of 2 checks failed" in out
    assert "FAILED  gpu count  0 usable GPU(s), and --gpus asks for 2. Check `nvidia-smi`" in out


def test_an_old_driver_fails_with_its_cure(doctor, tmp_path, monkeypatch):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("needs a machine without a GPU")
    monkeypatch.setenv("LD_LIBRARY_PATH", old_driver_variables(tmp_path)["LD_LIBRARY_PATH"])
    assert doctor(["gpus"])[1] == 0  # The tests' empty CUDA_VISIBLE_DEVICES asks for the CPU.
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    result, status = doctor(["gpus", "faiss"], "--json")
    gpus, faiss = result["checks"]
    assert (status, result["ok"], gpus["ok"], faiss["ok"]) == (1, False, False, True)
    assert "470.57.02" in gpus["detail"] and "580 or later" in gpus["detail"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import os; os.abort()", "It crashed (Aborted)."),
        ("raise ImportError('libcublas.so.12 is missing')", "libcublas.so.12 is missing"),
        ("import time; time.sleep(600)", "It hung for 4 s."),
    ],
)
def test_a_crash_or_a_hang_fails_its_check_with_the_cure(doctor, module, monkeypatch, source, said):
    if "hung" in said:
        monkeypatch.setattr(examination, "SECONDS_A_CHECK", 4)
    module("faiss", source)
    result, status = doctor(["faiss"], "--json")
    (check,) = result["checks"]
    assert (status, check["ok"]) == (1, False)
    assert said in check["detail"] and check["detail"].endswith(BY_NAME["faiss"].cure)


def test_the_linkers_harmless_errors_are_not_given_as_a_crashs_cause():
    noise = "/usr/bin/ld: cannot find -laio\ncollect2: error: ld returned 1 exit status\n"
    assert examination.how_it_ended(-11, noise) == "crashed (Segmentation fault)."
    assert examination.how_it_ended(1, f"OSError: full\n{noise}bye").endswith(": OSError: full.")


def test_checks_that_lack_their_model_fail_too(doctor, module):
    module("torch", "raise ImportError('libtorch.so is damaged')")
    result, _ = doctor(["float32 reference", "training", "resume", "prediction"], "--json")
    first, *rest = result["checks"]
    assert not first["ok"] and "libtorch.so is damaged" in first["detail"]
    assert [(c["ok"], c["detail"][:7]) for c in rest] == [(False, "Not run")] * 3


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_check_outlives_the_doctor(module, tmp_path, ending):
    started, temporary = tmp_path / "started", tmp_path / "temporary"
    module("faiss", f"import time; open({str(started)!r}, 'w').close(); time.sleep(600)")
    temporary.mkdir()
    script = """
import signal
from sentilare_cli.main import main
from sentilare_training.doctor import command
signal.signal(signal.SIGINT, signal.default_int_handler)
command.CHECKS = [check for check in command.CHECKS if check.name == "faiss"]
main(["doctor"])
"""
    variables = environment(TMPDIR=str(temporary))
    with subprocess.Popen([sys.executable, "-c", script], env=variables) as process:
        wait_for(started.exists)
        (check,) = psutil.Process(process.pid).children()
        process.send_signal(ending)
    wait_for(lambda: not check.is_running() or check.status() == psutil.STATUS_ZOMBIE, 20)
    assert process.returncode != 0
    assert ending == signal.SIGKILL or not list(temporary.iterdir())


def test_a_wrong_version_fails(monkeypatch):
    found = machine._version
    monkeypatch.setattr(machine, "_version", lambda name: "2.9.0" if name == "ray" else found(name))
    with pytest.raises(Failed, match=r"ray is 2\.9\.0, but must be"):
        machine.versions()


def test_a_full_or_unwritable_cache_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_LEAST_FREE_BYTES", shutil.disk_usage(tmp_path).total)
    with pytest.raises(Failed, match="for the cache, has only"):
        machine.disk()
    (tmp_path / "file").touch()
    monkeypatch.setenv("SENTILARE_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(Failed, match="for the cache, cannot be written"):
        machine.disk()


def test_a_missing_model_passes_and_one_cut_short_fails(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert "roberta-base is not cached" in machine.cached_models()
    model = tmp_path / "models--FacebookAI--roberta-base"
    shutil.copytree(tiny_bert, model / "snapshots" / "abc")
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("abc")
    assert "roberta-base is cached" in machine.cached_models()
    os.truncate(model / "snapshots" / "abc" / "model.safetensors", 20_000)
    with pytest.raises(Failed, match=r"model\.safetensors is damaged"):
        machine.cached_models()


def test_an_encoder_that_goes_wrong_on_long_texts_fails(tmp_path, monkeypatch):
    encode = OnnxEncoder.encode
    monkeypatch.setattr(OnnxEncoder, "encode", lambda o, texts: encode(o, [t[:200] for t in texts]))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Failed, match="ONNX"):
        knowledge.encoder()


def test_one_wrong_gloss_vector_fails(monkeypatch):
    def vectors(index, synsets, fetch=GlossIndex.vectors):
        return fetch(index, [synsets[1], *synsets[1:]])

    monkeypatch.setattr(GlossIndex, "vectors", vectors)
    with pytest.raises(Failed, match="gloss vectors differ"):
        knowledge.gloss_index()


def test_an_optimizer_that_does_nothing_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "_fused_adamw_", lambda *arguments, **keywords: None)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Failed, match="held-out loss"):
        models.reference()


def test_sound_half_precision_passes(scratch, in_ranks, monkeypatch):
    in_ranks("""
from sentilare_training.engine.deepspeed_engine import import_deepspeed
type(import_deepspeed("cpu").get_accelerator()).is_fp16_supported = lambda _: True
""")
    monkeypatch.setattr(models, "_in_half_precision", lambda: True)
    shutil.rmtree(models.TRAINED)
    models.training()
    apart = models._apart(models.TRAINED, models.REFERENCE)
    assert 1e-4 < apart < max(models._UPDATE_LIMITS) / 4  # It rounds, and a GPU may round more.


def test_ranks_that_exchange_no_gradients_fail_even_by_a_gpus_limits(scratch, in_ranks):
    in_ranks("""
import torch.distributed as dist
reduce = dist.all_reduce
def lossy(tensor, *arguments, **keywords):
    if tensor.numel() > 1000 and dist.get_rank():
        tensor.zero_()
    return reduce(tensor, *arguments, **keywords)
dist.all_reduce = lossy
""")
    shutil.rmtree(models.TRAINED)
    with pytest.raises(Failed, match="Wrong result"):
        models.training()
    assert models._apart(models.TRAINED, models.REFERENCE) > max(models._UPDATE_LIMITS)


def test_a_resume_that_loses_the_optimizers_state_fails_even_by_a_gpus_limits(scratch, in_ranks):
    in_ranks("""
import safetensors.torch
load = safetensors.torch.load_file
def forgetful(*arguments, **keywords):
    return {k: v * 0 if "exp_avg/" in k else v for k, v in load(*arguments, **keywords).items()}
safetensors.torch.load_file = forgetful
""")
    with pytest.raises(Failed, match="differ from the unbroken run's"):
        models.resume()
    assert models._apart(Path("resumed"), models.TRAINED) > max(models._RESUME_LIMITS)


def test_an_attention_kernel_that_ignores_its_mask_fails_prediction(scratch, monkeypatch):
    attend = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(
        "torch.nn.functional.scaled_dot_product_attention", lambda *qkv, **_: attend(*qkv[:3])
    )
    with pytest.raises(Failed, match="probabilities differ"):
        models.prediction()


def test_every_node_of_a_cluster_is_checked(doctor, tmp_path):
    variables = {**quiet_ray.SWITCHES, "RAY_AUTH_MODE": "disabled"}
    with quiet_ray.private_home() as home, process.environment({**variables, **home}):
        import ray
        from ray.cluster_utils import Cluster

        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        head = {"num_cpus": 1, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            (tmp_path / "file").touch()
            with process.environment({"SENTILARE_CACHE": str(tmp_path / "file")}):
                cluster.add_node(num_cpus=0)
            result, status = doctor(["gpus", "disk"], "--address", cluster.address, "--json")
        finally:
            ray.shutdown()
            cluster.shutdown()
    assert (status, result["ok"], result["gpus"]) == (1, False, 0)
    *on_nodes, whole = result["checks"]
    assert len(on_nodes) == 4 and len({check["node"] for check in on_nodes}) == 2
    assert [check["name"] for check in on_nodes if not check["ok"]] == ["disk"]
    assert whole["ok"] and whole["detail"].startswith("2 node(s)")


def test_a_lost_node_and_a_missing_one_fail(doctor, monkeypatch):
    from sentilare_prep.cluster import ray_cluster

    sound = examination.Examination(gpus=4, findings=[])
    nodes = {"a": sound, "b": sound, "c": ray_cluster.NodeFailure("It died.")}
    monkeypatch.setattr(ray_cluster, "on_every_node", lambda *_: nodes)
    monkeypatch.setattr(ray_cluster, "missing_nodes", lambda _: ["d"])
    result, status = doctor([], "--address", "unused", "--gpus", 8, "--json")
    node, cluster, count = result["checks"]
    assert (status, result["gpus"], count["ok"]) == (1, 8, True)
    assert (node["ok"], node["node"]) == (False, "c") and "It died" in node["detail"]
    assert not cluster["ok"] and "also names d." in cluster["detail"]
