"""Dropout for CPUs. Torch draws its masks there a number at a time, at 7% of a step's cost."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 1 << 16


def dropped(states: Tensor, rate: float) -> Tensor:
    """Apply dropout, seeded from torch's generator so that seeds and checkpointing still work."""
    bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw(states.numel() // 4 + 1)
    threshold = min(round(rate * _LEVELS), _LEVELS - 1)
    kept = np.asarray(bits).view(np.uint16)[: states.numel()] >= threshold
    scale = (
        torch.from_numpy(kept.view(np.uint8)).to(states.dtype).mul_(1 / (1 - threshold / _LEVELS))
    )
    return states * scale.view(states.shape)


class CpuDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropped(input, self.p) if self.training and self.p else input


def use_cpu_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Dropout):
            model.set_submodule(name, CpuDropout(module.p).train(module.training))
