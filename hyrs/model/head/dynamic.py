"""One stage of the dynamic head: look inside each box, describe it, and correct it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config import HeadConfig
from hyrs.model.backbones import FeatureMaps
from hyrs.model.boxes import centres, shift, sides

GROUPS = 4  # Channels are sampled as a batch of this many, which is what threads share out.


def sample_boxes(
    maps: FeatureMaps, boxes_xyxy: Tensor, context: float, config: HeadConfig
) -> Tensor:
    """RoIAlign with one point a bin: [boxes, grid * grid, channels].

    torchvision's own operator takes seven times as long to differentiate on a CPU.
    """
    size = context * sides(boxes_xyxy)
    steps = (torch.arange(config.grid, device=size.device) + 0.5) / config.grid - 0.5
    points = (
        centres(boxes_xyxy)[:, None] + torch.cartesian_prod(steps, steps).flip(1) * size[:, None]
    )
    ideal_stride = size.prod(dim=1).sqrt() / config.cells_per_box
    levels = (ideal_stride[:, None] / size.new_tensor(list(maps))).log().abs().argmin(dim=1)
    samples = size.new_zeros(len(size), config.grid**2, next(iter(maps.values())).shape[1])
    for level, (stride, features) in enumerate(maps.items()):
        here = levels == level
        _, channels, rows, columns = features.shape
        grid = 2 * points[here] / size.new_tensor([columns * stride, rows * stride]) - 1
        groups = features.float().reshape(math.gcd(GROUPS, channels), -1, rows, columns)
        found = F.grid_sample(groups, grid.expand(len(groups), -1, -1, -1), align_corners=False)
        samples[here] = found.flatten(0, 1).permute(1, 2, 0)
    return samples


class DynamicStage(nn.Module):
    """Each proposal generates the two 1x1 convolutions that its own samples pass through."""

    def __init__(self, config: HeadConfig) -> None:
        super().__init__()
        channels, width = config.channels, config.width
        self.box_step = config.box_step
        self.attention = (
            nn.MultiheadAttention(width, config.attention_heads) if config.attention_heads else None
        )
        self.query_norm = nn.LayerNorm(width)
        self.generate = nn.Linear(width, 2 * channels * config.dynamic_channels)
        self.inner_norm = nn.LayerNorm(config.dynamic_channels)
        self.outer_norm = nn.LayerNorm(channels)
        self.gather = nn.Sequential(
            nn.Linear(config.grid**2 * channels, width), nn.LayerNorm(width), nn.ReLU()
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, width),
        )
        self.norm = nn.LayerNorm(width)
        self.box = nn.Linear(width, 4)
        nn.init.zeros_(self.box.weight)
        nn.init.zeros_(self.box.bias)

    def forward(self, samples: Tensor, query: Tensor, boxes_xyxy: Tensor) -> tuple[Tensor, Tensor]:
        """Return each proposal's features f, [boxes, width], and its refined box."""
        if self.attention is not None:
            query = query + self.attention(query, query, query, need_weights=False)[0]
        query = self.query_norm(query)
        down, up = self.generate(query).unflatten(1, (2, samples.shape[2], -1)).unbind(dim=1)
        inner = F.relu(self.inner_norm(samples @ down))
        outer = F.relu(self.outer_norm(torch.baddbmm(samples, inner, up.transpose(1, 2))))
        features = query + self.gather(outer.flatten(1))
        features = self.norm(features + self.feed_forward(features))
        return features, shift(boxes_xyxy, self.box_step * self.box(features).float())
