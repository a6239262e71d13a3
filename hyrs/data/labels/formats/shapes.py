"""A layer's polygons and points as labels on a georeferenced scene."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hyrs.data.imagery.georeference import WGS84
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import CROWD, DIFFICULT, PLAIN, Labels, as_points, class_key
from hyrs.data.labels.formats.entry import class_field, text
from hyrs.data.labels.formats.layers import Layer
from hyrs.data.labels.notes import Notes
from hyrs.errors import HyrsError

if TYPE_CHECKING:
    from shapely import STRtree

# Areas of interest have these too, so they count only in a file that the user names.
VAGUE_FIELDS = ("type", "name")
KINDS = {"difficult": DIFFICULT, "crowd": CROWD}  # The values of a field `kind`.
NOWHERE = 1e12  # Stands for a point that cannot be placed, since a ring cannot hold NaN.
POINT, LINE, AREA = range(3)  # A geometry's dimensions.


class NotLabels(HyrsError):
    """A sound layer that is meant for something else."""

    def __init__(self, title: str, cause: str, remedy: str) -> None:
        super().__init__(f"{title} {cause}. {remedy}")
        self.title, self.cause = title, cause

    def count_in(self, notes: Notes) -> None:
        notes.count(f"Layers left out because each {self.cause}", Path(self.title).name)


@dataclass(frozen=True)
class Shapes:
    crs: str
    geometries: np.ndarray
    names: np.ndarray
    kinds: np.ndarray
    images: np.ndarray  # The image that each was drawn on, or "" if the layer does not say.

    @property
    def are_points(self) -> bool:
        import shapely

        return bool((shapely.get_dimensions(self.geometries) == POINT).all())

    def __len__(self) -> int:
        return len(self.names)

    def on(self, scene: Scene) -> tuple[Labels, np.ndarray]:
        """The labels that touch a scene, and the shape that each comes from."""
        import shapely

        place = scene.georeference
        assert place
        with np.errstate(invalid="ignore"):
            if not len(near := self._near(scene)):
                return Labels.of([]), near
            pixels = shapely.transform(
                self.geometries[near],
                lambda points: np.nan_to_num(place.to_pixels(points, self.crs), nan=NOWHERE),
            )
            finite = (np.abs(shapely.bounds(pixels)) < NOWHERE).all(axis=1)
        boxes, rows = _objects(pixels[finite])
        at_point = shapely.get_dimensions(pixels[finite][rows]) == POINT
        boxes[at_point] = as_points(boxes[at_point, :2])
        touches = ((boxes[:, 2:] > 0.01) & (boxes[:, :2] < np.subtract(scene.size, 0.01))).all(1)
        rows = near[finite][rows[touches]]
        names = tuple(self.names[rows].tolist())
        return Labels(boxes[touches].astype(np.float32), names, self.kinds[rows]), rows

    def _near(self, scene: Scene) -> np.ndarray:
        import shapely

        assert scene.georeference
        shares = np.linspace(-0.1, 1.1, 5)
        grid = np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2) * scene.size
        world = scene.georeference.to_world(grid, self.crs)
        if not np.isfinite(world).all():
            return np.arange(len(self))
        (west, south), (east, north) = world.min(axis=0), world.max(axis=0)
        turns = np.array([-360, 0, 360])  # Longitudes may run from -180, or from 0.
        views = shapely.box(west + turns, south, east + turns, north)
        return np.unique(self._tree.query(views)[1])

    @cached_property
    def _tree(self) -> "STRtree":
        import shapely

        return shapely.STRtree(self.geometries)


def shapes_of(layer: Layer, named: bool, notes: Notes, called: str | None = None) -> Shapes:
    """`called` is the class of a layer that has no field for it."""
    import shapely

    present = ~shapely.is_missing(layer.geometries) & ~shapely.is_empty(layer.geometries)
    dimensions = np.where(present, shapely.get_dimensions(layer.geometries), -1)
    # An outline that was drawn as a line is as good as a polygon.
    usable = present & ((dimensions != LINE) | shapely.is_closed(layer.geometries))
    if not usable.any():
        held = "lines" if LINE in dimensions else "no shapes"
        cause = f"holds {held}, and HyRS needs a point on each object or a polygon around it"
        raise NotLabels(layer.title, cause, "Draw or buffer them in a GIS.")
    vague = [key for key in VAGUE_FIELDS * named if not called or _holds(layer, key, called)]
    field = class_field(layer.fields, vague)
    if field is None and not called:
        remedy = "Name them with --only NAME, or add a field named label."
        raise NotLabels(layer.title, "gives its shapes no class", remedy)
    if layer.crs is None or not _is_on_earth(layer.crs):
        raise HyrsError(
            f"{layer.title} names no EPSG code or other CRS of the Earth, and cannot be taken "
            "for longitude and latitude. Assign its CRS, and export it again as EPSG:4326."
        )
    names, kinds, images = (
        np.array([text(value) for value in layer.fields.get(key, [None] * len(usable))], object)
        for key in (field or "", "kind", "image")
    )
    if field is None:
        names[:] = called
    if len(nameless := np.flatnonzero(usable & (names == ""))):
        raise HyrsError(f"{layer.title}, feature {nameless[0] + 1}: its {field} is empty. Name it.")
    notes.count(
        "Features left out for being neither polygons nor points", layer.title, (~usable).sum()
    )
    kinds = np.array([KINDS.get(kind, PLAIN) for kind in kinds], np.int8)
    # Each point of a MultiPoint is an object.
    points, owners = shapely.get_parts(layer.geometries[dimensions == POINT], return_index=True)
    others = np.flatnonzero(usable & (dimensions != POINT))
    rows = np.r_[others, np.flatnonzero(dimensions == POINT)[owners]]
    geometries = np.r_[layer.geometries[others], points]
    return Shapes(layer.crs, geometries, names[rows], kinds[rows], images[rows])


def _holds(layer: Layer, key: str, name: str) -> bool:
    return class_key(name) in {class_key(text(value)) for value in layer.fields.get(key, ())}


@cache
def _is_on_earth(crs: str) -> bool:
    """A GeoPackage with no CRS names an undefined one."""
    from pyproj import Transformer, exceptions

    try:
        Transformer.from_crs(crs, WGS84)
    except exceptions.ProjError:
        return False
    return "undefined" not in crs[:60].lower()


def _objects(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes, and the geometry of each. Parts of one are apart unless they touch, within a pixel."""
    import shapely

    several = shapely.get_num_geometries(geometries) > 1
    boxes, rows = [shapely.bounds(geometries[~several])], [np.flatnonzero(~several)]
    for row in np.flatnonzero(several):
        parts = shapely.get_parts(geometries[row])
        parts = parts[shapely.get_dimensions(parts) > POINT]
        blobs = shapely.get_parts(shapely.union_all(shapely.buffer(shapely.make_valid(parts), 0.5)))
        blob, part = shapely.STRtree(parts).query(blobs, "intersects")
        starts, bounds = np.unique(blob, return_index=True)[1], shapely.bounds(parts[part])
        low, high = np.minimum.reduceat(bounds, starts), np.maximum.reduceat(bounds, starts)
        boxes.append(np.hstack([low[:, :2], high[:, 2:]])[np.argsort(part[starts])])
        rows.append(np.full(len(starts), row))
    order = np.argsort(np.concatenate(rows), kind="stable")
    return np.concatenate(boxes)[order], np.concatenate(rows)[order]
