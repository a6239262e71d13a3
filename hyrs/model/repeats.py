"""How much each proposal is repeated by another nearby."""

import numpy as np

from hyrs.geometry.overlap import iou, overlapping_pairs

REACH = 170  # Pixels between centres, each way. Within a block's ring, so seams do not matter.


def repeats(
    boxes_xyxy: np.ndarray, unit_appearance: np.ndarray, objectness: np.ndarray
) -> np.ndarray:
    """The objectness of each box's best twin, discounted by their difference in look and size."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2
    surroundings = np.hstack([centres - REACH / 2, centres + REACH / 2])
    first, second, _ = overlapping_pairs(np.zeros(len(centres), int), surroundings, 0)
    areas = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1)
    alike = np.minimum(areas[first], areas[second]) / np.maximum(areas[first], areas[second])
    worth = (alike > 0.3) & (iou(boxes_xyxy[first], boxes_xyxy[second]) < 0.15)
    first, second, alike = first[worth], second[worth], alike[worth]
    alike *= np.einsum("ij,ij->i", unit_appearance[first], unit_appearance[second]).clip(0) ** 4
    best = np.zeros(len(centres), np.float32)
    for one, other in ((first, second), (second, first)):
        np.maximum.at(best, one, alike * objectness[other])
    return best
