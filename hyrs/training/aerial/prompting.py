"""Ask SAM for everything in a window."""

from functools import cache

import numpy as np
import torch
from torchvision.ops import masks_to_boxes

from hyrs.model.boxes import nms, sides
from hyrs.model.device import pick_device
from hyrs.model.sam import STRIDE, Sam
from hyrs.training.aerial.segments import Segments

SIDE = 512
GRID = 8  # Prompts a side, in each of the rounds. Together they make a grid twice as fine.
ROUNDS = ((0.25, 0.25), (0.75, 0.75), (0.25, 0.75), (0.75, 0.25))


@cache
def _sam() -> Sam:
    return Sam(pick_device(), SIDE)


def segment(pixels: np.ndarray, labels_xyxy: np.ndarray) -> Segments:
    """A round skips the points that an earlier one has explained, which saves a third of them."""
    sam, side, size = _sam(), SIDE // STRIDE, torch.tensor(pixels.shape[1::-1])
    crop, explained = sam.encode(pixels), torch.zeros(side, side, dtype=torch.bool)
    found, qualities = [], []
    for offset in ROUNDS:
        points = (torch.cartesian_prod(*[torch.arange(GRID)] * 2) + torch.tensor(offset)) / GRID
        x, y = (side * points).long().T
        for batch in sam.at_points(crop, (points * size)[~explained[y, x]]):
            masks, quality = batch.logits > 0, batch.iou * batch.stability
            areas = masks.sum(dim=(2, 3))
            good = (quality > 0.5) & (areas >= 4)
            smallest = torch.arange(len(good)), areas.where(good, side**2).argmin(dim=1)
            explained = explained | masks[smallest][good[smallest]].any(dim=0)
            found.append(masks[good])
            qualities.append(quality[good])
    masks, quality = torch.cat(found), torch.cat(qualities)
    boxes = masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])
    fill = masks.sum(dim=(1, 2)) / sides(boxes).prod(dim=1)
    kept = (fill > 0.35).nonzero()[:, 0]
    kept = kept[nms(boxes[kept], quality[kept], 0.6)]
    outlined = list(sam.in_boxes(crop, labels_xyxy))
    logits = torch.cat([torch.zeros(0, side, side), *(batch.logits[:, 0] for batch in outlined)])
    return Segments(
        boxes_xyxy=(boxes * size.repeat(2) / side)[kept].numpy(),
        quality=quality[kept].numpy(),
        fill=fill[kept].numpy(),
        masks=masks[kept].numpy(),
        label_logits=logits.half().numpy(),
        label_quality=np.concatenate([[], *(batch.iou[:, 0] for batch in outlined)]),
    )
