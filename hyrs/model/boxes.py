"""Box arithmetic for the proposer and the head. torchvision's would add seconds to each start."""

import numpy as np
import torch
from torch import Tensor

from hyrs.geometry.overlap import overlapping_pairs, suppress

MAX_LOG_GROWTH = 4.5


def centres(boxes_xyxy: Tensor) -> Tensor:
    return (boxes_xyxy[..., :2] + boxes_xyxy[..., 2:]) / 2


def sides(boxes_xyxy: Tensor) -> Tensor:
    return boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]


def around(centre: Tensor, size: Tensor) -> Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def shift(boxes_xyxy: Tensor, deltas: Tensor) -> Tensor:
    """Move by deltas[..., :2] of the sides, and grow by exp(deltas[..., 2:])."""
    size = sides(boxes_xyxy)
    growth = deltas[..., 2:].clamp(-MAX_LOG_GROWTH, MAX_LOG_GROWTH).exp()
    return around(centres(boxes_xyxy) + deltas[..., :2] * size, size * growth)


def clipped(boxes_xyxy: Tensor, size: tuple[int, int]) -> Tensor:
    return boxes_xyxy.clamp_min(0).minimum(boxes_xyxy.new_tensor(size * 2))


def nms(boxes_xyxy: Tensor, scores: Tensor, above: float) -> Tensor:
    """The indices of the boxes that survive, best first."""
    order = scores.argsort(descending=True, stable=True)
    boxes, ranks = boxes_xyxy[order].cpu().numpy(), np.arange(len(order))
    first, second, _ = overlapping_pairs(np.zeros_like(ranks), boxes, above)
    return order[torch.from_numpy(suppress(-ranks, first, second))]


def inside_any(points_xy: Tensor, boxes_xyxy: Tensor) -> Tensor:
    offsets = (points_xy[:, None] - centres(boxes_xyxy)).abs()
    return (offsets < sides(boxes_xyxy) / 2).all(dim=2).any(dim=1)
