"""Crops of the cached views, with what each point of a dense proposer should predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.model.boxes import centres, inside_any, sides
from hyrs.model.proposals.dense import cell_points
from hyrs.training import ranks
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import NO_CLASS, Role, among
from hyrs.training.views.sampling import BalancedSampler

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
        is_large = (sides(self.boxes_xyxy).prod(dim=-1) > LARGE**2) & (self.classes != NO_CLASS)
        hidden = is_large & (self.offset < NEAR)
        offset, weight = self.offset.where(~hidden, NOWHERE), self.weight * ~hidden
        return replace(self, offset=offset, weight=weight, ignored=self.ignored | hidden)


def assign_cells(
    points: Tensor, boxes_xyxy: Tensor, classes: Tensor, roles: Tensor, stride: int
) -> CellTargets:
    ignored, likely, rejected = (
        inside_any(points, boxes_xyxy[roles == role])
        for role in (Role.IGNORED, Role.LIKELY, Role.REJECTED)
    )
    is_object, pitch = among(roles, Role.KNOWN, Role.OBJECT, Role.FOUND), stride / 2
    near = (boxes_xyxy[:, :2] < points[-1] + stride) & (boxes_xyxy[:, 2:] > points[0] - stride)
    boxes_xyxy, classes = (column[is_object & near.all(dim=1)] for column in (boxes_xyxy, classes))
    ignored &= ~rejected
    if len(classes) == 0:
        nowhere = torch.full((len(points),), NOWHERE)
        no_class = torch.full((len(points),), NO_CLASS)
        return CellTargets(points.repeat(1, 2), no_class, nowhere, nowhere * 0, ignored, likely)
    # However small an object is, its core reaches the nearest cell's centre.
    half = (sides(boxes_xyxy) / 2).clamp_min(0.51 * pitch / CORE)
    offsets = ((points[:, None] - centres(boxes_xyxy)).abs() / half).amax(dim=2)  # [cells, boxes]
    in_core_by_area = torch.where(offsets < CORE, -1 / half.prod(dim=1).sqrt(), 0)
    nearest = (offsets + 40 * in_core_by_area).argmin(dim=1)  # A small box wins inside a large one.
    offset = offsets.gather(1, nearest[:, None])[:, 0]
    core_cells = (2 * CORE * half / pitch).prod(dim=1)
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
        return features, targets

    def _one(self, on_object: bool, rng: np.random.Generator) -> tuple[Tensor, CellTargets]:
        index, box = self.sampler.draw(on_object, rng)
        view = self.views[index]
        crop, boxes = view.crop(self.side, box, rng)
        missing_rows, missing_columns = (self.side - cells for cells in crop.cells.shape[:2])
        features = F.pad(crop.cells, (0, 0, 0, missing_columns, 0, missing_rows))
        points = cell_points(self.side, self.side, view.stride)
        return features, assign_cells(points, boxes, view.classes, view.roles, view.stride)
