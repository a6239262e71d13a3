"""Dynamic-k matching: each object takes as many proposals as fit it well."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou

from hyrs.geometry.overlap import iou
from hyrs.model.boxes import centres, sides

UNMATCHED = -1
BEST_IOUS = 5


@torch.no_grad()
def match(boxes_xyxy: Tensor, logits: Tensor, truth_xyxy: Tensor, size: tuple[int, int]) -> Tensor:
    """Each proposal's object, or UNMATCHED.

    `logits` is [proposals, objects]: each proposal's logit for that object's class.
    """
    matches = torch.full((len(boxes_xyxy),), UNMATCHED, device=boxes_xyxy.device)
    if len(truth_xyxy) == 0:
        return matches
    cost = _cost(boxes_xyxy, logits, truth_xyxy, size)  # [proposals, objects]
    best_ious = iou(boxes_xyxy[:, None], truth_xyxy).topk(min(BEST_IOUS, len(cost)), dim=0).values
    k = best_ious.sum(dim=0).floor().clamp_min(1)
    chosen = cost.argsort(dim=0).argsort(dim=0) < k
    cheapest = cost.masked_fill(~chosen, torch.inf).argmin(dim=1)  # If two objects want it.
    return torch.where(chosen.any(dim=1), cheapest, matches)


def _cost(boxes_xyxy: Tensor, logits: Tensor, truth_xyxy: Tensor, size: tuple[int, int]) -> Tensor:
    p = logits.sigmoid()
    focal = -0.25 * (1 - p) ** 2 * F.logsigmoid(logits) + 0.75 * p**2 * F.logsigmoid(-logits)
    scale = boxes_xyxy.new_tensor(size).repeat(2)
    l1 = torch.cdist(boxes_xyxy / scale, truth_xyxy / scale, p=1)
    offset = (centres(boxes_xyxy)[:, None] - centres(truth_xyxy)).abs()
    off_centre = (offset > sides(truth_xyxy) / 2).any(dim=2)
    return 2 * focal + 5 * l1 - 2 * generalized_box_iou(boxes_xyxy, truth_xyxy) + 100 * off_centre
