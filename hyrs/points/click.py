"""The box of the object under one click."""

from collections.abc import Sequence

import numpy as np

from hyrs.data.imagery.scene import Scene
from hyrs.geometry.overlap import iou
from hyrs.outlines.crops import crop_for
from hyrs.points.candidates import Candidates, segmented, square

CONVINCING = 0.3  # The weight from which a proposal says how large the object is.
SURE = 0.45  # The weight from which a proposal is taken, and SAM is not asked.
USABLE = 0.05  # The weight from which a candidate is better than a square.
UNPROPOSED = 0.15  # The support of a mask that no proposal agrees with. One that does adds up to 1.


def box_at(
    scene: Scene,
    point_xy: Sequence[float],
    proposals: Candidates,
    typical: float | None = None,
    guess: float = 32,
    device: str | None = "auto",
) -> np.ndarray:
    """`typical` is the size of the class's labels so far, and `guess` stands in while there are
    none. With no `device`, SAM is not used. Where nothing fits, the box is a square."""
    point, bounds = np.array(point_xy, float), scene.bounds
    found = proposed = proposals.at(point).near_size(typical)
    size = proposed.sizes[proposed.best] if proposed.top_weight > CONVINCING else typical or guess
    if device and proposed.top_weight < SURE:
        crop = crop_for(square(point, 1.5 * size), bounds)
        ((masks, is_whole),) = segmented(scene, crop, point[None], device)
        if not is_whole and (wider := crop_for(square(point, crop.span / 2), bounds)) != crop:
            masks += segmented(scene, wider, point[None], device)[0][0]
        masks = masks.at(point).near_size(typical)
        if masks.top_weight > USABLE:
            overlaps = iou(masks.boxes_xyxy[:, None], proposed.boxes_xyxy)
            support = (overlaps**2 * proposed.weights).max(axis=1, initial=0)
            found = masks.times(1 + support / UNPROPOSED)
    box = found.boxes_xyxy[found.best] if found.top_weight > USABLE else square(point, size)
    return np.asarray(box.clip(bounds[:2] * 2, bounds[2:] * 2))
