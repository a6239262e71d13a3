"""The boxes that a point may mean: a model's proposals, and SAM's masks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from hyrs.analysis.run import Run
from hyrs.data.imagery.scene import Scene
from hyrs.outlines.crops import Crop
from hyrs.outlines.polygons import pieces
from hyrs.outlines.segmenter import masks_at

OFF_CENTRE = 0.28  # The spread of points around their objects' centres, as a share of the sides.
VARIETY = 0.6  # The spread of the logarithm of the sizes in one class.


@dataclass(frozen=True)
class Candidates:
    boxes_xyxy: np.ndarray
    weights: np.ndarray  # From 0 to 1.

    @classmethod
    def none(cls) -> "Candidates":
        return cls(np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def proposed(cls, run: Run) -> "Candidates":
        """Of a run of one image, whatever their class and however low their score."""
        return cls(run.boxes_xyxy.astype(float), np.maximum(run.objectness, run.top_score))

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: "Candidates") -> "Candidates":
        return Candidates(
            np.r_[self.boxes_xyxy, other.boxes_xyxy], np.r_[self.weights, other.weights]
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.boxes_xyxy)

    @property
    def best(self) -> int:
        return int(self.weights.argmax())

    @property
    def top_weight(self) -> float:
        return float(self.weights.max(initial=0))

    def at(self, point_xy: np.ndarray) -> "Candidates":
        """Those that hold the point, which count for less the further it is from their centre."""
        low, high = self.boxes_xyxy[:, :2], self.boxes_xyxy[:, 2:]
        holds = ((low < point_xy) & (point_xy < high)).all(axis=1)
        low, high = low[holds], high[holds]
        offsets = np.linalg.norm((point_xy - (low + high) / 2) / (high - low), axis=1)
        return Candidates(self.boxes_xyxy[holds], self.weights[holds] * _bell(offsets / OFF_CENTRE))

    def near_size(self, typical: float | None) -> "Candidates":
        return self.times(_bell(np.log(self.sizes / typical) / VARIETY)) if typical else self

    def times(self, factors: np.ndarray) -> "Candidates":
        return Candidates(self.boxes_xyxy, self.weights * factors)


def segmented(
    scene: Scene, crop: Crop, points_xy: np.ndarray, device: str
) -> list[tuple[Candidates, bool]]:
    """For each point, the boxes of its masks that the crop holds whole, and whether SAM's own
    favourite is among them."""
    cuts = np.where(np.equal(crop.window, scene.bounds), np.nan, crop.window)
    found, points = [], iter(shapely.points(points_xy))
    for masks in masks_at(scene, crop, points_xy, device):
        for logits, scores, point in zip(masks.logits, masks.iou.numpy(), points, strict=False):
            boxes = np.full((len(scores), 4), np.nan)
            for row, mask in enumerate(logits.numpy()):
                if len(parts := pieces(mask, crop)):
                    boxes[row] = parts[shapely.distance(parts, point).argmin()].bounds
            boxes = boxes.clip(crop.window[:2] * 2, crop.window[2:] * 2)
            whole = (sizes_of(boxes) > 0) & ~(np.abs(boxes - cuts) < 1).any(axis=1)
            found.append((Candidates(boxes[whole], scores[whole]), bool(whole[scores.argmax()])))
    return found


def sizes_of(boxes_xyxy: np.ndarray) -> np.ndarray:
    """The side of a square of the same area."""
    return np.asarray(np.sqrt((boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]).prod(axis=-1)))


def square(centre_xy: np.ndarray, side: float) -> np.ndarray:
    return np.asarray(np.r_[centre_xy - side / 2, centre_xy + side / 2])


def _bell(deviations: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-(deviations**2) / 2))
