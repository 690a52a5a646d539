"""8-bit linear layers for CPUs, whose result for a token depends on that token alone."""

import warnings

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from sentilare.models.backbone import encoder_layers

# Without VNNI instructions, two products of 8-bit inputs and weights can overflow their 16-bit
# sum. Weights of 7 bits cannot.
_WEIGHT_LEVELS = 63
_INPUT_LEVELS = 127


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        scales = weight.abs().amax(dim=1).clamp(min=1e-8) / _WEIGHT_LEVELS
        zeros = torch.zeros(len(scales), dtype=torch.int64)
        with warnings.catch_warnings(action="ignore"):
            quantized = torch.quantize_per_channel(weight, scales.double(), zeros, 0, torch.qint8)
            self._packed = torch.ops.quantized.linear_prepack(quantized, None)
        self._bias = torch.zeros(len(scales)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        # Torch's own dynamic scale is one for the whole batch. Here each row brings its own.
        size = states.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-8)
        product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            states / size, 1 / _INPUT_LEVELS, _INPUT_LEVELS + 1, self._packed
        )
        return torch.addcmul(self._bias, product, size, out=product)


def quantize_encoder(transformer: PreTrainedModel) -> None:
    for layer in encoder_layers(transformer):
        for name, module in list(layer.named_modules()):
            if isinstance(module, nn.Linear):
                layer.set_submodule(name, Int8Linear(module))
