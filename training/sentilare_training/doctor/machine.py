"""Checks the versions, GPUs, disks and cached models, without running a model."""

import os
import platform
import shutil
import tempfile
from collections import Counter
from importlib import metadata
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from packaging.requirements import Requirement
from safetensors import SafetensorError, safe_open

from sentilare.cache import cache_root, size_limit
from sentilare.devices import cpu_was_asked_for, gpu_state, nvidia_driver
from sentilare.errors import SentilareError
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare_training.config import TrainingConfig
from sentilare_training.doctor.checks import Failed
from sentilare_training.doctor.examination import USABLE_GPUS

_SHOWN_PACKAGES = (
    *("sentilare", "torch", "deepspeed", "ray", "transformers", "sentence-transformers"),
    *("onnxruntime", "faiss-gpu", "faiss-cpu"),
)
_LEAST_FREE_BYTES = 10**9


def versions() -> str:
    for requirement in map(Requirement, metadata.requires("sentilare") or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        found = _version(requirement.name)
        if requirement.name.startswith("faiss"):  # Either build does.
            found = _version("faiss-gpu") or _version("faiss-cpu")
        if not found:
            raise Failed(f"{requirement.name} is not installed.")
        if not requirement.specifier.contains(found, prereleases=True):
            raise Failed(f"{requirement.name} is {found}, but must be {requirement.specifier}.")
    shown = [f"{name} {found}" for name in _SHOWN_PACKAGES if (found := _version(name))]
    return ", ".join([f"Python {platform.python_version()}", *shown])


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def gpus() -> str:
    if cpu_was_asked_for():
        return "none: CUDA_VISIBLE_DEVICES asks for the CPU"
    import torch

    states = [gpu_state(index) for index in range(max(1, torch.cuda.device_count()))]
    cards = [torch.cuda.get_device_properties(n) for n, state in enumerate(states) if state.usable]
    names = [f"{card.name} with {card.total_memory / 2**30:.0f} GiB" for card in cards]
    Path(USABLE_GPUS).write_text("\n".join(names))
    if fault := next((state.fault for state in states if state.fault), None):
        raise SentilareError(fault)
    found = ", ".join(f"{count} x {name}" for name, count in Counter(names).items()) or "none"
    driver, cuda = nvidia_driver(), torch.version.cuda
    installed = f"driver {driver.version or 'unknown'}" if driver else "no NVIDIA driver"
    return f"{found}; {installed}; torch {f'for CUDA {cuda}' if cuda else 'without CUDA'}"


def disk() -> str:
    """Check the room for scratch files and the cache.

    The working folder may be full or read-only, since --out can be anywhere.
    """
    try:
        limit = f"the cache is kept to {size_limit() / 1e9:,.1f} GB"
    except SentilareError as error:
        raise Failed(str(error)) from error
    needed = {"the cache": cache_root(), "temporary files": Path(tempfile.gettempdir())}
    lines = [f"{shutil.disk_usage(Path.cwd()).free / 1e9:,.1f} GB free here"]
    for use, folder in needed.items():
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise Failed(f"{folder}, for {use}, cannot be written.")
        if (free := shutil.disk_usage(existing).free) < _LEAST_FREE_BYTES:
            raise Failed(f"{folder}, for {use}, has only {free / 1e6:,.0f} MB free.")
        lines.append(f"{free / 1e9:,.1f} GB for {use} in {folder}")
    return ", ".join([*lines, limit])


def cached_models() -> str:
    """Check the cached models. A missing one is no fault, since it is fetched on first use."""
    return "; ".join(
        f"{model} is {'cached' if is_cached(model) else 'not cached, and needs the model hub once'}"
        for model in (DEFAULT_ENCODER, TrainingConfig.base)
    )


def is_cached(model: str) -> bool:
    """Say whether a model's config, weights and tokenizer are cached. Cut weights are a fault."""

    def cached(*names: str) -> str | None:
        found = (try_to_load_from_cache(model, name) for name in names)
        return next((path for path in found if isinstance(path, str)), None)

    weights = cached("model.safetensors", "pytorch_model.bin")
    if weights and weights.endswith(".safetensors"):
        try:
            safe_open(weights, "numpy")
        except (SafetensorError, OSError) as error:
            raise Failed(f"{weights} is damaged ({error}).") from error
    tokenizer = cached("tokenizer.json", "vocab.json", "vocab.txt")
    return bool(weights and tokenizer and cached("config.json"))
