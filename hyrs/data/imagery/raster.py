"""A GeoTIFF or another raster, read by windows through rasterio."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from weakref import WeakSet

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from hyrs.data.imagery import gdal, vrt
from hyrs.data.imagery.bands import alpha_bands, colour_bands
from hyrs.data.imagery.digest import digest_pixels, remembered
from hyrs.data.imagery.folders import SUFFIXES
from hyrs.data.imagery.placing import place
from hyrs.data.imagery.scene import DAMAGED, PIECE, Bands, Scene, Window, check_readable, unreadable
from hyrs.paths import file_digest

MAX_BLOCK_BYTES = 400 * 10**6
ACQUIRED = r"ACQ|SENSING|CAPTURE|FLIGHT|^DATE(_?TIME)?$|IDATIM"  # Vendors' names for the tag.

_opened: "WeakSet[RasterScene]" = WeakSet()
_opened_lock = threading.Lock()


def open_scenes() -> "list[RasterScene]":
    with _opened_lock:
        return list(_opened)


class RasterScene(Scene):
    def __init__(self, path: Path, bands: Bands | None = None) -> None:
        self.path, self._lock = path, threading.RLock()  # GDAL serves one thread at a time.
        self._absolute = path.absolute()
        self._file: rasterio.DatasetReader | None = None
        try:
            with self._reading(path) as file:
                self._read_header(file, bands)
        finally:
            self.close()

    def _read_header(self, file: rasterio.DatasetReader, bands: Bands | None) -> None:
        self.size, self._block = (file.width, file.height), file.block_shapes[0]
        check_readable(self.path, self.size, file.dtypes[0], file.count, bands)
        pixel_bytes = file.count * np.dtype(file.dtypes[0]).itemsize
        if math.prod(self._block) * pixel_bytes > MAX_BLOCK_BYTES:
            raise unreadable(
                self.path,
                f"it is stored in blocks of over {MAX_BLOCK_BYTES // 10**6} MB. Tile it, for "
                "example with gdal_translate -of COG.",
            )
        tags = [tag.name for tag in file.colorinterp]
        if not (chosen := bands or colour_bands(tags, file.descriptions)):
            raise unreadable(
                self.path,
                f"it has {file.count} bands and none is tagged or described as red, green or "
                "blue. Say which they are, as in --bands 5,3,2 (Bands, in the app).",
            )
        self._bands = list(chosen)
        if len({file.dtypes[band - 1] for band in chosen}) > 1:
            raise unreadable(self.path, "its bands differ in type. Save it as a GeoTIFF.")
        self._tagged_alpha = [b for b in alpha_bands(tags, file.descriptions) if b not in chosen]
        self._palette = None
        if tags[0] == "palette" and self._bands[0] == 1:
            self._palette = np.array(list(file.colormap(1).values()), np.uint8)
        self.values = f"{len(chosen)} {file.dtypes[chosen[0] - 1]}"
        if self._palette is not None:
            self.values = Scene.values
        tagged = file.tags() | file.tags(ns="IMAGERY")
        self.acquired, self.saved = _day(tagged, ACQUIRED), _day(tagged, "TIFFTAG_DATETIME")
        self.georeference, self.unplaced = place(file, self.path)
        masks = [Path(name) for name in file.files if name.lower().endswith(".msk")]
        self.reading = self._bands, self._tagged_alpha, file.nodatavals, file_digest(masks)

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()
            self._file = None

    @cached_property
    def fingerprint(self) -> str:
        path = self._absolute
        try:
            if not vrt.is_vrt(path):
                return file_digest([path] if path.suffix.lower() in SUFFIXES else self._files())
            sources = vrt.checked_sources(path)
            beside = [Path(f"{source}{end}") for source in sources for end in (".msk", ".aux.xml")]
            return file_digest([path, *sources, *filter(Path.exists, beside)])
        except OSError as error:
            raise unreadable(self.path, f"{error.strerror}. Check the path.") from error

    def _files(self) -> list[Path]:
        """Such as ENVI's header, without which its pixels mean nothing."""
        with self._reading() as file:
            return list(map(Path, file.files))

    @cached_property
    def pixel_digest(self) -> str:
        def read(window: Window) -> np.ndarray:
            with self._reading() as file:
                bands = [file.read(i, window=(window[1::2], window[::2])) for i in file.indexes]
            if self._palette is not None:
                return self._palette.take(bands[0], axis=0, mode="clip")[..., :3]
            return np.dstack(bands)

        striped = self._block[1] == self.size[0]
        return remembered(
            self.fingerprint, lambda: digest_pixels(self.size, read, self.is_blank, striped)
        )

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        x1, y1, x2, y2 = window
        shape = math.ceil((y2 - y1) / step), math.ceil((x2 - x1) / step)
        if self.is_blank(window):
            return np.zeros((*shape, 1), np.uint8), np.zeros(shape, bool)
        bands, masks = self._read(window=((y1, y2), (x1, x2)), out_shape=shape)
        if self._stored is not None:
            rows, columns = np.arange(y1, y2, step), np.arange(x1, x2, step)
            masks.append(self._stored[rows // self._block[0]][:, columns // self._block[1]])
        return bands, np.logical_and.reduce(masks) if masks else None

    def _read(self, **where: object) -> tuple[np.ndarray, list[np.ndarray]]:
        """The bands, and each of the file's ways to say which pixels hold data. GDAL's own mask
        follows only one of them, and alpha only as the last of two or four integer bands."""
        with self._reading() as file:
            bands = np.moveaxis(file.read(self._bands, **where), 0, -1)
            masks = [file.read(band, **where) > 0 for band in self._alpha]
            flags = file.mask_flag_enums[self._bands[0] - 1]
            if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
                masks.append(file.read_masks(self._bands[0], **where) > 0)
            nodata = [file.nodatavals[band - 1] for band in self._bands]
            bits = int(file.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
        if None not in nodata:
            with np.errstate(over="ignore"):  # A float file's nodata is stated as a double.
                holds_data = [bands[..., index] != value for index, value in enumerate(nodata)]
            masks.append(np.logical_or.reduce(holds_data))
        if self._palette is not None:
            rgba = self._palette.take(bands[..., 0], axis=0, mode="clip")
            return rgba[..., :3], [*masks, rgba[..., 3] > 0]
        return bands * np.uint8(255 // (2**bits - 1)) if bits < 8 else bands, masks

    def is_blank(self, window: Window) -> bool:
        if self._stored is None:
            return False
        (tall, wide), (x1, y1, x2, y2) = self._block, window
        return not self._stored[y1 // tall : -(-y2 // tall), x1 // wide : -(-x2 // wide)].any()

    @cached_property
    def _stored(self) -> np.ndarray | None:
        """Which blocks a sparse GeoTIFF holds."""
        (width, height), (tall, wide) = self.size, self._block
        if width * height <= PIECE:
            return None
        shape = math.ceil(height / tall), math.ceil(width / wide)
        with self._reading() as file:
            if file.driver != "GTiff":
                return None
            stored = [
                file.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", self._bands[0]) is not None
                for y, x in np.ndindex(shape)
            ]
        # GDAL presents one huge strip as many rows, and reports an offset for the first alone.
        is_one_strip = wide == width and tall == 1 and not any(stored[1:])
        return None if all(stored) or is_one_strip else np.reshape(stored, shape)

    @cached_property
    def _alpha(self) -> list[int]:
        return list(filter(self._is_true_alpha, self._tagged_alpha))

    def _is_true_alpha(self, band: int) -> bool:
        """Near-infrared is often tagged as alpha. True alpha is mostly opaque where it is not 0."""
        seen = [np.zeros(0, np.uint8)]
        for x1, y1, x2, y2 in self.survey_tiles():
            with self._reading() as file:
                alpha = file.read(band, window=((y1, y2), (x1, x2)))[::2, ::2]
            if (alpha > 0).any():
                seen.append(alpha[alpha > 0])
            if len(seen) > 16:
                break
        values = np.concatenate(seen)
        return bool(2 * np.count_nonzero(values == values.max(initial=0)) >= len(values))

    @contextmanager
    def _reading(self, path: Path | None = None) -> Iterator[rasterio.DatasetReader]:
        """The file stays open for the next read, since a PNG or JPEG is decoded from its start."""
        try:
            with self._lock, gdal.settings():
                if self._file is None:
                    self._file = gdal.open_dataset(path or self._absolute)
                    with _opened_lock:
                        _opened.add(self)
                yield self._file
        except RasterioError as error:
            raise unreadable(self.path, DAMAGED) from error


def _day(tags: dict[str, str], names: str) -> str:
    values = " ".join(value for name, value in tags.items() if re.search(names, name.upper()))
    found = re.search(r"((?:19|20)\d\d)[-:/]?([01]\d)[-:/]?([0-3]\d)", values)
    return "".join(found.groups()) if found else ""
