"""Where GDAL puts a raster: by its transform, its ground control points or its RPCs."""

import math
from pathlib import Path

import numpy as np
import rasterio
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError, RasterioError
from rasterio.transform import GCPTransformer, RPCTransformer

from hyrs.data.imagery import gdal
from hyrs.data.imagery.georeference import WGS84, Georeference

GRID = 9  # Points a side, at which GDAL's placing by control points or RPCs is sampled.

Placing = tuple[Georeference | None, str]  # The text says why what the file states is of no use.


def place_file(path: Path) -> Placing:
    with gdal.settings(GDAL_ERROR_ON_LIBJPEG_WARNING=False), gdal.open_dataset(path) as file:
        return place(file, path)


def place(file: rasterio.DatasetReader, path: Path) -> Placing:
    (points, points_crs), has_transform = file.gcps, not file.transform.is_identity
    try:
        crs = file.crs or _sidecar_crs(path)
    except (CRSError, UnicodeDecodeError):
        return None, "its .prj is not WKT"
    size = file.width, file.height
    try:
        with np.errstate(all="ignore"):
            if has_transform and crs:
                found = Georeference.measured(tuple(file.transform)[:6], crs.to_wkt(), size)
            elif points and (crs := points_crs or crs):
                found = _sampled(GCPTransformer(points), crs, size)
            elif file.rpcs:
                transformer = RPCTransformer(file.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-4)
                found = _sampled(transformer, CRS.from_string(WGS84), size)
            else:
                stated = "a transform" if has_transform else "control points" if points else ""
                return None, stated and f"it has {stated} but no CRS"
    except ProjError:
        return None, "its CRS cannot be converted to longitude and latitude on Earth"
    except (CPLE_BaseError, RasterioError, KeyError, ValueError):
        return None, "its control points or RPCs are too few, in one line, or damaged"
    if not all(0 < metres < math.inf for metres in found.resolution):
        return None, "its coordinates are not a place on Earth in its CRS"
    return found, ""


def _sampled(
    transformer: GCPTransformer | RPCTransformer, crs: CRS, size: tuple[int, int]
) -> Georeference:
    """RPCs are taken at height 0, as GDAL takes them when it has no elevation model."""
    x, y = (axis.ravel() for axis in np.meshgrid(*(np.linspace(0, side, GRID) for side in size)))
    with transformer:
        world = np.column_stack(transformer.xy(y, x, offset="ul"))
    if not np.isfinite(world).all():
        raise ValueError(world)
    if crs.is_geographic:
        world[:, 0] = np.unwrap(world[:, 0], period=360)
    return Georeference.fitted(np.c_[x, y], world, crs.to_wkt(), size)


def _sidecar_crs(image: Path) -> CRS | None:
    """A world file has no CRS. GIS programs write it to a .prj, which GDAL does not read."""
    for path in map(image.with_suffix, (".prj", ".PRJ")):
        if path.is_file():
            return CRS.from_wkt(path.read_text(encoding="utf-8-sig"))
    return None
