"""From a scene's pixels to places on Earth."""

from typing import Any

import numpy as np
import pandas as pd
from rasterio import Affine, warp

from hyrs.data.scene import Georeference

WEB_MERCATOR = "EPSG:3857"


def box_rings(boxes_xyxy: np.ndarray, georeference: Georeference | None) -> np.ndarray:
    """Closed anticlockwise rings, [boxes, 5, 2]: longitude and latitude, or else x and -y."""
    rings = boxes_xyxy[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]].astype(float)
    if georeference is None or len(rings) == 0:
        return np.asarray(rings * (1, -1))
    matrix = np.reshape(georeference.transform, (2, 3))
    projected = rings.reshape(-1, 2) @ matrix[:, :2].T + matrix[:, 2]
    degrees = warp.transform(georeference.crs, "EPSG:4326", *projected.T)
    rings = np.stack(degrees, axis=1).reshape(-1, 5, 2)
    (ax, ay), (bx, by) = (rings[:, 1] - rings[:, 0]).T, (rings[:, 2] - rings[:, 1]).T
    return np.where((ax * by < ay * bx)[:, None, None], rings[:, ::-1], rings)


def features(table: pd.DataFrame, georeference: Georeference | None) -> list[dict[str, Any]]:
    """One GeoJSON polygon for each row of a table with x1, y1, x2 and y2."""
    rings = box_rings(table[["x1", "y1", "x2", "y2"]].to_numpy(), georeference).round(8)
    return [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": properties,
        }
        for ring, properties in zip(rings.tolist(), table.to_dict("records"), strict=True)
    ]


def to_web_mercator(
    rgba: np.ndarray, georeference: Georeference, size: tuple[int, int]
) -> tuple[np.ndarray, list[list[float]]]:
    """Warp a picture of a scene of this width and height. Also return its south-west and
    north-east corners, as latitude and longitude."""
    height, width = rgba.shape[:2]
    transform = Affine(*georeference.transform) @ Affine.scale(size[0] / width, size[1] / height)
    corners = np.array([transform @ (x, y) for x in (0, width) for y in (0, height)])
    xs, ys = warp.transform(georeference.crs, WEB_MERCATOR, *corners.T)
    west, south, east, north = min(xs), min(ys), max(xs), max(ys)
    step = max(east - west, north - south) / (1.2 * max(width, height))
    shape = 4, max(1, round((north - south) / step)), max(1, round((east - west) / step))
    warped, _ = warp.reproject(
        np.moveaxis(rgba, -1, 0),
        np.zeros(shape, np.uint8),
        src_transform=transform,
        src_crs=georeference.crs,
        dst_transform=Affine(
            (east - west) / shape[2], 0, west, 0, (south - north) / shape[1], north
        ),
        dst_crs=WEB_MERCATOR,
        resampling=warp.Resampling.bilinear,
    )
    longitudes, latitudes = warp.transform(WEB_MERCATOR, "EPSG:4326", [west, east], [south, north])
    return np.moveaxis(warped, 0, -1), np.c_[latitudes, longitudes].tolist()
