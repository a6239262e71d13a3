"""The area of each outline, and the length, width and heading of the rectangle around it."""

import numpy as np
import shapely

from hyrs.data.imagery.georeference import Georeference


def measures(polygons: np.ndarray, georeference: Georeference | None = None) -> np.ndarray:
    """[polygons, 4]. In metres and from true north, or else in pixels and from the image's top.

    The heading is that of the long side, clockwise, from 0 up to 180: a mask has no bow or stern.
    """
    flat = _on_the_ground(polygons, georeference) if georeference else _upward(polygons)
    rectangles = shapely.get_exterior_ring(shapely.oriented_envelope(flat))
    corners = [shapely.get_point(rectangles, n) for n in range(3)]
    xy = np.array([(shapely.get_x(corner), shapely.get_y(corner)) for corner in corners])
    sides = np.diff(xy, axis=0)  # [2 sides, east and north, polygons]
    lengths = np.hypot(sides[:, 0], sides[:, 1])
    east, north = np.where(lengths[0] >= lengths[1], sides[0], sides[1])
    heading = np.degrees(np.arctan2(east, north)).round(1) % 180
    return np.column_stack([shapely.area(flat), lengths.max(0), lengths.min(0), heading])


def _upward(polygons: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.transform(polygons, lambda xy: xy * (1, -1)))


def _on_the_ground(polygons: np.ndarray, georeference: Georeference) -> np.ndarray:
    """Metres east and north of each polygon's first point. A CRS's own are seldom true."""
    from pyproj import Geod

    pixels, owner = shapely.get_coordinates(polygons, return_index=True)
    degrees = georeference.to_world(pixels)
    origins = degrees[np.searchsorted(owner, owner)]
    azimuth, _, distance = Geod(ellps="WGS84").inv(*origins.T, *degrees.T)
    metres = distance * np.array([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])
    return np.asarray(shapely.set_coordinates(polygons.copy(), metres.T))
