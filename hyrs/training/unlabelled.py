"""Users label some objects of a class and skip others, which must not be learned as background."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_iou

from hyrs.data.imagery.tiling import STRIDE
from hyrs.model.backbone import Backbone
from hyrs.model.boxes import around, centres, inside_any, sides
from hyrs.model.network import Network
from hyrs.model.proposer import cell_points
from hyrs.training.bank import Bank
from hyrs.training.features import CachedView
from hyrs.training.views import IGNORED, NO_CLASS, REJECTED

TYPICAL = 0.15  # A lookalike is nearer a class's mean than this share of its own members are.
FOUND, POSSIBLE = 0.5, 0.2  # A tower's scores: a label, and an ignored area.


def resembles(appearance: Tensor, members: Sequence[Tensor], background: Tensor) -> Tensor:
    """Which vectors lie among the members of any one class, by a linear discriminant."""
    centre = background.mean(dim=0)
    spread = (background - centre).T @ (background - centre) / len(background)
    ridge = 0.3 * spread.diagonal().mean() * torch.eye(len(spread), device=spread.device) + 1e-6
    alike = torch.zeros(len(appearance), dtype=torch.bool, device=appearance.device)
    for vectors in members:
        if len(vectors):
            direction = torch.linalg.solve(spread + ridge, vectors.mean(dim=0) - centre)
            alike |= appearance @ direction > (vectors @ direction).quantile(TYPICAL)
    return alike


def without_lookalikes(bank: Bank, seen: Bank, taught: Sequence[int]) -> Bank:
    members = [seen.appearance[seen.classes == k] for k in taught]
    alike = resembles(bank.appearance, members, torch.cat([seen.appearance, bank.appearance]))
    return bank.where(~alike | (bank.classes != NO_CLASS))


@torch.no_grad()
def ignoring_lookalikes(
    network: Network, views: Sequence[CachedView], taught: Sequence[int]
) -> list[CachedView]:
    """Before there is a tower to ask: ignore the cells that look like a labelled object's."""
    assert isinstance(network.backbone, Backbone)
    maps = [network.backbone.components(v.features().to(network.device)).cpu() for v in views]
    points = [cell_points(*m.shape[:2]).view(len(m), 2, -1, 2, 2).mean(dim=(1, 3)) for m in maps]
    cells, members = torch.cat([m.flatten(0, 1) for m in maps]), []
    for class_id in taught:
        cores = [_cores(view.boxes_xyxy[view.classes == class_id]) for view in views]
        inside = [inside_any(p.flatten(0, 1), c) for p, c in zip(points, cores, strict=True)]
        members.append(cells[torch.cat(inside)])
    alike = resembles(cells, members, cells).split([m.shape[0] * m.shape[1] for m in maps])
    marked = []
    for view, centres_xy, mask in zip(views, points, alike, strict=True):
        at = centres_xy.flatten(0, 1)[mask]
        areas = around(at, torch.full_like(at, 2 * STRIDE))
        marked.append(view.with_boxes(areas, torch.full((len(areas),), IGNORED)))
    return marked


@torch.no_grad()
def with_detections(network: Network, views: Sequence[CachedView]) -> list[CachedView]:
    """The newest tower's sure finds become labels, and its doubtful ones are ignored."""
    assert network.proposer
    marked = []
    for view in views:
        found = network.proposer.newest(view.features().to(network.device), POSSIBLE)
        boxes, scores, classes = (column.cpu() for column in found)
        judged = view.boxes_xyxy[(view.classes >= 0) | (view.classes == REJECTED)]
        free = F.pad(box_iou(boxes, judged), (0, 1)).amax(dim=1) < 0.25
        free &= ~inside_any(centres(boxes), judged)
        classes = torch.where(scores > FOUND, classes, IGNORED)
        marked.append(view.with_boxes(boxes[free], classes[free]))
    return marked


def _cores(boxes_xyxy: Tensor) -> Tensor:
    return around(centres(boxes_xyxy), (0.6 * sides(boxes_xyxy)).clamp_min(STRIDE))
