"""The polygons that a search is limited to, and that objects are counted in."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from shapely import Geometry

from hyrs.data.imagery.files import check_local
from hyrs.data.imagery.georeference import WGS84, Georeference, reproject
from hyrs.data.imagery.scene import Size
from hyrs.data.labels.formats.layers import Layer, decode, read_layers
from hyrs.errors import HyrsError

SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip")
NAME_FIELDS = ("areaname", "name", "title", "label")
SEGMENTS = 64  # At least, along a polygon's extent, so that its edges stay straight in its own CRS.
TURNS = (0, -360, 360)


@dataclass(frozen=True)
class Area:
    names: tuple[str, ...]  # Distinct.
    wkb: tuple[str, ...]  # Of each polygon, in longitude and latitude, as hexadecimal digits.
    left_out: int = 0  # The file's features that are not polygons.

    @classmethod
    def read(cls, path: str | Path) -> "Area":
        check_local(path)
        if not (path := Path(path)).is_file():
            raise HyrsError(f"There is no file {path} for the area. Check the path.")
        _check_suffix(path)
        return cls._of_layers(read_layers(path), path)

    @classmethod
    def decode(cls, data: bytes, name: str) -> "Area":
        _check_suffix(name)
        return cls._of_layers(decode(data, name), name)

    @classmethod
    def of(cls, shapes: Sequence[Geometry], names: Sequence[str | None] = ()) -> "Area":
        """Polygons in longitude and latitude. One with no name is called by its number."""
        polygons = [_polygon(shape) for shape in shapes]
        if not polygons or any(polygon.is_empty for polygon in polygons):
            raise HyrsError("An area needs polygons, each with three corners not in one line.")
        seen, distinct = Counter[str](), []
        for number, name in enumerate(names or [None] * len(polygons), start=1):
            called = base = name or str(number)
            while seen[called]:
                seen[base] += 1
                called = f"{base} ({seen[base]})"
            seen[called] += 1
            distinct.append(called)
        return cls(tuple(distinct), tuple(shapely.to_wkb(polygons, hex=True).tolist()))

    @classmethod
    def _of_layers(cls, layers: Sequence[Layer], file: object) -> "Area":
        shapes, names, left_out = [], [], 0
        for layer in layers:
            polygons = np.array([_polygon(shape) for shape in layer.geometries], object)
            kept = np.flatnonzero(~shapely.is_empty(polygons))
            left_out += len(polygons) - len(kept)
            if len(kept):
                shapes += list(_in_degrees(polygons[kept], layer))
                called = _names(layer)
                names += [called[row] for row in kept]
        if not shapes:
            raise HyrsError(f"{file} holds no polygon. Buffer points or lines in a GIS first.")
        area = cls.of(shapes, names)
        return cls(area.names, area.wkb, left_out)

    def without(self, names: Collection[str]) -> "Area | None":
        kept = {n: wkb for n, wkb in zip(self.names, self.wkb, strict=True) if n not in names}
        return Area(tuple(kept), tuple(kept.values())) if kept else None

    def __len__(self) -> int:
        return len(self.names)

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256("".join(self.wkb).encode()).hexdigest()[:16]

    @cached_property
    def shapes(self) -> np.ndarray:
        return np.asarray(shapely.from_wkb(self.wkb), object)

    def holding(self, degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point and each polygon that it lies in, as positions."""
        (west, _, east, _), found = shapely.total_bounds(self.shapes), []
        for turned in (degrees + np.array([turn, 0]) for turn in TURNS):
            near = np.flatnonzero((west <= turned[:, 0]) & (turned[:, 0] <= east))
            # The polygons are the queries, since GEOS indexes the edges of those.
            polygon, point = shapely.STRtree(shapely.points(turned[near])).query(
                self.shapes, "intersects"
            )
            found.append([near[point], polygon])
        point, polygon = np.unique(np.concatenate(found, axis=1), axis=1)
        return point, polygon

    def in_pixels(self, place: Georeference, size: Size) -> Geometry:
        """What lies on a scene."""
        outline, found = footprint(place, shapely.box(0, 0, *size)), []
        for turn in TURNS:
            there = shapely.transform(outline, lambda xy, turn=turn: xy + np.array([turn, 0]))
            parts = shapely.intersection(self.shapes[self._tree.query(there)], there)
            if len(parts := parts[shapely.area(parts) > 0]):
                dense = shapely.segmentize(parts, outline.length / SEGMENTS)
                found += list(shapely.make_valid(shapely.transform(dense, place.to_pixels)))
        return shapely.union_all(found)

    def covers(self, place: Georeference, size: Size) -> bool:
        return bool(self.in_pixels(place, size).area > size[0] * size[1] - max(size))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def footprint(place: Georeference, frame: Geometry) -> Geometry:
    """From pixels to longitude and latitude."""
    return shapely.make_valid(
        shapely.transform(shapely.segmentize(frame, frame.length / 32), place.to_world)
    )


def _check_suffix(name: str | Path) -> None:
    if Path(name).suffix.lower() not in SUFFIXES:
        raise HyrsError(
            f"Cannot take an area from {name}. Save it as GeoJSON, GeoPackage or Shapefile."
        )


def _polygon(shape: Geometry | None) -> Geometry:
    """Its polygons, mended if they cross themselves."""
    if shape is None or not np.isfinite(shapely.get_coordinates(shape)).all():
        return shapely.Polygon()
    mended = shapely.make_valid(shapely.force_2d(shape))
    parts = [part for part in shapely.get_parts(shapely.get_parts(mended)) if part.area > 0]
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)


def _in_degrees(polygons: np.ndarray, layer: Layer) -> np.ndarray:
    from pyproj.exceptions import ProjError

    if layer.crs is None:
        raise HyrsError(f"{layer.title} states no CRS, so it has no place. Assign one in a GIS.")
    if layer.crs == WGS84:
        return polygons
    extents = np.ptp(shapely.bounds(polygons).reshape(-1, 2, 2), axis=1).max(axis=1)
    dense = shapely.segmentize(polygons, extents / SEGMENTS)
    points, owner = shapely.get_coordinates(dense, return_index=True)
    problem = HyrsError(f"{layer.title} is not on Earth in the CRS that it states. Check the CRS.")
    try:
        degrees = reproject(points, layer.crs, WGS84)
    except ProjError as error:
        raise problem from error
    if not np.isfinite(degrees).all():
        raise problem
    first = degrees[np.searchsorted(owner, owner), 0]  # One on the antimeridian stays whole.
    degrees[:, 0] -= 360 * ((degrees[:, 0] - first) / 360).round()
    return np.asarray(shapely.set_coordinates(dense, degrees))


def _names(layer: Layer) -> list[str | None]:
    """From a field that is called a name, or else the first text or id that tells them apart."""

    def texts(values: Sequence[Any]) -> list[str | None]:
        return [None if pd.isna(v) is True else " ".join(str(v).split()) or None for v in values]

    fields = dict(sorted(layer.fields.items()))
    named = [key for key in NAME_FIELDS if key in fields] + [key for key in fields if "name" in key]
    words = [key for key, values in fields.items() if all(isinstance(v, str) for v in values)]
    others = [*words, *(key for key in fields if key.endswith("id"))]
    distinct = [k for k in named + others if len(set(texts(fields[k]))) == len(layer.geometries)]
    chosen = [key for key in named if key in distinct] or named or distinct
    return texts(fields[chosen[0]]) if chosen else [None] * len(layer.geometries)
