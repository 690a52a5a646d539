"""A model in 8 bits for CPUs, run by ONNX Runtime. Each machine exports a model once."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from sentilare.cache import Entry
from sentilare.files import json_digest
from sentilare.inference.encoding import Encoded
from sentilare.knowledge.onnx_encoder import cpu_session
from sentilare.models.batch import Batch, map_tensors
from sentilare.models.inference import Forward
from sentilare.models.task_model import TaskModel


def int8_forward(model: TaskModel, sample: Sequence[Encoded], fingerprint: str) -> Forward:
    """The export traces the model on `sample`."""
    name = f"{json_digest(fingerprint, list(model.tasks))}.onnx"
    batch = model.collate([one for text in sample for one in text.inputs])
    with Entry("int8-1", name, lambda path: _export(model, batch, path)) as path:
        session = cpu_session(path, torch.get_num_threads())
    used = {one.name for one in session.get_inputs()}

    def forward(batch: Batch) -> dict[str, Tensor]:
        feed = {name: part.numpy() for name, part in _named(batch).items() if name in used}
        return dict(zip(model.tasks, map(torch.from_numpy, session.run(None, feed)), strict=True))

    return forward


class _Flat(nn.Module):
    """ONNX takes a list of tensors, and not a batch."""

    def __init__(self, model: TaskModel, batch: Batch) -> None:
        super().__init__()
        self.model, self._batch = model, batch

    def forward(self, *parts: Tensor) -> tuple[Tensor, ...]:
        remaining = iter(parts)
        return tuple(
            self.model.logits(map_tensors(lambda _: next(remaining), self._batch)).values()
        )


def _named(batch: Batch) -> dict[str, Tensor]:
    parts: list[Tensor] = []
    map_tensors(parts.append, batch)
    return {f"part{number}": part for number, part in enumerate(parts)}


def _export(model: TaskModel, batch: Batch, path: Path) -> None:
    import onnx

    from sentilare.onnx_int8 import quantize

    parts = _named(batch)
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Flat(model, batch).eval(),
            tuple(parts.values()),
            exact := f"{scratch}/model.onnx",
            input_names=list(parts),
            dynamic_axes={name: list(range(part.ndim)) for name, part in parts.items()},
            dynamo=False,
        )
        graph = onnx.load(exact)
    quantize(graph)
    onnx.save(graph, path, format="protobuf")
