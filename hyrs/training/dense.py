"""Train the proposer on crops of the cached feature maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.data.imagery.tiling import STRIDE
from hyrs.model.backbone import APPEARANCE
from hyrs.model.boxes import centres, inside_any, paired_iou, sides
from hyrs.model.proposer import PITCH, Dense, Proposer, cell_points
from hyrs.training import ranks
from hyrs.training.features import CachedView, drop_channels
from hyrs.training.losses import quality_focal_loss, regression_loss
from hyrs.training.sampling import BalancedSampler
from hyrs.training.views import FOUND, IGNORED, LIKELY, NO_CLASS, REJECTED

BACKGROUND_WEIGHT = 0.5
CORE = 0.6  # The central share of a box whose cells are positive.
NEAR, NOWHERE = 1.5, 9.0  # Offsets from an object's centre.
LARGE = 90  # Pixels, as the root of a box's area.


@dataclass(frozen=True)
class CellTargets:
    """Each cell's nearest object. All are [cells] or [batch, cells]."""

    boxes_xyxy: Tensor
    classes: Tensor
    offset: Tensor  # From the object's centre: 0 there, 1 on its edge.
    weight: Tensor  # Above 0 on positive cells; the lower, the more of them an object has.
    ignored: Tensor  # In an area that is not background to any tower.
    likely: Tensor  # On what may be an object, though of no known class.

    def blind_to_large(self) -> "CellTargets":
        """A large known object is often made of small ones, which nobody has labelled."""
        is_large = (sides(self.boxes_xyxy).prod(dim=-1) > LARGE**2) & (self.classes >= 0)
        hidden = is_large & (self.offset < NEAR)
        offset, weight = self.offset.where(~hidden, NOWHERE), self.weight * ~hidden
        return replace(self, offset=offset, weight=weight, ignored=self.ignored | hidden)


def assign_cells(points: Tensor, boxes_xyxy: Tensor, classes: Tensor) -> CellTargets:
    ignored, likely, rejected = (
        inside_any(points, boxes_xyxy[classes == kind]) for kind in (IGNORED, LIKELY, REJECTED)
    )
    is_object = (classes >= NO_CLASS) | (classes == FOUND)
    near = (boxes_xyxy[:, :2] < points[-1] + STRIDE) & (boxes_xyxy[:, 2:] > points[0] - STRIDE)
    boxes_xyxy, classes = (column[is_object & near.all(dim=1)] for column in (boxes_xyxy, classes))
    ignored &= ~rejected
    if len(classes) == 0:
        nowhere = torch.full((len(points),), NOWHERE)
        return CellTargets(
            points.repeat(1, 2), nowhere.long() * 0, nowhere, nowhere * 0, ignored, likely
        )
    # However small an object is, its core reaches the nearest cell's centre.
    half = (sides(boxes_xyxy) / 2).clamp_min(0.51 * PITCH / CORE)
    offsets = ((points[:, None] - centres(boxes_xyxy)).abs() / half).amax(dim=2)  # [cells, boxes]
    in_core_by_area = torch.where(offsets < CORE, -1 / half.prod(dim=1).sqrt(), 0)
    nearest = (offsets + 40 * in_core_by_area).argmin(dim=1)  # A small box wins inside a large one.
    offset = offsets.gather(1, nearest[:, None])[:, 0]
    core_cells = (2 * CORE * half / PITCH).prod(dim=1)
    weight = (offset < CORE) * core_cells[nearest].rsqrt()
    return CellTargets(
        boxes_xyxy[nearest], classes[nearest], offset, weight, ignored & (offset > 1), likely
    )


@dataclass(frozen=True)
class Crops:
    """Batches of square crops of the views, every other one on an object."""

    views: Sequence[CachedView]
    sampler: BalancedSampler
    batch: int
    side: int  # In cells.
    device: torch.device

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, CellTargets]:
        count = ranks.share(self.batch)
        first = count * ranks.rank()
        crops = [self._one(index % 2 == 0, rng) for index in range(first, first + count)]
        features = torch.stack([features for features, _ in crops]).to(self.device)
        fields = zip(*(vars(targets).values() for _, targets in crops), strict=True)
        targets = CellTargets(*(torch.stack(field).to(self.device) for field in fields))
        return drop_channels(features), targets

    def _one(self, on_object: bool, rng: np.random.Generator) -> tuple[Tensor, CellTargets]:
        index, box = self.sampler.draw(on_object, rng)
        features, boxes = self.views[index].crop(self.side, box, rng)
        missing_rows, missing_columns = (self.side - cells for cells in features.shape[:2])
        features = F.pad(features, (0, 0, 0, missing_columns, 0, missing_rows))
        points = cell_points(self.side, self.side)
        return features, assign_cells(points, boxes, self.views[index].classes)


def proposer_loss(proposer: Proposer, crops: Crops, rng: np.random.Generator) -> Tensor:
    features, targets = crops.draw(rng)
    by_appearance, by_similarity = proposer.agnostic(features)
    return (
        _known_loss(proposer, features, targets)
        + _agnostic_loss(by_appearance, targets)
        + _agnostic_loss(by_similarity, targets.blind_to_large())
    )


def lesson_loss(proposer: Proposer, crops: Crops, rng: np.random.Generator) -> Tensor:
    return _known_loss(proposer, *crops.draw(rng))


def _known_loss(proposer: Proposer, features: Tensor, targets: CellTargets) -> Tensor:
    """Of the newest tower. A class's score is trained toward the IoU of the cell's box."""
    tower = proposer.known[-1](features[..., :APPEARANCE])
    is_class = targets.classes[..., None] == targets.classes.new_tensor(proposer.class_ids[-1])
    positive = (targets.weight > 0) & is_class.any(dim=-1)
    boxes, truth = tower.boxes_xyxy[positive], targets.boxes_xyxy[positive]
    weight = targets.weight[positive]
    quality = torch.zeros_like(tower.logits)
    scale = torch.full_like(quality, BACKGROUND_WEIGHT) * ~targets.ignored[..., None]
    where = is_class & positive[..., None]
    quality[where], scale[where] = paired_iou(boxes.detach(), truth), weight
    scores = (scale * quality_focal_loss(tower.logits, quality)).sum()
    return (scores + (weight * regression_loss(boxes, truth)).sum()) / weight.sum().clamp_min(4)


def _agnostic_loss(tower: Dense, targets: CellTargets) -> Tensor:
    """Centredness is trained only near objects, so it never learns that anything is background."""
    positive, near = targets.weight > 0, targets.offset < NEAR
    weight = targets.weight[positive]
    centredness, objectness = tower.logits.unbind(dim=-1)
    boxes = regression_loss(tower.boxes_xyxy[positive], targets.boxes_xyxy[positive])

    closeness = (1 - targets.offset[near]).clamp_min(0)
    by_size = sides(targets.boxes_xyxy[near]).prod(dim=1).rsqrt()
    centred = F.binary_cross_entropy_with_logits(centredness[near], closeness, reduction="none")

    background = (targets.offset > 1) & ~targets.ignored & ~targets.likely
    scale = torch.where(positive, targets.weight, BACKGROUND_WEIGHT * background)
    scores = scale * quality_focal_loss(objectness, positive.float())
    total = (scores.sum() + (weight * boxes).sum()) / weight.sum().clamp_min(4)
    return total + 2 * (by_size * centred).sum() / by_size.sum().clamp_min(1e-6)
