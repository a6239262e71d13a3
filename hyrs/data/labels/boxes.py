"""The labelled boxes and points of one image."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hyrs.data.imagery.scene import Scene, Window
from hyrs.geometry.overlap import pairs_between

UNKNOWN = "unknown"
BACKGROUND = "background"
SYNONYMS = {"plane": "airplane", "baseballfield": "baseballdiamond"}  # Between the benchmarks.
MOSTLY = 0.6  # The share of a box that must lie in a window for it to count as an object there.

PLAIN = 0
DIFFICULT = 1  # Trained on, but left out of scoring.
CROWD = 2  # An area with objects of the class in it: neither trained on nor scored.

# A point is held as the square of this side, in pixels, on whose grid it lies. So it is moved and
# stored as a box is, and no window ever cuts it.
POINT_SIDE = 0.25
REACH = 4.0  # Metres.


@dataclass(frozen=True)
class Labels:
    boxes_xyxy: np.ndarray  # [labels, 4] float32, in pixels
    names: tuple[str, ...]
    kinds: np.ndarray  # PLAIN, DIFFICULT or CROWD
    reach: float = REACH  # A detection lies on a point if its centre is within so many metres.

    @classmethod
    def of(cls, rows: Iterable[tuple[Sequence[float], str, int]]) -> "Labels":
        rows = list(rows)
        boxes = np.array([box for box, _, _ in rows], np.float32).reshape(-1, 4)
        kinds = np.array([kind for _, _, kind in rows], np.int8)
        return cls(boxes, tuple(name for _, name, _ in rows), kinds)

    @property
    def difficult(self) -> np.ndarray:
        return np.asarray(self.kinds != PLAIN)

    @property
    def is_point(self) -> np.ndarray:
        return np.asarray((self.boxes_xyxy[:, 2:] - self.boxes_xyxy[:, :2] == POINT_SIDE).all(1))

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(
            np.concatenate([self.boxes_xyxy, other.boxes_xyxy]),
            self.names + other.names,
            np.concatenate([self.kinds, other.kinds]),
            self.reach,
        )

    def where(self, keep: Sequence[bool] | np.ndarray) -> "Labels":
        indices = np.flatnonzero(keep)
        names = tuple(self.names[index] for index in indices)
        return Labels(self.boxes_xyxy[indices], names, self.kinds[indices], self.reach)

    def only(self, classes: Sequence[str]) -> "Labels":
        return self.where([name in classes for name in self.names])

    def renamed(self, classes: Sequence[str]) -> "Labels":
        """Spell names as `classes` does: storagetank and Storage-Tank are storage tank."""
        spelling = {class_key(name): name for name in classes}
        new = {name: spelling.get(class_key(name), name) for name in set(self.names)}
        return replace(self, names=tuple(map(new.__getitem__, self.names)))

    def ignoring(self, which: np.ndarray | bool = True) -> "Labels":
        """With these neither trained on nor scored."""
        return replace(self, kinds=np.where(which, CROWD, self.kinds).astype(np.int8))

    def repeated_in(self, other: "Labels") -> np.ndarray:
        """Which of these the other has too, but for the rounding of another format."""
        mine, theirs, overlap = pairs_between(self.boxes_xyxy, other.boxes_xyxy, 0.3)
        apart = np.abs(self.boxes_xyxy[mine] - other.boxes_xyxy[theirs]).max(axis=1, initial=0)
        close = (overlap > 0.9) | (apart < 1.5)
        repeated = np.zeros(len(self), bool)
        for row, match in zip(mine[close], theirs[close], strict=True):
            repeated[row] |= class_key(self.names[row]) == class_key(other.names[match])
        return repeated

    def points_in_boxes(self) -> np.ndarray:
        """Which of these are points on an object that has a box too."""
        rows, repeated = np.flatnonzero(self.is_point), np.zeros(len(self), bool)
        if len(rows) and len(boxes := self.where(~self.is_point & (self.kinds != CROWD))):
            point, box, _ = pairs_between(self.boxes_xyxy[rows], boxes.boxes_xyxy, 0)
            for row, match in zip(rows[point], box, strict=True):
                repeated[row] |= class_key(self.names[row]) == class_key(boxes.names[match])
        return repeated

    def clipped(self, width: float, height: float) -> "Labels":
        """Cut boxes to the image, and drop those left with no area."""
        boxes = self.boxes_xyxy.clip(0, np.array([width, height] * 2, np.float32))
        return replace(self, boxes_xyxy=boxes).where((boxes[:, 2:] - boxes[:, :2]).min(1) > 0)

    def within(self, window: Window) -> "Labels":
        """As seen in a window of the image. What its edge leaves too little of is a crowd."""
        corner, span = np.tile(window[:2], 2), np.subtract(window[2:], window[:2])
        boxes = (self.boxes_xyxy - corner).astype(np.float32)
        whole = _areas(boxes.clip(0, np.tile(span, 2))) >= MOSTLY * _areas(boxes)
        kinds = np.where(whole, self.kinds, CROWD).astype(np.int8)
        return Labels(boxes, self.names, kinds, self.reach).clipped(*span)

    def upright(self, drawn_on: Sequence[float], scene: Scene) -> "Labels":
        """Some tools ignore an EXIF rotation. The width and height that they record show it."""
        width, height = scene.size
        if scene.orientation < 5 or width == height or tuple(drawn_on) != (height, width):
            return self
        boxes = self.boxes_xyxy[:, [1, 0, 3, 2]]
        if scene.orientation in (6, 7):
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        if scene.orientation in (7, 8):
            boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
        return replace(self, boxes_xyxy=boxes)


@lru_cache(4096)
def class_key(name: str) -> str:
    key = re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
    return SYNONYMS.get(key, key)


def around(box_xyxy: Sequence[float], degrees: float) -> list[float]:
    """The upright box around one that is turned about its centre."""
    x1, y1, x2, y2 = box_xyxy
    if not degrees:
        return [x1, y1, x2, y2]
    cos, sin = (abs(f(math.radians(degrees))) for f in (math.cos, math.sin))
    wide, tall = (x2 - x1) * cos + (y2 - y1) * sin, (x2 - x1) * sin + (y2 - y1) * cos
    return [(x1 + x2 - wide) / 2, (y1 + y2 - tall) / 2, (x1 + x2 + wide) / 2, (y1 + y2 + tall) / 2]


def as_points(points_xy: np.ndarray) -> np.ndarray:
    """The boxes that stand for them."""
    corners = np.floor(points_xy / POINT_SIDE) * POINT_SIDE
    return np.hstack([corners, corners + POINT_SIDE])


def enclosing(points: Sequence[float]) -> list[float]:
    """The upright box around x, y, x, y..."""
    xs, ys = points[::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def _areas(boxes_xyxy: np.ndarray) -> np.ndarray:
    return np.asarray((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1))
