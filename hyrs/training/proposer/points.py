"""What each point of a decoder should predict, and the loss of one of its outputs."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.geometry.overlap import iou
from hyrs.model.boxes import centres, sides
from hyrs.model.proposals.dense import Dense
from hyrs.training.losses import quality_focal_loss, regression_loss
from hyrs.training.views.roles import NO_CLASS

CORE = 0.5  # Within this offset from its centre, a small object wins a point from a large one.
NOWHERE = 9.0
FEW = 8  # In a crop with more objects, each counts for less, or crowds would drown rare classes.


@dataclass(frozen=True)
class PointTargets:
    """Each point's nearest object. All are [points] or [batch, points]."""

    boxes_xyxy: Tensor
    classes: Tensor
    offset: Tensor  # From the object's centre: 0 there, 1 on its edge.
    weight: Tensor  # Above 0 inside the object; the lower, the more points it has.


def assign_points(
    points: Tensor, boxes_xyxy: Tensor, classes: Tensor, pitch: float
) -> PointTargets:
    if len(boxes_xyxy) == 0:
        nowhere = torch.full((len(points),), NOWHERE)
        no_class = torch.full((len(points),), NO_CLASS)
        return PointTargets(points.repeat(1, 2), no_class, nowhere, 0 * nowhere)
    # However small an object is, its core reaches the nearest point.
    half, centre = (sides(boxes_xyxy) / 2).clamp_min(0.55 * pitch / CORE), centres(boxes_xyxy)
    across, down = ((points[:, k, None] - centre[:, k]).abs() / half[:, k] for k in (0, 1))
    offsets, size = across.maximum(down), half.prod(dim=1).sqrt()  # [points, boxes], [boxes]
    nearest = (offsets - (offsets < CORE) * (1 + 8 / size)).argmin(dim=1)
    offset = offsets.gather(1, nearest[:, None])[:, 0]
    crowding = min(1, FEW / len(boxes_xyxy)) ** 0.25
    weight = (offset < 0.95) * crowding * pitch / (2 * CORE * size[nearest])
    return PointTargets(boxes_xyxy[nearest], classes[nearest], offset, weight)


def output_loss(
    output: Dense, targets: PointTargets, is_its: Tensor, background: Tensor, lambda_giou: float
) -> Tensor:
    """`is_its` marks the score that answers for each point's object, and `background` weighs the
    others. Both broadcast to the logits.

    Every point in an object learns its box, so a stray one gives a duplicate that NMS removes. The
    score learns the box's IoU, fading from the centre outwards so that neighbours stay apart.
    """
    logits = output.logits
    is_its = is_its.expand_as(logits) & (targets.weight > 0)[..., None]
    inside = is_its.any(dim=-1)
    boxes, truth = output.boxes_xyxy[inside], targets.boxes_xyxy[inside]
    weight, central = targets.weight[inside], torch.exp(-((targets.offset[inside] / 0.55) ** 3))
    quality, scale = torch.zeros_like(logits), 0.3 * background.expand_as(logits)
    quality[is_its], scale[is_its] = central * iou(boxes.detach(), truth), weight
    scores = 3 * (scale * quality_focal_loss(logits, quality)).sum()
    # Among the classes, a softmax gives a gradient long before any of their scores has risen.
    naming = F.cross_entropy(logits[inside], is_its[inside].float(), reduction="none") / 2
    weight = weight * (central + 0.15)
    located = (weight * (naming + regression_loss(boxes, truth, lambda_giou))).sum()
    return (scores + located) / weight.sum().clamp_min(FEW)


def covered(boxes_xyxy: Tensor, side: int, pitch: float, share: float = 1) -> Tensor:
    """Which of side x side points lie in the central share of any box."""
    axis = (torch.arange(side) + 0.5) * pitch
    inside = (axis[:, None, None] - centres(boxes_xyxy)).abs() < share * sides(boxes_xyxy) / 2
    return (inside[..., 1].float() @ inside[..., 0].float().T).flatten() > 0
