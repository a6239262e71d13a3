"""Which scenes a map's view shows, and which part of each, at what detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np
import shapely

from hyrs.analysis.detections import RunImage
from hyrs.data.imagery.geo import box_rings
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import Window
from hyrs.geometry.overlap import survivors

SCREEN = 1000  # About the map's width in pixels, until it has reported.
SAME_GROUND = 0.6  # The IoU above which one image would hide another.
SNAP = 256  # Windows grow to this grid on screen, so that a small pan needs no new picture.

# West, south, east, north. In pixel space, y is negated.
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Visible:
    image: RunImage
    window: Window
    reduction: int  # Scene pixels to one pixel of its picture.
    span: float  # Of the whole scene on screen, in pixels.


def footprints(images: Sequence[RunImage]) -> np.ndarray:
    """Each image's outline: [images, 5, 2]."""
    return np.array([_footprint(i.width, i.height, i.georeference) for i in images])


def bounds_of(rings: np.ndarray) -> Bounds:
    (west, south), (east, north) = rings.min(axis=(0, 1)).tolist(), rings.max(axis=(0, 1)).tolist()
    return west, south, east, north


def around(image: RunImage, box_xyxy: np.ndarray) -> Bounds:
    """A box with its surroundings."""
    margin = max(120, 0.1 * np.ptp(box_xyxy.reshape(2, 2), axis=0).max())
    wider = box_xyxy + margin * np.array([[-1, -1, 1, 1]])
    return bounds_of(box_rings(wider, image.georeference))


def uncovered(layers: Sequence[Sequence[RunImage]]) -> list[RunImage]:
    """Each layer is a mosaic or one image. Of those of the same ground, such as two years of a
    tile, only the first is kept."""
    corners = [shapely.multipoints(footprints(images).reshape(-1, 2)) for images in layers]
    outlines = shapely.convex_hull(np.array(corners, object))
    pairs = shapely.STRtree(outlines).query(outlines, "intersects")
    first, later = pairs[:, pairs[0] < pairs[1]]
    common = shapely.area(shapely.intersection(outlines[first], outlines[later]))
    areas = shapely.area(outlines)
    same = common > SAME_GROUND * (areas[first] + areas[later] - common)
    kept = compress(layers, survivors(len(layers), first[same], later[same]))
    return [image for images in kept for image in images]


def visible(images: Sequence[RunImage], view: Bounds, screen: float = SCREEN) -> list[Visible]:
    """Those of the images that the view touches, the largest on screen first."""
    rings = footprints(images)
    low, high = np.maximum(rings.min(axis=1), view[:2]), np.minimum(rings.max(axis=1), view[2:])
    spans = screen * np.ptp(rings[..., 0], axis=1) / max(view[2] - view[0], 1e-12)
    found = [
        _part(images[k], (*low[k], *high[k]), float(spans[k]))
        for k in np.flatnonzero((low < high).all(axis=1)).tolist()
    ]
    return sorted(filter(None, found), key=lambda part: -part.span)


def _part(image: RunImage, seen: tuple[float, ...], span: float) -> Visible | None:
    size, place = np.array([image.width, image.height]), image.georeference
    corners = np.array([(x, y) for x in seen[::2] for y in seen[1::2]])
    pixels = place.to_pixels(corners) if place else corners * (1, -1)
    reduction = 2 ** max(0, round(math.log2(image.width / max(span, 1)) - 0.2))
    grid = SNAP * reduction
    low = (pixels.min(axis=0) // grid * grid).clip(0, size)
    high = (-(-pixels.max(axis=0) // grid) * grid).clip(0, size)
    if not (low < high).all():
        return None
    x1, y1, x2, y2 = map(int, (*low, *high))
    return Visible(image, (x1, y1, x2, y2), reduction, span)


@lru_cache(2**14)
def _footprint(width: int, height: int, place: Georeference | None) -> np.ndarray:
    return np.asarray(box_rings(np.array([[0, 0, width, height]]), place)[0])
