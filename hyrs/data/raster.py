"""Read a GeoTIFF or another raster through rasterio."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from hyrs.data.scene import DAMAGED, Georeference, Scene, check_size, from_bands
from hyrs.errors import HyrsError

# Formats that hold their own pixels. VRT and its kin, which name other files or URLs, stay out.
DRIVERS = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG"]
RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]

# By default GDAL fills the rest of a truncated JPEG or PNG with made-up pixels.
STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}


def read_raster(path: Path) -> Scene:
    with open_raster(path) as source:
        check_size(source.width, source.height)
        return from_bands(*_read_bands(source), _georeference(source))


@contextmanager
def open_raster(path: Path) -> Iterator[rasterio.DatasetReader]:
    quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with quiet, rasterio.Env(**STRICT):
        try:
            source = rasterio.DatasetReader(path.absolute(), driver=DRIVERS)
        except RasterioError as error:
            raise HyrsError(
                "it is not a readable TIFF, PNG, JPEG or JPEG 2000 image. "
                "Save it in one of those formats."
            ) from error
        try:
            with source:
                yield source
        except RasterioError as error:
            raise HyrsError(DAMAGED) from error


def _read_bands(source: rasterio.DatasetReader) -> tuple[np.ndarray, np.ndarray]:
    """The colour bands, [height, width, 1 or 3], and which pixels hold data."""
    if source.colorinterp[0] == ColorInterp.palette:
        palette = np.array(list(source.colormap(1).values()), np.uint8)
        rgba = palette[source.read(1)]
        return rgba[..., :3], rgba[..., 3] > 0
    indexes = _colour_indexes(source)
    bands = np.moveaxis(source.read(indexes), 0, -1)
    if (bits := int(source.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))) < 8:
        bands = bands * np.uint8(255 // (2**bits - 1))
    return bands, _valid(source, indexes)


def _colour_indexes(source: rasterio.DatasetReader) -> list[int]:
    if all(colour in source.colorinterp for colour in RGB):
        return [source.colorinterp.index(colour) + 1 for colour in RGB]
    if source.count > 4:
        raise HyrsError(
            f"it has {source.count} bands and none is tagged as red, green or blue. "
            "Export those three, for example with gdal_translate -b R -b G -b B."
        )
    return [1, 2, 3] if source.count >= 3 else [1]


def _valid(source: rasterio.DatasetReader, indexes: list[int]) -> np.ndarray:
    if MaskFlags.alpha not in source.mask_flag_enums[indexes[0] - 1]:
        return np.asarray(source.read_masks(indexes).any(axis=0))
    # Near-infrared is often tagged as alpha. True alpha is mostly opaque wherever it is not 0.
    alpha = source.read(source.count)
    is_true_alpha = 2 * np.count_nonzero(alpha == alpha.max()) >= np.count_nonzero(alpha)
    return alpha > 0 if is_true_alpha else np.ones(alpha.shape, bool)


def _georeference(source: rasterio.DatasetReader) -> Georeference | None:
    crs = source.crs
    if crs is None or source.transform.is_identity or not (crs.is_projected or crs.is_geographic):
        return None
    return Georeference(tuple(source.transform)[:6], crs.to_wkt())
