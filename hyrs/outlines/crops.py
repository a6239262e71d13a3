"""Which part of a scene SAM looks at for an object.

Crops lie on fixed grids, so that neighbours share one, and so that an object's outline does not
depend on what else was detected.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyrs.data.imagery.scene import Scene, Window

SIDE = 512  # What every crop is resized to. 1,024 takes four times as long, and 256 fails.
SPAN = 256  # The pixels a side of most crops. Others are half that, twice, four times...
SMALL = 20  # Pixels. An object that is shorter gets a crop of half the span.
ROOM = 2.5  # A crop spans at least this many times its object.
STEP = 0.75  # Between crops, as a share of their span.
MARGIN = 0.04  # Of an object's length, kept clear between it and a crop's edge.

Box = Sequence[float] | np.ndarray


@dataclass(frozen=True, order=True)
class Crop:
    """A square of pixels."""

    span: int
    window: Window  # The part of it that the scene has, which is all unless the scene is narrow.

    @property
    def corner(self) -> np.ndarray:
        return np.array(self.window[:2])

    def read(self, scene: Scene) -> np.ndarray:
        """[SIDE, SIDE, 3]."""
        sides = (self.window[2:] - self.corner) * SIDE / self.span
        wide, tall = sides.round().clip(1).astype(int).tolist()
        pixels = scene.read(self.window, (wide, tall)).pixels
        return np.pad(pixels, ((0, SIDE - tall), (0, SIDE - wide), (0, 0)))


def crop_for(box_xyxy: Box, bounds: Window) -> Crop:
    """The finest crop, within a scene's bounds, that holds the box with room around it."""
    origin, size = np.array(bounds[:2]), np.subtract(bounds[2:], bounds[:2])
    low, high = np.reshape(box_xyxy, (2, 2)) - origin
    length = float((high - low).max())
    low, high = (low - MARGIN * length).clip(0), np.minimum(high + MARGIN * length, size)
    span = SPAN // 2 if length < SMALL else SPAN
    while span < size.max():
        start = np.array(list(map(_start, (low + high) / 2, size, (span, span))))
        if span >= ROOM * length and (start <= low).all() and (high <= start + span).all():
            x1, y1, x2, y2 = (np.r_[start, np.minimum(start + span, size)] + [*origin] * 2).tolist()
            return Crop(span, (x1, y1, x2, y2))
        span *= 2
    return Crop(int(size.max()), bounds)


def _start(centre: float, side: int, span: int) -> int:
    """Of the crop along one axis whose middle is nearest. The last ends at the scene's edge."""
    last, step = max(0, side - span), int(STEP * span)
    wanted = min(max(0, centre - span / 2), last)
    before = int(wanted // step * step)
    return min(before, min(before + step, last), key=lambda start: abs(start - wanted))
