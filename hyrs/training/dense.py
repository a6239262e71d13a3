"""Train the proposer on crops of the cached feature maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.model.boxes import centres, paired_iou, sides
from hyrs.model.dinov2 import STRIDE
from hyrs.model.proposer import Dense, Proposer, cell_centres
from hyrs.training.features import CachedView
from hyrs.training.losses import quality_focal_loss, regression_loss
from hyrs.training.sampling import BalancedSampler
from hyrs.training.views import NO_CLASS

CROP = 28  # Cells a side.
CORE = 0.6  # The central share of a box whose cells are positive.


@dataclass(frozen=True)
class CellTargets:
    """Each cell's nearest object. All are [cells] or [batch, cells]."""

    boxes_xyxy: Tensor
    classes: Tensor
    offset: Tensor  # From the object's centre: 0 there, 1 on its edge.
    weight: Tensor  # Above 0 on positive cells; the lower, the more of them an object has.


def assign_cells(points: Tensor, boxes_xyxy: Tensor, classes: Tensor) -> CellTargets:
    if len(classes) == 0:
        nowhere = torch.full((len(points),), 9.0)
        return CellTargets(points.repeat(1, 2), nowhere.long() * 0, nowhere, nowhere * 0)
    # However small an object is, its core reaches the nearest cell's centre.
    half = (sides(boxes_xyxy) / 2).clamp_min(0.51 * STRIDE / CORE)
    offsets = ((points[:, None] - centres(boxes_xyxy)).abs() / half).amax(dim=2)  # [cells, boxes]
    in_core_by_area = torch.where(offsets < CORE, -1 / half.prod(dim=1).sqrt(), 0)
    nearest = (offsets + 40 * in_core_by_area).argmin(dim=1)  # A small box wins inside a large one.
    offset = offsets.gather(1, nearest[:, None])[:, 0]
    core_cells = (2 * CORE * half / STRIDE).prod(dim=1)
    weight = (offset < CORE) * core_cells[nearest].rsqrt()
    return CellTargets(boxes_xyxy[nearest], classes[nearest], offset, weight)


def proposer_loss(
    proposer: Proposer,
    views: Sequence[CachedView],
    sampler: BalancedSampler,
    batch: int,
    rng: np.random.Generator,
) -> Tensor:
    crops = [_draw_crop(views, sampler, index % 2 == 0, rng) for index in range(batch)]
    device = next(proposer.parameters()).device
    features = torch.stack([features for features, _ in crops]).to(device)
    fields = zip(*(vars(targets).values() for _, targets in crops), strict=True)
    targets = CellTargets(*(torch.stack(field).to(device) for field in fields))
    known, *agnostic = proposer(features)
    return _known_loss(known, targets) + sum(_agnostic_loss(tower, targets) for tower in agnostic)


def _known_loss(tower: Dense, targets: CellTargets) -> Tensor:
    """A class's score is trained toward the IoU of the cell's box."""
    positive = (targets.weight > 0) & (targets.classes != NO_CLASS)
    boxes, truth = tower.boxes_xyxy[positive], targets.boxes_xyxy[positive]
    weight = targets.weight[positive]
    quality, scale = torch.zeros_like(tower.logits), torch.ones_like(tower.logits)
    where = (*positive.nonzero(as_tuple=True), targets.classes[positive])
    quality[where], scale[where] = paired_iou(boxes.detach(), truth), weight
    scores = (scale * quality_focal_loss(tower.logits, quality)).sum()
    return (scores + (weight * regression_loss(boxes, truth)).sum()) / weight.sum().clamp_min(4)


def _agnostic_loss(tower: Dense, targets: CellTargets) -> Tensor:
    """Centredness is trained only near objects, so it never learns that anything is background."""
    positive, near = targets.weight > 0, targets.offset < 1.5
    weight = targets.weight[positive]
    centredness, objectness = tower.logits.unbind(dim=-1)
    boxes = regression_loss(tower.boxes_xyxy[positive], targets.boxes_xyxy[positive])

    closeness = (1 - targets.offset[near]).clamp_min(0)
    by_size = sides(targets.boxes_xyxy[near]).prod(dim=1).rsqrt()
    centred = F.binary_cross_entropy_with_logits(centredness[near], closeness, reduction="none")

    scale = torch.where(positive, targets.weight, (targets.offset > 1).float())
    scores = scale * quality_focal_loss(objectness, positive.float())
    total = (scores.sum() + (weight * boxes).sum()) / weight.sum().clamp_min(4)
    return total + 2 * (by_size * centred).sum() / by_size.sum().clamp_min(1e-6)


def _draw_crop(
    views: Sequence[CachedView], sampler: BalancedSampler, on_object: bool, rng: np.random.Generator
) -> tuple[Tensor, CellTargets]:
    index, box = sampler.draw(on_object, rng)
    view = views[index]
    cells = np.ceil(np.array(view.size) / STRIDE)
    focus = rng.uniform(0, cells) if box is None else centres(view.boxes_xyxy[box]).numpy() / STRIDE
    corner = (focus - CROP * rng.uniform(0.2, 0.8, 2)).clip(0, np.maximum(cells - CROP, 0))
    x, y = corner.astype(int).tolist()
    features = view.features(slice(y, y + CROP), slice(x, x + CROP))
    missing_rows, missing_columns = CROP - features.shape[0], CROP - features.shape[1]
    features = F.pad(features, (0, 0, 0, missing_columns, 0, missing_rows))
    boxes = view.boxes_xyxy - STRIDE * torch.tensor([x, y, x, y])
    return features, assign_cells(cell_centres(CROP, CROP), boxes, view.classes)
