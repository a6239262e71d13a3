"""DINOv2's linear layers in 8 bits, for CPUs that multiply those twice as fast as anything else.

The ranges of the layers' inputs ship with HyRS. `python -m hyrs.assets ranges` measures them.
"""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from hyrs.config.backbones import DINOV2_SMALL
from hyrs.paths import ASSETS

RANGES = {DINOV2_SMALL.repository: ASSETS / "dinov2-ranges.safetensors"}
SMOOTHING = 0.8  # The share of the inputs' unevenness that is moved into the weights.


def is_native() -> bool:
    """Without these instructions, 8 bits are slower than 32, and their sums may overflow."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni"))


class Int8Linear(nn.Module):
    """Each input channel has its own range, because a few are far wider than the rest."""

    def __init__(self, layer: nn.Linear, ranges: Tensor, after_gelu: bool) -> None:
        super().__init__()
        low, mean, high = ranges.float()
        if after_gelu:
            low, high = torch.full_like(low, -0.17), high.clamp_min(0.5)
        span, heaviest = (high - low).clamp_min(1e-3), layer.weight.abs().amax(0).clamp_min(1e-4)
        width = span**SMOOTHING / heaviest ** (1 - SMOOTHING)
        width *= (span / width).max()
        low = low if after_gelu else (low + high - width) / 2
        self.gain, self.offset, self.weight = 1 / width, -low / width, layer.weight * width
        self.steps = self.weight.abs().amax(dim=1) / 127
        self.zeros = torch.zeros(len(self.steps), dtype=torch.int32)
        # Exact for the mean input, whatever rounding does to the weights.
        self.bias = layer(mean) - self._rounded_weight() @ (mean * self.gain + self.offset)

    def forward(self, inputs: Tensor) -> Tensor:
        """OpenVINO turns these roundings into integer arithmetic."""
        unit = inputs * self.gain + self.offset
        rounded = torch.fake_quantize_per_tensor_affine(unit, 1 / 255, 0, 0, 255)
        return F.linear(rounded, self._rounded_weight(), self.bias)

    def _rounded_weight(self) -> Tensor:
        grid = self.steps, self.zeros, 0, -127, 127
        return torch.fake_quantize_per_channel_affine(self.weight, *grid)


def quantised(model: nn.Module, file: Path) -> nn.Module:
    ranges = load_file(file)
    for name, layer in _linear_layers(model).items():
        if name in ranges:  # Deeper blocks than were measured stay as they are.
            model.set_submodule(name, Int8Linear(layer, ranges[name], name.endswith("fc2")))
    return model


def measure_ranges(model: nn.Module, windows: Tensor) -> dict[str, Tensor]:
    """Each layer's least, mean and greatest input: [3, channels]."""
    ranges = {}

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0].flatten(0, 1)
        ranges[name] = torch.stack([tokens.amin(0), tokens.mean(0), tokens.amax(0)])

    for name, layer in _linear_layers(model).items():
        layer.register_forward_pre_hook(partial(record, name))
    model(windows)
    return ranges


def _linear_layers(model: nn.Module) -> dict[str, nn.Linear]:
    return {name: part for name, part in model.named_modules() if isinstance(part, nn.Linear)}
