"""Self-training: what a source finds where there is no label becomes a label."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from hyrs.geometry.overlap import iou, share_inside
from hyrs.model.boxes import centres, inside_any, nms, sides
from hyrs.training.views.cached import CachedView
from hyrs.training.views.render import MIN_SIDE, map_boxes
from hyrs.training.views.roles import Role, among

FOUND_PER_IMAGE = 7  # On average, labelled objects included.
LIKELY_PER_IMAGE = 22
LEAST = 0.15

FindObjects = Callable[[CachedView], tuple[Tensor, Tensor]]  # Boxes and their objectness.
# Boxes with at least this score, their scores and their classes.
FindClasses = Callable[[CachedView, float], tuple[Tensor, Tensor, Tensor]]


def add_found_objects(find: FindObjects, views: Sequence[CachedView]) -> list[CachedView]:
    """Of the boxes that two views of an image agree on, the surest become objects of no class in
    all its views. The next are at least not background.
    """
    by_image: dict[str, list[CachedView]] = {}
    for view in views:
        by_image.setdefault(view.source, []).append(view)
    found = {name: _agreed(find, mine) for name, mine in tqdm(by_image.items(), "Finding objects")}
    ranked = torch.cat([scores for _, scores in found.values()]).sort(descending=True).values
    cuts = [
        max([LEAST, *ranked[count * len(found) :][:1].tolist()])
        for count in (FOUND_PER_IMAGE, LIKELY_PER_IMAGE)
    ]
    return [_labelled(view, *found[view.source], *cuts) for view in views]


def with_detections(
    find: FindClasses, views: Sequence[CachedView], sure: float, possible: float
) -> list[CachedView]:
    """Sure finds of the taught classes become labels, and doubtful ones are ignored."""
    marked = []
    for view in views:
        boxes, scores, classes = (column.cpu() for column in find(view, possible))
        judged = view.boxes_xyxy[among(view.roles, Role.KNOWN, Role.REJECTED)]
        free = F.pad(iou(boxes[:, None], judged), (0, 1)).amax(dim=1) < 0.25
        free &= ~inside_any(centres(boxes), judged)
        roles = torch.where(scores > sure, Role.KNOWN, Role.IGNORED)
        marked.append(view.with_boxes(boxes[free], roles[free], classes[free]))
    return marked


def _agreed(find: FindObjects, views: Sequence[CachedView]) -> tuple[Tensor, Tensor]:
    """Boxes of the plain view, in the image's pixels, scored by how well the second agrees."""
    (boxes, scores), (others, other_scores) = (
        _objects(find, [view for view in views if view.spec == spec]) for spec in (0, 1)
    )
    overlap, twin = F.pad(iou(boxes[:, None], others), (0, 1)).max(dim=1)
    agree = overlap > 0.55
    boxes[agree] = (boxes[agree] + others[twin[agree]]) / 2
    return boxes, torch.where(
        agree, (scores * F.pad(other_scores, (0, 1))[twin] * overlap).sqrt(), 0.4 * scores
    )


def _objects(find: FindObjects, views: Sequence[CachedView]) -> tuple[Tensor, Tensor]:
    boxes, scores = [torch.zeros(0, 4)], [torch.zeros(0)]
    for view in views:
        found, objectness = find(view)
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
    return view.with_boxes(boxes[keep], torch.where(is_found, Role.FOUND, Role.LIKELY)[keep])


def _mapped(boxes_xyxy: Tensor, matrix: np.ndarray) -> Tensor:
    return torch.from_numpy(map_boxes(boxes_xyxy.numpy(), matrix)).float()
