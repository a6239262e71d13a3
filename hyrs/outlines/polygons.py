"""From a mask to a polygon, and whether to believe it."""

from dataclasses import dataclass

import contourpy
import numpy as np
import shapely

from hyrs.geometry.overlap import iou
from hyrs.outlines.crops import Box, Crop

OUTLINED = "outline"  # The `shape` of a row that has one.
LEAST_SCORE = 0.65  # SAM's own estimate of the IoU. Boxes on bare ground often get more than 0.5.
LEAST_INSIDE = 0.7  # The share of the polygon that lies in its box.
LEAST_FIT = 0.25  # The IoU of the box and the polygon's bounds. A pool may come with its deck.
LEAST_WHOLE = 0.6  # The share of the mask within the box that its largest piece has.
SLACK = 0.05  # Of its sides: how far an outline may leave its box, beyond one pixel.
SMOOTHING = 0.15  # Of a mask's pixel: how far a vertex that is dropped may lie from the outline.


@dataclass(frozen=True)
class Outline:
    wkt: str  # One polygon with no holes, in pixels.
    shape: str  # OUTLINED, or why the polygon is just the box.
    score: float


def pieces(logits: np.ndarray, crop: Crop) -> np.ndarray:
    """The polygons where the logits are above 0, with their holes filled, in the scene's pixels.

    Contours run between the mask's pixels, which is several times as exact as following them.
    """
    framed = np.pad(logits, 1, "edge")  # So that a mask which reaches the crop's edge ends on it.
    steps = np.r_[0, np.arange(len(logits)) + 0.5, len(logits)] * crop.span / len(logits)
    x, y = crop.corner[:, None] + steps
    contours = contourpy.contour_generator(x, y, framed, fill_type="OuterOffset")
    rings = [xy[: starts[1]] for xy, starts in zip(*contours.filled(0, np.inf), strict=True)]
    found = np.array([shapely.Polygon(ring) for ring in rings if len(ring) > 3], object)
    found = shapely.simplify(shapely.buffer(found, 0), SMOOTHING * crop.span / len(logits))
    return np.asarray(found[shapely.area(found) > 0])


def outline_of(logits: np.ndarray, score: float, crop: Crop, box_xyxy: Box) -> Outline:
    box, found = np.asarray(box_xyxy, float), pieces(logits, crop)
    slack = SLACK * (box[2:] - box[:2]) + 1
    within = shapely.intersection(found, shapely.box(*box[:2] - slack, *box[2:] + slack))
    parts, source = shapely.get_parts(within, return_index=True)
    areas = shapely.area(parts)
    if not areas.any():
        return kept_box(box_xyxy, "no mask", score)
    best = shapely.Polygon(parts[areas.argmax()].exterior)
    faults = {
        "the mask is doubtful": score < LEAST_SCORE,
        "the mask spills out": areas.max() < LEAST_INSIDE * found[source[areas.argmax()]].area,
        "the mask is in pieces": areas.max() < LEAST_WHOLE * areas.sum(),
        "the mask is too small": iou(np.array(best.bounds), box) < LEAST_FIT,
    }
    for fault, applies in faults.items():
        if applies:
            return kept_box(box_xyxy, fault, score)
    # Rounding alone could make a ring cross itself.
    rounded = shapely.get_parts(shapely.set_precision(best, 0.01))
    return Outline(as_text(max(rounded, key=shapely.area)), OUTLINED, score)


def kept_box(box_xyxy: Box, cause: str, score: float = np.nan) -> Outline:
    return Outline(as_text(shapely.box(*box_xyxy)), f"box: {cause}", score)


def as_text(polygon: shapely.Polygon) -> str:
    return str(shapely.to_wkt(shapely.Polygon(polygon.exterior), rounding_precision=3))
