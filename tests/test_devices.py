"""The choice of device, with a mocked CUDA and a mocked NVIDIA driver."""

import logging
import sys
from contextlib import nullcontext

import pynvml
import pytest
import torch

import sentilare
from sentilare import devices
from sentilare.devices import GpuState, gpu_state, require_working_gpu, use_gpu
from sentilare.errors import SentilareError
from sentilare_training.config import TrainingConfig
from sentilare_training.engine import ranks
from support import SAMPLE, environment, finetune, run

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nMore advice."
MISMATCH, NOT_LOADED = (
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED,
)
NO_LIBRARY = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND


def forget():
    for cached in (devices.nvidia_driver, devices._probe, devices._warn_once):
        cached.cache_clear()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Sets the driver's version and cards or its error, and torch's build, GPUs and error."""

    def make(driver=NO_LIBRARY, *, cuda="13.0", gpus=0, error=None, card=False, files=()):
        for name in ("dev", "pci/0"):
            (tmp_path / name).mkdir(parents=True)
        version, *cards = str(driver).split(", ")

        def initialize():
            if isinstance(driver, int):
                raise pynvml.NVMLError(driver)

        monkeypatch.setattr(pynvml, "nvmlInit", initialize)
        monkeypatch.setattr(pynvml, "nvmlShutdown", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", lambda: version)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", cards.__len__)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", int)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetName", cards.__getitem__)
        for name in files:
            (tmp_path / "dev" / name).touch()
        (tmp_path / "pci/0/vendor").write_text("0x10de\n" if card else "0x8086\n")
        (tmp_path / "pci/0/class").write_text("0x030200\n")
        ones = torch.ones

        def first_kernel(*size, device=None, **keywords):
            if not str(device).startswith("cuda"):
                return ones(*size, device=device, **keywords)
            if error:
                raise RuntimeError(error)
            return ones(*size, **keywords)

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.setattr(devices, "_DEVICES", tmp_path / "dev")
        monkeypatch.setattr(devices, "_PCI_DEVICES", tmp_path / "pci")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch, "ones", first_kernel)
        forget()

    yield make
    forget()


UNUSABLE = {
    "a driver for CUDA 12": (
        {"driver": "535.183.01, NVIDIA A100"},
        ["NVIDIA A100", "driver 535.183.01", "to 580 or later, or install torch's CUDA 12.6"],
    ),
    "a driver too old for any build": ({"driver": "470.57.02, Tesla T4"}, ["to 580 or later. See"]),
    "the same, with the older build": (
        {"driver": "470.57.02, Tesla T4", "cuda": "12.6"},
        ["to 525 or later. See"],
    ),
    "a card too old": (
        {"driver": "580.65.06, Tesla V100", "gpus": 1, "error": NO_KERNEL},
        ["no kernel image", "install torch's CUDA 12.6 build"],
    ),
    "a card too new": (
        {"driver": "580.65.06, NVIDIA B200", "cuda": "12.6", "gpus": 1, "error": NO_KERNEL},
        ["install torch's CUDA 13 build"],
    ),
    "a card that another job holds": (
        {"driver": "580.65.06, NVIDIA L4", "gpus": 1, "error": "CUDA error: out of memory"},
        ["out of memory", "for other jobs"],
    ),
    "torch for the CPU": (
        {"driver": "580.65.06, NVIDIA L4", "cuda": None},
        ["built without CUDA", "Install torch's CUDA 13 build"],
    ),
    "a driver upgraded without a reboot": ({"driver": MISMATCH}, ["version mismatch", "Reboot"]),
    "a driver that did not load": ({"driver": NOT_LOADED, "card": True}, ["Reboot"]),
    "a new driver that torch cannot reach": (
        {"driver": "590.44.01, NVIDIA H100"},
        ["NVIDIA H100", "CUDA_VISIBLE_DEVICES"],
    ),
    "a container without the driver's library": (
        {"files": ["nvidia0"]},
        ["permissions of /dev/nvidia*"],
    ),
}
each_unusable_gpu = pytest.mark.parametrize(("setup", "said"), UNUSABLE.values(), ids=UNUSABLE)


@each_unusable_gpu
def test_an_unusable_gpu_stops_training_with_the_cure(machine, setup, said):
    machine(**setup)
    with pytest.raises(SentilareError) as raised:
        require_working_gpu()
    cause, way_out = str(raised.value).splitlines()
    assert [words for words in said if words not in cause] == []
    assert "--ds-config cpu" in way_out


@each_unusable_gpu
def test_other_work_warns_once_and_uses_the_cpu(machine, setup, said, caplog):
    machine(**setup)
    assert [use_gpu() for _ in range(3)] == [False] * 3
    (warning,) = caplog.records
    assert warning.levelno == logging.WARNING
    assert warning.message.startswith("Using the CPU.") and said[-1] in warning.message


@pytest.mark.parametrize(
    "setup",
    [
        {},
        {"driver": "580.65.06", "card": True},  # They are other jobs'.
        {"driver": NOT_LOADED},  # A GPU image on a machine without one.
    ],
)
def test_no_gpu_is_no_fault(machine, setup, caplog):
    machine(**setup)
    assert (use_gpu(), require_working_gpu(), caplog.records) == (False, False, [])


def test_working_gpus_are_used_by_one_rank_each(machine, caplog):
    machine("580.65.06, NVIDIA L4, NVIDIA L4", gpus=2)
    assert use_gpu() and require_working_gpu(1) and not caplog.records
    with pytest.raises(SentilareError, match=r"2 visible GPU\(s\), too few for 3 ranks"):
        require_working_gpu(2)


@pytest.mark.parametrize("value", ["", " ", "-1", "NoDevFiles"])
@pytest.mark.parametrize("gpus", [0, 1])
def test_an_empty_device_list_asks_for_the_cpu(machine, monkeypatch, caplog, value, gpus):
    machine("535.183.01, NVIDIA A100", gpus=gpus)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert gpu_state() == GpuState(False)
    assert (use_gpu(), require_working_gpu(), caplog.records) == (False, False, [])


@pytest.mark.parametrize(
    ("config", "allowed"),
    [("cpu", True), ("cpu-bf16", True), ("ds_configs/cpu.json", True), (None, False)],
)
def test_a_cpu_config_asks_for_the_cpu(machine, monkeypatch, tmp_path, config, allowed):
    machine("535.183.01, NVIDIA A100")
    monkeypatch.setattr(ranks, "_join", lambda device: device)
    asked = TrainingConfig(out=tmp_path, ds_config=config).asks_for_cpu
    with nullcontext() if allowed else pytest.raises(SentilareError, match=r"driver 535\.183"):
        assert ranks.join_ranks(on_cpu=asked).type == "cpu"


def test_prediction_beside_an_unusable_gpu_warns_once(machine, tiny_bert, tmp_path, caplog):
    finetune("aspect-extraction", SAMPLE / "aspects.jsonl", tiny_bert, tmp_path / "m", max_steps=1)
    expected = sentilare.load(tmp_path / "m").predict(["Cold soup."])
    machine("535.183.01, NVIDIA A100")
    caplog.clear()
    for _ in range(2):
        assert sentilare.load(tmp_path / "m").predict(["Cold soup."]) == expected
    assert caplog.text.count("Using the CPU") == 1


def test_torch_is_not_imported_where_no_gpu_is_possible(tmp_path):
    script = f"""
import sys, pathlib
from sentilare import devices
devices._DEVICES = devices._PCI_DEVICES = pathlib.Path({str(tmp_path)!r})
import pynvml
pynvml.CDLL = lambda name, load=pynvml.CDLL: load({str(tmp_path)!r} + "/" + name)
print(devices.use_gpu(), "torch" in sys.modules)
"""
    variables = environment(CUDA_VISIBLE_DEVICES="0")
    assert run(sys.executable, "-c", script, env=variables).stdout.split() == ["False", "False"]
