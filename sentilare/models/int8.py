"""A model in 8 bits for CPUs, run by ONNX Runtime. Each machine exports a model once."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sentilare.cache import Entry
from sentilare.files import json_digest
from sentilare.knowledge.onnx_encoder import cpu_session
from sentilare.models.backbone import encoder_layers
from sentilare.models.batch import Batch, map_tensors
from sentilare.models.encoding import Encoded
from sentilare.models.inference import Forward
from sentilare.models.task_model import TaskModel

# Without VNNI instructions, two products of 8-bit inputs and weights can overflow their 16-bit
# sum. Weights of 7 bits cannot.
_WEIGHT_LEVELS = 63
_INPUT_LEVELS = 127


def int8_forward(model: TaskModel, sample: Sequence[Encoded], fingerprint: str) -> Forward:
    """`sample` is traced. After this, `model` is only good for building batches."""
    name = f"{json_digest(fingerprint, list(model.tasks))}.onnx"
    batch = model.collate([one for text in sample for one in text.inputs])
    with Entry("int8-1", name, lambda path: _export(model, batch, path)) as path:
        session = cpu_session(path, torch.get_num_threads())
    used = {one.name for one in session.get_inputs()}

    def forward(batch: Batch) -> dict[str, Tensor]:
        feed = {name: part.numpy() for name, part in _named(batch).items() if name in used}
        return dict(zip(model.tasks, map(torch.from_numpy, session.run(None, feed)), strict=True))

    return forward


class _Product(torch.autograd.Function):
    """Each token is scaled on its own, so that its result depends on no other text.

    ONNX Runtime's dynamic quantisation would choose one scale for the whole batch.
    """

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return states @ (weight * scales)

    @staticmethod
    def symbolic(graph: Any, states: Any, weight: Any, scales: Any) -> Any:
        def constant(value: Any, dtype: torch.dtype = torch.float32) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value, dtype=dtype))

        size = graph.op("ReduceMax", graph.op("Abs", states), constant([-1], torch.int64))
        size = graph.op("Max", size, constant(1e-8))
        step, zero = constant(1 / _INPUT_LEVELS), constant(_INPUT_LEVELS + 1, torch.uint8)
        small = graph.op("QuantizeLinear", graph.op("Div", states, size), step, zero)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", small, weight, step, scales, zero)
        sizes = [*states.type().varyingSizes()[:-1], weight.type().sizes()[1]]
        return graph.op("Mul", product.setType(states.type().with_sizes(sizes)), size)


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        scales = linear.weight.detach().abs().amax(dim=1).clamp(min=1e-8) / _WEIGHT_LEVELS
        self.scales = nn.Buffer(scales)
        self.weight = nn.Buffer((linear.weight.detach().T / scales).round().to(torch.int8))
        self.bias = linear.bias

    def forward(self, states: Tensor) -> Tensor:
        product: Tensor = _Product.apply(states, self.weight, self.scales)  # type: ignore[no-untyped-call]
        return product if self.bias is None else product + self.bias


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
    for layer in encoder_layers(model.transformer):
        for name, module in list(layer.named_modules()):
            if isinstance(module, nn.Linear):
                layer.set_submodule(name, _Int8Linear(module))
    parts = _named(batch)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Flat(model, batch).eval(),
            tuple(parts.values()),
            str(path),
            input_names=list(parts),
            dynamic_axes={name: list(range(part.ndim)) for name, part in parts.items()},
            custom_opsets={"com.microsoft": 1},
            dynamo=False,
        )
