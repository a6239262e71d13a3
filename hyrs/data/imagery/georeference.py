"""A scene's place on Earth."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pyproj import Transformer

WGS84 = "EPSG:4326"
GEOCENTRIC = "EPSG:4978"


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, ...]  # Affine (a, b, c, d, e, f) from pixels to CRS units.
    crs: str  # WKT, or an EPSG code.
    resolution: tuple[float, float]  # Metres on the ground of a pixel's width and height.

    @classmethod
    def measured(
        cls, transform: tuple[float, ...], crs: str, size: tuple[int, int]
    ) -> "Georeference":
        """The resolution is taken at the centre, since CRS units are seldom true metres."""
        place = cls(transform, crs, (0, 0))
        degrees = place.to_world(np.divide(size, 2) + np.array([[0, 0], [1, 0], [0, 1]]))
        to_metres = _transformer(WGS84, GEOCENTRIC).transform
        centre, *beside = np.column_stack(to_metres(degrees[:, 0], degrees[:, 1], np.zeros(3)))
        across, down = np.linalg.norm(beside - centre, axis=1).tolist()
        return replace(place, resolution=(across, down))

    def moved(self, x: float, y: float) -> "Georeference":
        """That of a picture whose top left corner is this pixel."""
        a, b, c, d, e, f = self.transform
        return replace(self, transform=(a, b, a * x + b * y + c, d, e, d * x + e * y + f))

    def to_world(self, pixels_xy: np.ndarray, crs: str = WGS84) -> np.ndarray:
        """[points, 2] -> [points, 2], by default longitude and latitude."""
        matrix = np.reshape(self.transform, (2, 3))
        return _reproject(pixels_xy @ matrix[:, :2].T + matrix[:, 2], self.crs, crs)

    def to_pixels(self, world_xy: np.ndarray, crs: str = WGS84) -> np.ndarray:
        matrix = np.reshape(self.transform, (2, 3))
        projected = _reproject(world_xy, crs, self.crs)
        return np.asarray((projected - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T)


def _reproject(points: np.ndarray, source: str, target: str) -> np.ndarray:
    """A point that the target cannot express, such as the far side of the Earth, is infinite."""
    return np.column_stack(_transformer(source, target).transform(*points.T))


@lru_cache(32)
def _transformer(source: str, target: str) -> "Transformer":
    from pyproj import Transformer  # Training on JPEGs needs no GIS package.

    return Transformer.from_crs(source, target, always_xy=True)
