"""How much each proposal is repeated by another nearby."""

import numpy as np

from hyrs.config.model import OutputConfig
from hyrs.config.proposals import DenseConfig
from hyrs.geometry.overlap import iou, overlapping_pairs

DEFAULTS = OutputConfig()


def repeats(
    boxes_xyxy: np.ndarray,
    unit_appearance: np.ndarray,
    objectness: np.ndarray,
    reach: float = DenseConfig.twin_reach,
    config: OutputConfig = DEFAULTS,
) -> np.ndarray:
    """The objectness of each box's best twin, discounted by their difference in look and size."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2
    surroundings = np.hstack([centres - reach / 2, centres + reach / 2])
    first, second, _ = overlapping_pairs(np.zeros(len(centres), int), surroundings, 0)
    areas = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1)
    alike = np.minimum(areas[first], areas[second]) / np.maximum(areas[first], areas[second])
    worth = (alike > config.twin_size) & (
        iou(boxes_xyxy[first], boxes_xyxy[second]) < config.twin_overlap
    )
    first, second, alike = first[worth], second[worth], alike[worth]
    cosine = np.einsum("ij,ij->i", unit_appearance[first], unit_appearance[second])
    alike *= cosine.clip(0) ** config.twin_sharpness
    best = np.zeros(len(centres), np.float32)
    for one, other in ((first, second), (second, first)):
        np.maximum.at(best, one, alike * objectness[other])
    return best
