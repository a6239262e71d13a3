"""A GeoTIFF or another raster, read by windows through rasterio."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from hyrs.data.imagery.digest import digest_pixels, remembered
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import DAMAGED, PIECE, Bands, Scene, Window, check_readable, unreadable
from hyrs.paths import file_digest

# Formats that hold their own pixels. VRT and its kin, which name other files or URLs, stay out.
DRIVERS = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG"]
RGB = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]
MAX_BLOCK_BYTES = 400 * 10**6
GDAL = {
    # By default GDAL fills the rest of a truncated JPEG or PNG with made-up pixels.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_CACHEMAX": 150 * 10**6,
}


class RasterScene(Scene):
    def __init__(self, path: Path, bands: Bands | None = None) -> None:
        self._path, self._lock = path, threading.RLock()  # GDAL serves one thread at a time.
        # Not with catch_warnings, which threads would undo for each other.
        warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)
        with self._reading():
            self._file = file = _open(path)
            self.size = file.width, file.height
            check_readable(path, self.size, file.dtypes[0], file.count, bands)
            self._check_storage()
            self._bands = list(bands or self._colour_bands())
            self.georeference = self._place()
            masks = [Path(name) for name in file.files if name.lower().endswith(".msk")]
            self.reading = self._bands, file.nodatavals, file_digest(masks)

    @cached_property
    def fingerprint(self) -> str:
        return file_digest([self._path])

    @cached_property
    def pixel_digest(self) -> str:
        def read(window: Window) -> np.ndarray:
            with self._reading():
                bands = self._file.read(window=(window[1::2], window[::2]))
                if self._file.colorinterp[0] == ColorInterp.palette:
                    return np.array(list(self._file.colormap(1).values()), np.uint8)[bands[0], :3]
            return np.moveaxis(bands, 0, -1)

        striped = self._block[1] == self.size[0]
        return remembered(
            self.fingerprint, lambda: digest_pixels(self.size, read, self.is_blank, striped)
        )

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        x1, y1, x2, y2 = window
        shape = math.ceil((y2 - y1) / step), math.ceil((x2 - x1) / step)
        if self.is_blank(window):
            return np.zeros((*shape, 1), np.uint8), np.zeros(shape, bool)
        bands, valid = self._read(window=((y1, y2), (x1, x2)), out_shape=shape)
        if self._stored is None:
            return bands, valid
        tall, wide = self._block
        stored = self._stored[np.arange(y1, y2, step) // tall][:, np.arange(x1, x2, step) // wide]
        return bands, stored if valid is None else valid & stored

    def _read(self, **where: object) -> tuple[np.ndarray, np.ndarray | None]:
        file = self._file
        with self._reading():
            bands = np.moveaxis(file.read(self._bands, **where), 0, -1)
            if file.colorinterp[0] == ColorInterp.palette:
                rgba = np.array(list(file.colormap(1).values()), np.uint8)[bands[..., 0]]
                return rgba[..., :3], rgba[..., 3] > 0
            if (bits := int(file.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))) < 8:
                bands = bands * np.uint8(255 // (2**bits - 1))
            flags = file.mask_flag_enums[self._bands[0] - 1]
            if MaskFlags.all_valid in flags or (MaskFlags.alpha in flags and not self._true_alpha):
                return bands, None
            return bands, file.read_masks(self._bands, **where).any(axis=0)

    def is_blank(self, window: Window) -> bool:
        if self._stored is None:
            return False
        (tall, wide), (x1, y1, x2, y2) = self._block, window
        return not self._stored[y1 // tall : -(-y2 // tall), x1 // wide : -(-x2 // wide)].any()

    @cached_property
    def _block(self) -> tuple[int, int]:
        tall, wide = self._file.block_shapes[0]
        return tall, wide

    @cached_property
    def _stored(self) -> np.ndarray | None:
        """Which blocks a sparse GeoTIFF holds."""
        file, (tall, wide) = self._file, self._block
        if file.driver != "GTiff" or file.width * file.height <= PIECE:
            return None
        shape = math.ceil(file.height / tall), math.ceil(file.width / wide)
        with self._reading():
            stored = [
                file.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", self._bands[0]) is not None
                for y, x in np.ndindex(shape)
            ]
        # GDAL presents one huge strip as many rows, and reports an offset for the first alone.
        is_one_strip = wide == file.width and tall == 1 and not any(stored[1:])
        return None if all(stored) or is_one_strip else np.reshape(stored, shape)

    @cached_property
    def _true_alpha(self) -> bool:
        """Near-infrared is often tagged as alpha. True alpha is mostly opaque where it is not 0."""
        file, seen = self._file, [np.zeros(0, np.uint8)]
        for x1, y1, x2, y2 in self.survey_tiles():
            alpha = file.read(file.count, window=((y1, y2), (x1, x2)))[::2, ::2]
            if alpha.any():
                seen.append(alpha[alpha > 0])
            if len(seen) > 16:
                break
        values = np.concatenate(seen)
        return bool(2 * np.count_nonzero(values == values.max(initial=0)) >= len(values))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with self._lock, rasterio.Env(**GDAL):
                yield
        except RasterioError as error:
            raise unreadable(self._path, DAMAGED) from error

    def _check_storage(self) -> None:
        file = self._file
        if file.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise unreadable(self._path, "it names another file as its overviews. Export it again.")
        pixel_bytes = file.count * np.dtype(file.dtypes[0]).itemsize
        if math.prod(self._block) * pixel_bytes > MAX_BLOCK_BYTES:
            raise unreadable(
                self._path,
                f"it is stored in blocks of over {MAX_BLOCK_BYTES // 10**6} MB. Tile it, for "
                "example with gdal_translate -of COG.",
            )

    def _colour_bands(self) -> list[int]:
        file = self._file
        if all(colour in file.colorinterp for colour in RGB):
            return [file.colorinterp.index(colour) + 1 for colour in RGB]
        if file.count > 4:
            raise unreadable(
                self._path,
                f"it has {file.count} bands and none is tagged as red, green or blue. "
                "Say which they are, as in --bands 5,3,2 (Bands, in the app).",
            )
        return [1, 2, 3] if file.count >= 3 else [1]

    def _place(self) -> Georeference | None:
        transform, crs = self._file.transform, self._file.crs or self._sidecar_crs()
        if transform.is_identity or not crs or not (crs.is_projected or crs.is_geographic):
            return None
        with np.errstate(invalid="ignore"):
            place = Georeference.measured(tuple(transform)[:6], crs.to_wkt(), self.size)
        return place if all(0 < metres < math.inf for metres in place.resolution) else None

    def _sidecar_crs(self) -> CRS | None:
        """A world file has no CRS. GIS programs write it to a .prj, which GDAL does not read."""
        for path in map(self._path.with_suffix, (".prj", ".PRJ")):
            if path.is_file():
                try:
                    return CRS.from_wkt(path.read_text(encoding="utf-8-sig"))
                except (CRSError, UnicodeDecodeError) as error:
                    raise unreadable(self._path, "its .prj is not WKT. Export it again.") from error
        return None


def _open(path: Path) -> rasterio.DatasetReader:
    try:
        return rasterio.DatasetReader(path.absolute(), driver=DRIVERS)
    except RasterioError as error:
        raise unreadable(
            path,
            "it is not a readable TIFF, PNG, JPEG or JPEG 2000 image. "
            "Save it in one of those formats.",
        ) from error
