"""Opens a model's network in torch, or in eight bits in ONNX Runtime, which needs no torch."""

from collections.abc import Callable
from pathlib import Path

from sentilare.arrays import Array
from sentilare.cache import Entry
from sentilare.errors import SentilareError
from sentilare.files import json_digest
from sentilare.inference.batch import PackedBatch, named_parts
from sentilare.inference.outputs import Logits, Runner
from sentilare.knowledge.encoder import GPU_BATCH_TOKENS
from sentilare.stored.folder import ModelSource

_CPU_BATCH_TOKENS = 1024


def open_runner(
    source: ModelSource, device: str | None, int8: bool, sample: Callable[[], PackedBatch[Array]]
) -> tuple[Runner, int]:
    """Give a model's runner, and the number of tokens in a batch that suits it.

    Each machine exports a model to eight bits once, by tracing it on a `sample` batch.
    """
    if not int8:
        from sentilare.models.runner import chosen_device, load_trained, torch_runner

        place = chosen_device(device)
        budget = _CPU_BATCH_TOKENS if place.type == "cpu" else GPU_BATCH_TOKENS
        return torch_runner(load_trained(source).to(place), place), budget
    if str(device or "cpu").partition(":")[0] != "cpu":
        raise SentilareError(f"int8 runs on the CPU only, not on {device}.")

    def export(path: Path) -> None:
        from sentilare.models.runner import export_int8, load_trained

        export_int8(load_trained(source), sample(), path)

    name = json_digest("named inputs", source.fingerprint(), list(source.spec.heads))
    with Entry("int8-1", f"{name}.onnx", export) as path:
        return onnx_runner(path), _CPU_BATCH_TOKENS


def onnx_runner(graph: Path) -> Runner:
    """Run a graph whose inputs are a batch's `named_parts`, and whose outputs are its tasks."""
    from sentilare.knowledge.onnx_encoder import cpu_session, cpu_threads

    session = cpu_session(graph, cpu_threads(physical=True))
    inputs = [node.name for node in session.get_inputs()]
    tasks = [node.name for node in session.get_outputs()]

    def run(batch: PackedBatch[Array]) -> Logits:
        parts = named_parts(batch)
        logits = session.run(tasks, {name: parts[name] for name in inputs})
        return dict(zip(tasks, logits, strict=True))

    return run
