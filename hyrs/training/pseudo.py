"""Self-training: objects that the proposer finds in two views of an image become labels."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_iou
from tqdm import tqdm

from hyrs.geometry.overlap import share_inside
from hyrs.model.boxes import nms, sides
from hyrs.model.proposer import Proposer
from hyrs.training.features import CachedView
from hyrs.training.views import FOUND, LIKELY, MIN_SIDE, map_boxes

FOUND_PER_IMAGE = 7  # On average, labelled objects included.
LIKELY_PER_IMAGE = 22
LEAST = 0.15


def add_found_objects(proposer: Proposer, views: Sequence[CachedView]) -> list[CachedView]:
    """The surest are objects of no class in every view. The next are at least not background."""
    by_image: dict[str, list[CachedView]] = {}
    for view in views:
        by_image.setdefault(view.source, []).append(view)
    found = {
        name: _agreed(proposer, mine) for name, mine in tqdm(by_image.items(), "Finding objects")
    }
    ranked = torch.cat([scores for _, scores in found.values()]).sort(descending=True).values
    cuts = [
        max([LEAST, *ranked[count * len(found) :][:1].tolist()])
        for count in (FOUND_PER_IMAGE, LIKELY_PER_IMAGE)
    ]
    return [_labelled(view, *found[view.source], *cuts) for view in views]


def _agreed(proposer: Proposer, views: Sequence[CachedView]) -> tuple[Tensor, Tensor]:
    """Boxes of the plain view, in the image's pixels, scored by how well the second agrees."""
    (boxes, scores), (others, other_scores) = (
        _objects(proposer, [view for view in views if view.spec == spec]) for spec in (0, 1)
    )
    overlap, twin = F.pad(box_iou(boxes, others), (0, 1)).max(dim=1)
    agree = overlap > 0.55
    boxes[agree] = (boxes[agree] + others[twin[agree]]) / 2
    return boxes, torch.where(
        agree, (scores * F.pad(other_scores, (0, 1))[twin] * overlap).sqrt(), 0.4 * scores
    )


def _objects(proposer: Proposer, views: Sequence[CachedView]) -> tuple[Tensor, Tensor]:
    device = next(proposer.parameters()).device
    boxes, scores = [torch.zeros(0, 4)], [torch.zeros(0)]
    for view in views:
        found, objectness = proposer.objects(view.features().to(device))
        boxes.append(_mapped(found.cpu(), np.linalg.inv(view.matrix)))
        scores.append(objectness.cpu())
    keep = nms(torch.cat(boxes), torch.cat(scores), 0.35)[: 300 * len(views)]
    return torch.cat(boxes)[keep], torch.cat(scores)[keep]


def _labelled(
    view: CachedView, boxes: Tensor, scores: Tensor, sure: float, likely: float
) -> CachedView:
    boxes, scores = _mapped(boxes[scores > likely], view.matrix), scores[scores > likely]
    mine, theirs = boxes.numpy()[:, None], view.boxes_xyxy.numpy()
    shared = np.maximum(share_inside(mine, theirs), share_inside(theirs, mine))
    keep = torch.from_numpy(shared.max(axis=1, initial=0) < 0.25)
    keep &= (boxes[:, :2] > -3).all(dim=1) & (boxes[:, 2:] < torch.tensor(view.size) + 3).all(dim=1)
    is_found = (scores > sure) & (sides(boxes).prod(dim=1) > MIN_SIDE**2)
    return view.with_boxes(boxes[keep], torch.where(is_found, FOUND, LIKELY)[keep])


def _mapped(boxes_xyxy: Tensor, matrix: np.ndarray) -> Tensor:
    return torch.from_numpy(map_boxes(boxes_xyxy.numpy(), matrix)).float()
