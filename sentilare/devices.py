"""Whether there is a GPU that torch can use, and if it cannot, why not.

Torch says only that CUDA is unavailable, both without a GPU and with a driver that is too old for
it. Asking the driver tells the two apart. Torch is imported only where a GPU is possible.
"""

import logging
import os
import shutil
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sentilare.errors import SentilareError

logger = logging.getLogger(__name__)

# NVIDIA's oldest driver for each major version of CUDA.
_OLDEST_DRIVER = {"12": 525, "13": 580}
_OLDER_BUILD = "install torch's CUDA 12.6 build (see docs/gpus.md)"


class Driver(NamedTuple):
    """NVIDIA's driver, as it describes itself."""

    version: str | None
    gpus: tuple[str, ...]
    fault: str | None = None
    """Why it cannot be asked, although the machine has a GPU."""


class GpuState(NamedTuple):
    usable: bool
    fault: str | None = None
    """For a GPU that is present but unusable, the cause and the cure."""


def cpu_was_asked_for() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1", "NoDevFiles")


def gpu_state(index: int = 0) -> GpuState:
    return GpuState(False) if cpu_was_asked_for() else _probe(index)


def use_gpu() -> bool:
    """For work that a CPU can do as well. An unusable GPU gives one warning."""
    state = gpu_state()
    if state.fault:
        _warn_once(state.fault)
    return state.usable


def require_working_gpu(index: int = 0) -> bool:
    """For training, which would take weeks on a CPU. False if there is no GPU at all."""
    state = gpu_state(index)
    if state.fault:
        raise SentilareError(f"{state.fault}\nTo train on the CPU, add --ds-config cpu.")
    return state.usable


@cache
def nvidia_driver() -> Driver | None:
    """None on a machine without an NVIDIA GPU."""
    has_device = any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/nvidiactl").exists()
    if not (program := shutil.which("nvidia-smi")):
        return Driver(None, ()) if has_device else None
    query = [program, "--query-gpu=driver_version,name", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Driver(None, (), str(error)) if has_device else None
    said = (answer.stdout.strip() or answer.stderr.strip()).splitlines()
    if answer.returncode or not said:
        # A scheduler hides the GPUs of other jobs, and an image can have the program but no GPU.
        hidden = not said or "No devices" in said[0] or not (has_device or "mismatch" in said[0])
        return None if hidden else Driver(None, (), said[0])
    versions, _, names = zip(*(line.partition(", ") for line in said), strict=True)
    return Driver(versions[0], names)


@cache
def _probe(index: int) -> GpuState:
    driver = nvidia_driver()
    if not (driver or "torch" in sys.modules or Path("/dev/kfd").exists()):  # That is AMD's.
        return GpuState(False)
    import torch

    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return GpuState(False, driver and _why_unavailable(driver, torch.version.cuda))
        if index >= (count := torch.cuda.device_count()):
            return GpuState(
                False,
                f"This machine has {count} visible GPU(s), too few for {index + 1} ranks. "
                "Start one rank for each GPU.",
            )
        try:  # A build without kernels for an older card fails only when it runs one.
            torch.ones(1, device=f"cuda:{index}").add(1).item()
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            cure = _OLDER_BUILD if "kernel image" in cause else "check `nvidia-smi` for other jobs"
            return GpuState(False, f"Torch cannot run on GPU {index} ({cause}): {cure}.")
    return GpuState(True)


def _why_unavailable(driver: Driver, cuda: str | None) -> str:
    opening = f"This machine has a GPU ({driver.gpus[0] if driver.gpus else 'NVIDIA'}), but"
    if driver.fault:
        return f"{opening} its driver fails ({driver.fault}). Reboot, or install the driver again."
    installed = f"driver {driver.version}" if driver.version else "its driver"
    if not cuda:
        return (
            f"{opening} this torch is built without CUDA. Install a CUDA build that suits "
            f"{installed} (see docs/gpus.md)."
        )
    needed, major = _OLDEST_DRIVER.get(cuda.partition(".")[0], 0), (driver.version or "")[:3]
    if major.isdigit() and int(major) >= needed:
        return (
            f"{opening} torch cannot reach it. Check CUDA_VISIBLE_DEVICES, the permissions of "
            f"/dev/nvidia*, and that {installed} supports CUDA {cuda}."
        )
    return (
        f"{opening} torch's CUDA {cuda} cannot use {installed}. Upgrade the NVIDIA driver to "
        f"{needed or 'its latest version'} or later, or {_OLDER_BUILD}."
    )


@cache
def _warn_once(fault: str) -> None:
    logger.warning("Using the CPU. %s", fault)
