"""Open rasters through GDAL, which never gets to read a URL or to run code."""

import warnings
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from hyrs.data.imagery import vrt
from hyrs.data.imagery.folders import SUFFIXES
from hyrs.data.imagery.scene import unreadable

# These hold their own pixels. Nothing else is read under one of SUFFIXES, and so from an upload.
SELF_CONTAINED = [
    *("GTiff", "PNG", "JPEG", "JP2OpenJPEG", "WEBP", "BMP", "GIF", "BIGGIF", "PNM", "NITF"),
]
# These may keep their pixels or their header in a second file.
LOCAL = [
    *("HFA", "ENVI", "EHdr", "GPKG", "MBTiles", "netCDF", "HDF5Image", "AAIGrid", "RST", "SAGA"),
    *("TGA", "SGI", "LAN", "VICAR"),
]
SETTINGS = {
    # By default GDAL fills the rest of a truncated JPEG or PNG with made-up pixels.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_CACHEMAX": 150 * 10**6,
    "GDAL_VRT_ENABLE_PYTHON": False,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


def settings(**changes: object) -> rasterio.Env:
    return rasterio.Env(**SETTINGS | changes)


def open_dataset(path: Path) -> rasterio.DatasetReader:
    """Call it within `settings()`. A VRT's sources must pass as if the user had named each."""
    if not vrt.is_vrt(path):
        confined = path.suffix.lower() in SUFFIXES
        return _open(path, SELF_CONTAINED if confined else SELF_CONTAINED + LOCAL)
    for source in vrt.checked_sources(path):
        if not vrt.is_vrt(source):
            open_dataset(source).close()
    return _open(path, ["VRT"])


def _open(path: Path, drivers: list[str]) -> rasterio.DatasetReader:
    # Not with catch_warnings, which threads would undo for each other.
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)
    try:
        file = rasterio.DatasetReader(path.absolute(), driver=drivers)
    except RasterioError as error:
        raise unreadable(
            path, "it is not a readable image. Save it as GeoTIFF, PNG or JPEG."
        ) from error
    if file.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        cause = "it names another file as its overviews. Export it again."
    elif not file.count:
        cause = "it holds several rasters, or none. Save the one to search as a GeoTIFF."
    else:
        return file
    file.close()
    raise unreadable(path, cause)
