"""Users label some objects of a class and skip others, which must not be learned as background."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hyrs.model.boxes import around, centres, inside_any, sides
from hyrs.model.network import Network
from hyrs.model.proposals.dense import cell_points
from hyrs.training.incremental.bank import Bank
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import Role

TYPICAL = 0.15  # A lookalike is nearer a class's mean than this share of its own members are.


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
    return bank.where(~alike | (bank.roles != Role.BACKGROUND))


@torch.no_grad()
def ignoring_lookalikes(
    network: Network, views: Sequence[CachedView], taught: Sequence[int]
) -> list[CachedView]:
    """Before a source is trained: ignore the cells that look like those of a labelled object."""
    stride = network.backbone.stride
    maps = [network.backbone.components(v.features(network.device).cells).cpu() for v in views]
    points = [
        cell_points(len(m), m.shape[1], stride).view(len(m), 2, -1, 2, 2).mean(dim=(1, 3))
        for m in maps
    ]
    cells, members = torch.cat([m.flatten(0, 1) for m in maps]), []
    for class_id in taught:
        cores = [_cores(view.boxes_xyxy[view.classes == class_id], stride) for view in views]
        inside = [inside_any(p.flatten(0, 1), c) for p, c in zip(points, cores, strict=True)]
        members.append(cells[torch.cat(inside)])
    alike = resembles(cells, members, cells).split([m.shape[0] * m.shape[1] for m in maps])
    marked = []
    for view, centres_xy, mask in zip(views, points, alike, strict=True):
        at = centres_xy.flatten(0, 1)[mask]
        areas = around(at, torch.full_like(at, 2 * stride))
        marked.append(view.with_boxes(areas, torch.full((len(areas),), Role.IGNORED)))
    return marked


def _cores(boxes_xyxy: Tensor, stride: int) -> Tensor:
    return around(centres(boxes_xyxy), (0.6 * sides(boxes_xyxy)).clamp_min(stride))
