"""Boxes and pictures as a GIS or a web map takes them."""

from typing import Any

import numpy as np
import pandas as pd

from hyrs.data.imagery.georeference import WGS84, Georeference

WEB_MERCATOR = "EPSG:3857"


def box_rings(boxes_xyxy: np.ndarray, georeference: Georeference | None) -> np.ndarray:
    """Closed anticlockwise rings, [boxes, 5, 2]: longitude and latitude, or else x and -y."""
    rings = boxes_xyxy[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]].astype(float)
    if georeference is None:
        return np.asarray(rings * (1, -1))
    rings = georeference.to_world(rings.reshape(-1, 2)).reshape(-1, 5, 2)
    rings[..., 0] = np.unwrap(rings[..., 0], period=360)  # Or a box on the date line spans Earth.
    rings[..., 0] -= 360 * (rings[:, :1, 0] / 360).round()
    (ax, ay), (bx, by) = (rings[:, 1] - rings[:, 0]).T, (rings[:, 2] - rings[:, 1]).T
    return np.where((ax * by < ay * bx)[:, None, None], rings[:, ::-1], rings)


def feature_collection(table: pd.DataFrame, rings: np.ndarray) -> dict[str, Any]:
    """GeoJSON, with one polygon for each row."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": properties,
        }
        for ring, properties in zip(rings.round(8).tolist(), table.to_dict("records"), strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def to_web_mercator(
    rgba: np.ndarray, georeference: Georeference, size: tuple[int, int]
) -> tuple[np.ndarray, list[list[float]]]:
    """Warp a picture of a scene of this width and height. Also return its south-west and
    north-east corners, as latitude and longitude."""
    from rasterio import Affine, warp

    height, width = rgba.shape[:2]
    transform = Affine(*georeference.transform) @ Affine.scale(size[0] / width, size[1] / height)
    corners = georeference.to_world(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * size, WEB_MERCATOR)
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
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
    longitudes, latitudes = warp.transform(WEB_MERCATOR, WGS84, [west, east], [south, north])
    return np.moveaxis(warped, 0, -1), np.c_[latitudes, longitudes].tolist()
