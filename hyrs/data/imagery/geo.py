"""Boxes and pictures as a GIS or a web map takes them."""

import json
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from hyrs.data.imagery.georeference import WGS84, Georeference, is_in_degrees

MESH = 16  # Pieces a side, within each of which a warp is taken to be bilinear.
MAX_LATITUDE = np.radians(89.9)


def box_rings(boxes_xyxy: np.ndarray, georeference: Georeference | None) -> np.ndarray:
    """Closed anticlockwise rings, [boxes, 5, 2]: longitude and latitude, or else x and -y.

    Longitudes go on past 180 in a scene that crosses the antimeridian, as a web map needs them.
    """
    rings = boxes_xyxy[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]].astype(float)
    if georeference is None:
        return np.asarray(rings * (1, -1))
    rings = georeference.to_world(rings.reshape(-1, 2)).reshape(-1, 5, 2)
    rings[..., 0] = np.unwrap(rings[..., 0], period=360)  # Or a box on the date line spans Earth.
    (ax, ay), (bx, by) = (rings[:, 1] - rings[:, 0]).T, (rings[:, 2] - rings[:, 1]).T
    return np.where((ax * by < ay * bx)[:, None, None], rings[:, ::-1], rings)


def on_earth(shapes: np.ndarray, georeference: Georeference, crs: str = WGS84) -> np.ndarray:
    """Shapely's polygons, from pixels to a CRS, and anticlockwise."""
    import shapely

    placed = shapely.transform(shapes, lambda xy: georeference.to_world(xy, crs))
    return np.asarray(
        shapely.orient_polygons(in_one_turn(placed) if is_in_degrees(crs) else placed)
    )


def in_one_turn(shapes: np.ndarray) -> np.ndarray:
    """From -180 to 180. A polygon that crosses the antimeridian is cut (RFC 7946, 3.1.9)."""
    import shapely.affinity

    points, owner = shapely.get_coordinates(shapes, return_index=True)
    first = (points[np.searchsorted(owner, owner), 0] + 180) % 360 - 180
    points[:, 0] -= 360 * ((points[:, 0] - first) / 360).round()
    shapes = np.asarray(shapely.set_coordinates(shapes.copy(), points), object)
    for index in np.unique(owner[np.abs(points[:, 0]) > 180]):
        turned = [shapely.affinity.translate(shapes[index], turn) for turn in (360, 0, -360)]
        halves = shapely.intersection(turned, shapely.box(-180, -90, 180, 90))
        parts = [part for part in shapely.get_parts(halves) if part.area]
        shapes[index] = shapely.orient_polygons(shapely.MultiPolygon(parts))
    return shapes


def feature_collection(table: pd.DataFrame, shapes: np.ndarray) -> dict[str, Any]:
    """GeoJSON, with a ring or one of Shapely's polygons for each row."""
    import shapely

    shapes = shapes if shapes.dtype == object else shapely.polygons(shapes)
    rounded = shapely.to_geojson(shapely.transform(shapes, lambda points: points.round(8)))
    features = [
        {"type": "Feature", "geometry": json.loads(shape), "properties": properties}
        for shape, properties in zip(rounded, table.to_dict("records"), strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def to_web_mercator(
    rgba: np.ndarray, georeference: Georeference, size: tuple[int, int]
) -> tuple[np.ndarray, list[list[float]]]:
    """Warp a picture of a scene of this width and height. Also return its south-west and
    north-east corners, as latitude and longitude."""
    height, width = rgba.shape[:2]
    shares = np.linspace(0, 1, MESH + 1)
    grid = np.stack(np.meshgrid(shares, shares), axis=-1)  # [rows, columns, 2]
    outline = _to_mercator(georeference.to_world(grid.reshape(-1, 2) * size))
    (west, south), (east, north) = outline.min(axis=0), outline.max(axis=0)
    step = max(east - west, north - south) / (1.2 * max(width, height))
    shape = max(1, round((east - west) / step)), max(1, round((north - south) / step))

    nodes = (grid * shape).round().astype(int)
    places = (west, north) + nodes / shape * (east - west, south - north)
    sources = georeference.to_pixels(_from_mercator(places.reshape(-1, 2))) / size * (width, height)
    sources = sources.reshape(grid.shape)
    mesh = [
        (box, sources[[y, y + 1, y + 1, y], [x, x, x + 1, x + 1]].ravel().tolist())
        for y, x in np.ndindex(MESH, MESH)
        for box in [(*nodes[y, x].tolist(), *nodes[y + 1, x + 1].tolist())]
        if box[0] < box[2] and box[1] < box[3]
    ]
    warped = Image.fromarray(rgba).transform(
        shape, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR
    )
    corners = _from_mercator(np.array([(west, south), (east, north)]))
    return np.asarray(warped), corners[:, ::-1].tolist()


def _to_mercator(degrees: np.ndarray) -> np.ndarray:
    """On a sphere of radius 1. Unlike PROJ, it lets longitudes go on past 180."""
    longitude, latitude = np.radians(degrees).T
    return np.c_[longitude, np.arcsinh(np.tan(latitude.clip(-MAX_LATITUDE, MAX_LATITUDE)))]


def _from_mercator(points: np.ndarray) -> np.ndarray:
    return np.degrees(np.c_[points[:, 0], np.arctan(np.sinh(points[:, 1]))])
