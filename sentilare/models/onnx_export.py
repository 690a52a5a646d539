"""The one way from a torch module to an ONNX file."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

Forward = Callable[[dict[str, Tensor]], Mapping[str, Tensor]]
"""From a graph's named inputs to its named outputs."""


def export_onnx(
    model: nn.Module,
    forward: Forward,
    inputs: dict[str, Tensor],
    path: Path,
    axes: Sequence[str] = (),
) -> None:
    """Trace `forward`, which runs `model`, on sample inputs.

    Every axis may change its size, but for an output's last. `axes` names the leading ones where
    all inputs and outputs share them.
    """
    module = _Positional(model, forward, inputs).eval()
    with torch.no_grad():
        outputs = forward(inputs)
    ranks = {name: part.ndim for name, part in inputs.items()}
    ranks |= {name: part.ndim - 1 for name, part in outputs.items()}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={
                name: {axis: axes[axis] if axes else f"{name}.{axis}" for axis in range(rank)}
                for name, rank in ranks.items()
            },
            dynamo=False,
        )


class _Positional(nn.Module):
    """Takes and gives tensors by position, as the tracer needs."""

    def __init__(self, model: nn.Module, forward: Forward, names: Iterable[str]) -> None:
        super().__init__()
        self.model, self._forward, self._names = model, forward, list(names)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._forward(dict(zip(self._names, inputs, strict=True))).values())
