"""A scene's place on Earth."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

if TYPE_CHECKING:
    from pyproj import Transformer

WGS84 = "EPSG:4326"
GEOCENTRIC = "EPSG:4978"
DEGREES = 4, 4  # Of the bend, in x and y. GDAL fits control points with degree 1 or 2.
STRAIGHT = 1e-3  # Pixels. A bend that is nowhere larger is left out.


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, ...]  # Affine (a, b, c, d, e, f) from pixels to CRS units.
    crs: str  # WKT, or an EPSG code.
    resolution: tuple[float, float]  # Metres on the ground of a pixel's width and height.
    # Longitudes are given within 180 degrees of this, so that a scene on the antimeridian is whole.
    meridian: float = 0
    # For control points and RPCs: what is added to a pixel before the transform. It is the box
    # (x, y, width, height) that it was fitted on, then the coefficients of a polynomial.
    bend: tuple[float, ...] = ()

    @classmethod
    def measured(
        cls,
        transform: tuple[float, ...],
        crs: str,
        size: tuple[int, int],
        bend: tuple[float, ...] = (),
    ) -> "Georeference":
        """The resolution is taken at the centre, since CRS units are seldom true metres."""
        place = cls(transform, crs, (0, 0), bend=bend)
        degrees = place.to_world(np.divide(size, 2) + np.array([[0, 0], [1, 0], [0, 1]]))
        to_metres = _transformer(WGS84, GEOCENTRIC).transform
        centre, *beside = np.column_stack(to_metres(degrees[:, 0], degrees[:, 1], np.zeros(3)))
        across, down = np.linalg.norm(beside - centre, axis=1).tolist()
        meridian = math.copysign(180, degrees[0, 0]) if abs(degrees[0, 0]) > 135 else 0
        return replace(place, resolution=(across, down), meridian=meridian)

    @classmethod
    def fitted(
        cls, pixels_xy: np.ndarray, world_xy: np.ndarray, crs: str, size: tuple[int, int]
    ) -> "Georeference":
        """Through a grid of points that covers the scene."""
        matrix = np.linalg.lstsq(np.c_[pixels_xy, np.ones(len(pixels_xy))], world_xy)[0].T
        offsets = (world_xy - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T - pixels_xy
        coefficients = np.linalg.lstsq(_powers(pixels_xy / size), offsets)[0].ravel().tolist()
        bend = (0, 0, *size, *coefficients) if np.abs(offsets).max() > STRAIGHT else ()
        return cls.measured(tuple(matrix.ravel().tolist()), crs, size, bend)

    def moved(self, x: float, y: float) -> "Georeference":
        """That of a picture whose top left corner is this pixel."""
        a, b, c, d, e, f = self.transform
        bend = self.bend and (self.bend[0] - x, self.bend[1] - y, *self.bend[2:])
        transform = a, b, a * x + b * y + c, d, e, d * x + e * y + f
        return replace(self, transform=transform, bend=bend)

    def to_world(self, pixels_xy: np.ndarray, crs: str = WGS84) -> np.ndarray:
        """[points, 2] -> [points, 2], by default longitude and latitude."""
        matrix = np.reshape(self.transform, (2, 3))
        projected = (pixels_xy + self._offsets(pixels_xy)) @ matrix[:, :2].T + matrix[:, 2]
        return _turned_toward(reproject(projected, self.crs, crs), crs, self.meridian)

    def to_pixels(self, world_xy: np.ndarray, crs: str = WGS84) -> np.ndarray:
        matrix = np.reshape(self.transform, (2, 3))
        projected = reproject(world_xy, crs, self.crs)
        # A quarter of a turn in, so that a scene which starts at its edge may span most of one.
        inside = matrix[0, 2] + np.sign(matrix[0, 0]) * 90
        projected = _turned_toward(projected, self.crs, inside)
        pixels = bent = (projected - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T
        for _ in range(30 if self.bend else 0):  # The offsets change slowly, so this converges.
            pixels = bent - self._offsets(pixels)
        return np.asarray(pixels)

    def _offsets(self, pixels_xy: np.ndarray) -> np.ndarray | int:
        if not self.bend:
            return 0
        shares = (pixels_xy - np.array(self.bend[:2])) / self.bend[2:4]
        return np.asarray(_powers(shares.clip(-0.05, 1.05)) @ np.reshape(self.bend[4:], (-1, 2)))


def _powers(shares_xy: np.ndarray) -> np.ndarray:
    x, y = (2 * shares_xy - 1).T
    return np.asarray(polyvander2d(x, y, DEGREES))


def _turned_toward(points: np.ndarray, crs: str, longitude: float) -> np.ndarray:
    """Longitudes 360 degrees apart are one place. Choose those nearest to this one."""
    if is_in_degrees(crs):
        points[:, 0] -= 360 * np.nan_to_num((points[:, 0] - longitude) / 360, posinf=0).round()
    return points


def reproject(points: np.ndarray, source: str, target: str) -> np.ndarray:
    """A point that the target cannot express, such as the far side of the Earth, is infinite."""
    return np.column_stack(_transformer(source, target).transform(*points.T)).astype(float)


@lru_cache(32)
def _transformer(source: str, target: str) -> "Transformer":
    from pyproj import Transformer  # Training on JPEGs needs no GIS package.

    return Transformer.from_crs(source, target, always_xy=True)


@lru_cache(32)
def is_in_degrees(crs: str) -> bool:
    from pyproj import CRS

    return bool(CRS(crs).axis_info[0].unit_name.lower().startswith("degree"))
