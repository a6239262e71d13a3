"""The ground of some images, cut into cells so that every object belongs to exactly one."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import MappingProxyType

import numpy as np
import pandas as pd
import shapely
from rasterio import Affine, features
from shapely import Geometry

from hyrs.analysis.detections import CORNERS, RunImage
from hyrs.data.imagery.geo import box_rings
from hyrs.data.imagery.scene import Scene
from hyrs.geometry.overlap import pairs_between

OBJECT = 32.0  # Pixels that an object is taken to span, where none is known.
WANTED_CELLS = 200  # Fewer would leave little to sample from.
WANTED_OBJECTS = 8  # The most in an average cell.
SIDES = (96, 1536)
MASK_SIDE = 1024
AT_EDGE = 3  # Pixels from an image's edge within which a box counts as cut by it.
SAME_OBJECT = 0.5
OUTSIDE = -1

Mosaics = Mapping[str, object]  # What each joined image belongs to.
NONE: Mosaics = MappingProxyType({})


@dataclass(frozen=True)
class Ground:
    """The part of an image that is counted in it, in its pixels."""

    image: str
    size: tuple[int, int]
    shape: Geometry


@dataclass(frozen=True)
class Cells:
    grounds: dict[str, Ground]  # By image.
    side: float  # About. An image is cut into equal columns and rows.

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each cell's `image`, its `place` in that image's grid, its corners and its `area`."""
        parts = []
        for ground in self.grounds.values():
            columns, rows = self._grid(ground)
            place = np.arange(columns * rows)
            low = np.column_stack([place % columns, place // columns])
            boxes = np.c_[low, low + 1] * np.tile(np.divide(ground.size, (columns, rows)), 2)
            area = shapely.area(shapely.intersection(shapely.box(*boxes.T), ground.shape))
            names = np.full(len(place), ground.image, object)
            parts.append([column[area > 0] for column in (names, place, *boxes.T, area)])
        columns_ = map(np.concatenate, zip(*parts, strict=True))
        return pd.DataFrame(dict(zip(["image", "place", *CORNERS, "area"], columns_, strict=True)))

    def shape(self, cell: int) -> Geometry:
        row = self.table.iloc[cell]
        return shapely.box(*row[CORNERS]).intersection(self.grounds[row["image"]].shape)

    def of(self, boxes: pd.DataFrame) -> np.ndarray:
        """The cell that has each box's centre, or OUTSIDE."""
        corners, place = boxes[CORNERS].to_numpy(float), np.full(len(boxes), OUTSIDE)
        for name, rows in boxes.groupby("image").indices.items():
            if ground := self.grounds.get(str(name)):
                place[rows] = self._places(ground, corners[rows])
        return np.asarray(
            self._index.get_indexer(pd.MultiIndex.from_arrays([boxes["image"], place]))
        )

    def joined(
        self,
        boxes: pd.DataFrame,
        layer: pd.DataFrame,
        images: Sequence[RunImage],
        mosaics: Mosaics = NONE,
    ) -> pd.DataFrame:
        """Without the second halves of objects that two abutting images cut in two: the boxes
        that go on, in `layer`, across the edge of an earlier image. A mosaic cuts none."""
        numbers = {image.name: number for number, image in enumerate(images)}
        neighbours, second = _neighbours(tuple(images)), np.zeros(len(boxes), bool)
        cut, pieces = np.flatnonzero(self._at_edge(boxes)), layer[self._at_edge(layer)]
        pieces = pieces[self.of(pieces) != OUTSIDE]
        corners, groups = (
            pieces[CORNERS].to_numpy(float),
            pieces.groupby(["image", "label"]).indices,
        )
        for (name, label), rows in boxes.iloc[cut].groupby(["image", "label"]).indices.items():
            here, mine = numbers[name], boxes.iloc[cut[rows]][CORNERS].to_numpy(float)
            for there in _strangers(images, here, neighbours[here], mosaics):
                if there < here and (key := (images[there].name, label)) in groups:
                    ends = _mapping(images[there], images[here])(
                        corners[groups[key]].reshape(-1, 2)
                    )
                    theirs = np.sort(ends.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
                    second[cut[rows]] |= _go_on(mine[:, None], theirs).any(axis=1)
        return boxes[~second]

    def counts(self, boxes: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
        """[cells, classes]"""
        cell, column = self.of(boxes), pd.Index(classes).get_indexer(boxes["label"])
        counted = (cell != OUTSIDE) & (column >= 0)
        counts = np.zeros((len(self), len(classes)), int)
        np.add.at(counts, (cell[counted], column[counted]), 1)
        return counts

    def compare(
        self, detections: pd.DataFrame, objects: pd.DataFrame, classes: Sequence[str]
    ) -> np.ndarray:
        """[classes, 4, cells]: detections, objects, right detections and objects found."""
        right, found = _matched(detections, objects)
        tables = detections, objects, detections[right], objects[found]
        return np.stack([self.counts(table, classes).T for table in tables], axis=1)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.table[["image", "place"]])

    def _at_edge(self, boxes: pd.DataFrame) -> np.ndarray:
        codes, names = pd.factorize(boxes["image"])
        sizes = [
            self.grounds[name].size if name in self.grounds else (np.nan,) * 2 for name in names
        ]
        corners, size = boxes[CORNERS].to_numpy(float), np.reshape(sizes, (-1, 2))[codes]
        return np.asarray(np.c_[corners[:, :2], size - corners[:, 2:]].min(axis=1) <= AT_EDGE)

    def _grid(self, ground: Ground) -> tuple[int, int]:
        columns, rows = (max(1, round(pixels / self.side)) for pixels in ground.size)
        return columns, rows

    def _places(self, ground: Ground, boxes_xyxy: np.ndarray) -> np.ndarray:
        # Off the whole and half pixels that centres and borders share, so that no centre is on one.
        centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 + (0.0137, 0.0171)
        grid = np.array(self._grid(ground))
        column, row = (centres / ground.size * grid).astype(int).clip(0, grid - 1).T
        counted = shapely.intersects_xy(ground.shape, centres)
        return np.asarray(np.where(counted, row * grid[0] + column, OUTSIDE))


def object_size(boxes: pd.DataFrame) -> float:
    """The longer side of the median box."""
    sides = np.maximum(boxes["x2"] - boxes["x1"], boxes["y2"] - boxes["y1"])
    return float(sides.median()) if len(boxes) else OBJECT


def cell_side(grounds: Sequence[Ground], boxes: pd.DataFrame) -> float:
    """As large as shows these objects clearly on a screen, and leaves enough cells to draw from."""
    area, size = sum(ground.shape.area for ground in grounds), object_size(boxes)
    cells = max(WANTED_CELLS, len(boxes) / WANTED_OBJECTS)
    return float(np.clip(np.clip(math.sqrt(area / cells), 2 * size, 32 * size), *SIDES).round())


def filled(scene: Scene) -> Geometry:
    """Where a scene has data, in its pixels, erring on the wide side."""
    step = max(8, max(scene.size) / MASK_SIDE)
    width, height = (math.ceil(pixels / step) for pixels in scene.size)
    whole, valid = shapely.box(0, 0, *scene.size), scene.read(size=(width, height)).valid
    if valid is None:
        return whole
    transform = Affine.scale(scene.size[0] / width, scene.size[1] / height)
    pieces = features.shapes(valid.astype(np.uint8), valid, transform=transform)
    shape = shapely.union_all([shapely.geometry.shape(piece) for piece, _ in pieces])
    return _grown(shape, step) & whole


def grounds_of(
    images: Sequence[RunImage], data: Sequence[Geometry], margin: float, mosaics: Mosaics = NONE
) -> list[Ground]:
    """Share out ground that several images show. `data` is where each has pixels.

    An image gives way within `margin` pixels of where it ends and another goes on, so that objects
    are seen whole. Otherwise ground goes to the first image that has it, as does a detection
    within a mosaic.
    """
    neighbours = _neighbours(tuple(images))

    def brought(shapes: Sequence[Geometry], others: Iterable[int], index: int) -> Geometry:
        """The union of other images' shapes, in the pixels of this one."""
        moved = [shapely.transform(shapes[o], _mapping(images[o], images[index])) for o in others]
        return shapely.union_all(moved)

    cores = [
        shape
        - _grown(
            brought(data, _strangers(images, index, neighbours[index], mosaics), index)
            - _grown(shape, 0.5),
            margin,
        )
        for index, shape in enumerate(data)
    ]
    grounds = []
    for index, (image, others) in enumerate(zip(images, neighbours, strict=True)):
        shape = data[index]
        if others:
            earlier = [other for other in others if other < index]
            before = brought(data, earlier, index)
            deep = cores[index] - brought(cores, earlier, index)
            shape = deep | (shape - before - brought(cores, others, index))
            # Rounding leaves slivers and cracks where two outlines coincide.
            shape = _grown(_grown(_grown(shape, -0.25), 0.5), -0.25)
        if not shape.is_empty:
            grounds.append(Ground(image.name, (image.width, image.height), shape))
    return grounds


def _strangers(
    images: Sequence[RunImage], index: int, others: Iterable[int], mosaics: Mosaics
) -> list[int]:
    """Those of the others that are not in one mosaic with this image."""
    own = mosaics.get(images[index].name)
    return [other for other in others if own is None or mosaics.get(images[other].name) != own]


def _grown(shape: Geometry, pixels: float) -> Geometry:
    return shape.buffer(pixels, join_style="mitre")


def _go_on(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Whether two boxes meet along half a side of the smaller. Leading dimensions broadcast."""
    low, high = first_xyxy[..., :2], first_xyxy[..., 2:]
    common = np.minimum(high, second_xyxy[..., 2:]) - np.maximum(low, second_xyxy[..., :2])
    smaller = np.minimum(high - low, second_xyxy[..., 2:] - second_xyxy[..., :2])
    return np.asarray((common >= -2 * AT_EDGE).all(axis=-1) & (common > smaller / 2).any(axis=-1))


def _matched(first: pd.DataFrame, second: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which rows of each table pair off, one to one, with a box of their class in the other."""
    taken = np.zeros(len(first), bool), np.zeros(len(second), bool)
    ours, theirs = first[CORNERS].to_numpy(float), second[CORNERS].to_numpy(float)
    groups = second.groupby(["image", "label"]).indices
    for key, rows in first.groupby(["image", "label"]).indices.items():
        if (others := groups.get(key)) is not None:
            one, other, overlap = pairs_between(ours[rows], theirs[others], SAME_OBJECT)
            best = np.argsort(-overlap, kind="stable")
            for a, b in zip(rows[one[best]], others[other[best]], strict=True):
                if not (taken[0][a] or taken[1][b]):
                    taken[0][a] = taken[1][b] = True
    return taken


@lru_cache(2)
def _neighbours(images: tuple[RunImage, ...]) -> list[list[int]]:
    """For each image, the others that overlap or touch it on the ground."""
    outlines = np.full(len(images), None, object)
    for index, image in enumerate(images):
        if image.georeference:
            wider = np.array([[-1, -1, image.width + 1, image.height + 1]])
            outlines[index] = shapely.Polygon(box_rings(wider, image.georeference)[0])
    found: list[list[int]] = [[] for _ in images]
    for one, other in shapely.STRtree(outlines).query(outlines, "intersects").T.tolist():
        if one != other:
            found[one].append(other)
    return found


def _mapping(source: RunImage, target: RunImage) -> Callable[[np.ndarray], np.ndarray]:
    """From the pixels of one georeferenced image to those of another."""
    start, end = source.georeference, target.georeference
    assert start and end
    return lambda points: end.to_pixels(start.to_world(points)) if len(points) else points
