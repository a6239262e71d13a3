"""A georeferenced file, read on the pixel grid of a mosaic."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import Bands, Scene, Size, Window

OPEN_AT_ONCE = 48  # Files. A process may be allowed as few as 256.
ALIGNED = 0.25  # Pixels. A file whose grid drifts less from the mosaic's is not resampled.
KNOTS = 5  # Points a side of a window, between which a warp is taken to be linear.

Values = tuple[np.ndarray, np.ndarray]  # [rows, columns, bands], and which pixels hold data.

_recent: OrderedDict[Scene, None] = OrderedDict()
_recent_lock = threading.Lock()


@dataclass(frozen=True)
class Piece:
    """What a file's header says. It can be stored or sent without the file being opened."""

    name: str
    path: Path
    bands: Bands | None
    size: Size
    georeference: Georeference
    values: str

    @classmethod
    def of(cls, name: str, path: Path, bands: Bands | None, scene: Scene) -> "Piece":
        assert scene.georeference
        piece = cls(name, path.absolute(), bands, scene.size, scene.georeference, scene.values)
        vars(piece)["_scene"] = scene
        return piece

    @property
    def scene(self) -> Scene:
        """Asking for it closes the file that has gone longest without being asked for."""
        scene = self._scene
        with _recent_lock:
            _recent[scene] = None
            _recent.move_to_end(scene)
            idle = [_recent.popitem(last=False)[0] for _ in range(len(_recent) - OPEN_AT_ONCE)]
        for other in idle:
            other.close()
        return scene

    @cached_property
    def _scene(self) -> Scene:
        return open_scene(self.path, self.bands)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Placed:
    piece: Piece
    grid: Georeference
    box: Window  # Around the file, on that grid.
    is_aligned: bool  # Its pixels are the grid's, moved by the corner of its box.

    @classmethod
    def on(cls, grid: Georeference, piece: Piece) -> "Placed":
        own = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]) * piece.size
        there = between(piece.georeference, grid, own)
        corner = np.floor(there[0] + 0.501)
        if is_aligned := bool(np.abs(there - there[0] - own).max() < ALIGNED):
            box = np.r_[corner, corner + piece.size]
        else:
            box = np.r_[np.floor(there.min(axis=0) + 1e-3), np.ceil(there.max(axis=0) - 1e-3)]
        x1, y1, x2, y2 = map(int, box)
        return cls(piece, grid, (x1, y1, x2, y2), is_aligned)

    def moved(self, grid: Georeference, x: int, y: int) -> "Placed":
        """Onto a grid that starts at this pixel of its present one."""
        x1, y1, x2, y2 = self.box
        return Placed(self.piece, grid, (x1 - x, y1 - y, x2 - x, y2 - y), self.is_aligned)

    def to_file(self, points_xy: np.ndarray) -> np.ndarray:
        if self.is_aligned:
            return np.asarray(points_xy - np.array(self.box[:2]))
        return between(self.grid, self.piece.georeference, points_xy)

    def boxes_in_file(self, boxes_xyxy: np.ndarray) -> np.ndarray:
        if self.is_aligned:
            return np.asarray(boxes_xyxy - np.array(self.box[:2] * 2), boxes_xyxy.dtype)
        return boxes_between(self.grid, self.piece.georeference, boxes_xyxy)

    def is_blank(self, window: Window) -> bool:
        """`window` lies within its box."""
        return self.is_aligned and self.piece.scene.is_blank(self._local(window))

    def read(self, window: Window, step: int, in_colour: bool = False) -> Values:
        """`window` lies within its box. `in_colour` applies the file's own stretch."""
        if self.is_aligned:
            return self._stored(self._local(window), step, in_colour)
        x, y = self._sources(window, step)
        inside = (x >= 0) & (x < self.piece.size[0]) & (y >= 0) & (y < self.piece.size[1])
        if not inside.any():
            return np.zeros((*x.shape, 1), np.uint8), inside
        (x1, x2), (y1, y2) = ((int(a[inside].min()), int(a[inside].max()) + 1) for a in (x, y))
        ratio = min(self.grid.resolution) / max(self.piece.georeference.resolution)
        step = max(1, int(step * ratio))
        bands, valid = self._stored((x1, y1, x2, y2), step, in_colour)
        nearest = (y.clip(y1, y2 - 1) - y1) // step, (x.clip(x1, x2 - 1) - x1) // step
        return bands[nearest], valid[nearest] & inside

    def _local(self, window: Window) -> Window:
        (x1, y1, x2, y2), (x, y) = window, self.box[:2]
        return x1 - x, y1 - y, x2 - x, y2 - y

    def _sources(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The column and the row of the file's pixel under each of the window's."""
        xs, ys = (np.arange(window[k], window[k + 2], step) + 0.5 for k in (0, 1))
        knots = [np.linspace(axis[0], axis[-1] + 1, KNOTS) for axis in (xs, ys)]
        mesh = self.to_file(np.stack(np.meshgrid(*knots), axis=-1).reshape(-1, 2))
        across, down = (
            np.array([np.interp(axis, at, unit) for unit in np.eye(KNOTS)])
            for axis, at in zip((xs, ys), knots, strict=True)
        )
        x, y = (np.floor(down.T @ m.reshape(KNOTS, KNOTS) @ across + 1e-4) for m in mesh.T)
        return x.astype(np.int32), y.astype(np.int32)

    def _stored(self, window: Window, step: int, in_colour: bool) -> Values:
        if in_colour:
            patch = self.piece.scene._colours(window, step)
            bands, valid = patch.pixels, patch.valid
        else:
            bands, valid = self.piece.scene._measured(window, step)
        return bands, np.ones(bands.shape[:2], bool) if valid is None else valid


def shows_ground(bands: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Pure black or white is often a collar that nobody marked as empty."""
    white = np.iinfo(bands.dtype).max if bands.dtype.kind in "ui" else 0
    darkest, lightest = bands[..., 0], bands[..., 0]
    for band in np.moveaxis(bands, -1, 0)[1:]:  # Several times as fast as along the last axis.
        darkest, lightest = np.minimum(darkest, band), np.maximum(lightest, band)
    return np.asarray(valid & ((darkest != lightest) | ((darkest != 0) & (darkest != white))))


def common(first: Window, second: Window) -> Window | None:
    x1, y1 = max(first[0], second[0]), max(first[1], second[1])
    x2, y2 = min(first[2], second[2]), min(first[3], second[3])
    return (x1, y1, x2, y2) if x1 < x2 and y1 < y2 else None


def grown(window: Window, pixels: int) -> Window:
    return window[0] - pixels, window[1] - pixels, window[2] + pixels, window[3] + pixels


def between(source: Georeference, target: Georeference, points_xy: np.ndarray) -> np.ndarray:
    """From the pixels of one to those of the other."""
    return target.to_pixels(source.to_world(points_xy, target.crs), target.crs)


def boxes_between(source: Georeference, target: Georeference, boxes_xyxy: np.ndarray) -> np.ndarray:
    """A box keeps its centre, and does not grow where the grids are turned against each other."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]).astype(float) / 2
    halves = boxes_xyxy[:, 2:] - centres
    points = np.r_[centres, centres + halves * (1, 0), centres + halves * (0, 1)]
    there, right, below = np.split(between(source, target, points), 3)
    halves = np.hypot(right - there, below - there)
    return np.asarray((np.c_[there - halves, there + halves] * 8).round() / 8, boxes_xyxy.dtype)
