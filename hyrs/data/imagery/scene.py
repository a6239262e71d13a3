"""Imagery of any size, read a piece at a time, as 8-bit RGB at any scale."""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from PIL import Image

from hyrs.data.imagery.digest import digest_pixels
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.stretch import CELL, Sample, Stretch, are_measurements, fit_stretch
from hyrs.errors import HyrsError

MAX_SIDE = 200_000
DAMAGED = "it is truncated or damaged. Copy or export it again."
PIECE = 4_000_000  # The most pixels that are decoded at once.
SURVEY_TILE = 512
SURVEY_TILES = 256
SURVEY_PIXELS = 100_000  # Enough for the percentiles of the stretch.

Size = tuple[int, int]  # Width and height.
Window = tuple[int, int, int, int]  # x1, y1, x2, y2 in pixels.
Bands = tuple[int, ...]  # One or three band numbers, from 1.
Rendering = tuple[Stretch, tuple[int, ...]]  # And the colour of empty pixels.


class Unreadable(HyrsError):
    """The fault lies with one image, so work on others can go on."""


@dataclass(frozen=True)
class Patch:
    pixels: np.ndarray  # [height, width, 3] uint8
    valid: np.ndarray | None = None  # [height, width] bool; None when no pixel is empty.


class Scene(ABC):
    """The stretch and the colour of empty pixels are one per scene, whichever piece is read."""

    size: Size
    georeference: Georeference | None = None
    unplaced = ""  # Why the georeferencing that the file states cannot be used.
    reading: object = None  # What else decides the pixels, such as the choice of bands.
    orientation = 1  # The EXIF orientation that reading undoes.
    values = "3 uint8"  # How many bands `decode` gives, and their type.
    acquired = ""  # The day on which it was taken, as YYYYMMDD, if the file says.
    saved = ""  # The day in a TIFF's DateTime tag, which may be either that or a later one.

    @property
    def bounds(self) -> Window:
        """What can be read. A file of a mosaic goes on into its neighbours."""
        return 0, 0, *self.size

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of the stored bytes. It is quick, and changes whenever the pixels do."""

    @property
    @abstractmethod
    def pixel_digest(self) -> str:
        """A digest of every pixel of every band, which survives overviews, new tags and lossless
        recompression. The first call for a file decodes all of it."""

    @abstractmethod
    def decode(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Every step-th pixel as stored, [rows, columns, 1 or 3], and which of them hold data."""

    def is_blank(self, window: Window) -> bool:
        """Whether the file shows, without being decoded, that it stores nothing there."""
        return False

    def close(self) -> None:  # noqa: B027
        """Let go of the file. A later read opens it again."""

    @property
    def pixels(self) -> np.ndarray:
        return self.read().pixels

    def read(self, box: tuple[float, ...] | None = None, size: Size | None = None) -> Patch:
        """A box within the bounds, or the whole scene, resampled to `size`."""
        x1, y1, x2, y2 = box or (0, 0, *self.size)
        width, height = size or (round(x2 - x1), round(y2 - y1))
        pitch = (y2 - y1) / height
        step = max(1, int(min(pitch, (x2 - x1) / width) / 3))  # Leaves 3 x 3 pixels to average.
        rows = max(1, int(PIECE * step**2 / (x2 - x1) / pitch))
        pixels, valid = np.empty((height, width, 3), np.uint8), np.ones((height, width), bool)
        for top in range(0, height, rows):
            bottom = min(height, top + rows)
            strip = x1, y1 + top * pitch, x2, min(y2, y1 + bottom * pitch)
            patch = self._resample(strip, (width, bottom - top), step)
            pixels[top:bottom] = patch.pixels
            if patch.valid is not None:
                valid[top:bottom] = patch.valid
        return Patch(pixels, None if valid.all() else valid)

    def survey_tiles(self) -> list[Window]:
        """The stored tiles, an evenly spread few of them first."""
        width, height = self.size
        corners = product(range(0, height, SURVEY_TILE), range(0, width, SURVEY_TILE))
        tiles = [
            (x, y, min(width, x + SURVEY_TILE), min(height, y + SURVEY_TILE)) for y, x in corners
        ]
        tiles = [tile for tile in tiles if not self.is_blank(tile)]
        draw = np.random.default_rng(0).permutation(len(tiles)) // SURVEY_TILES
        return [tiles[index] for index in np.argsort(draw, kind="stable")]

    def _resample(self, box: tuple[float, ...], size: Size, step: int) -> Patch:
        x1, y1, x2, y2 = box
        if (x2 - x1, y2 - y1) == size and x1 % 1 == y1 % 1 == 0:
            return self._colours((int(x1), int(y1), int(x2), int(y2)), 1)
        margin = math.ceil(max(2, (x2 - x1) / size[0], (y2 - y1) / size[1]))
        low = np.floor([x1 - margin, y1 - margin]) // step * step
        left, top = map(int, np.maximum(low, self.bounds[:2]))
        right, bottom = map(int, np.minimum(np.ceil([x2 + margin, y2 + margin]), self.bounds[2:]))
        patch = self._colours((left, top, right, bottom), step)
        inner = (x1 - left) / step, (y1 - top) / step, (x2 - left) / step, (y2 - top) / step
        pixels = np.asarray(Image.fromarray(patch.pixels).resize(size, box=inner))
        if patch.valid is None:
            return Patch(pixels)
        return Patch(pixels, np.asarray(Image.fromarray(patch.valid).resize(size, box=inner)))

    def _colours(self, window: Window, step: int) -> Patch:
        pixels, valid = self._eight_bits(*self._measured(window, step))
        pixels = np.repeat(pixels, 3, axis=-1) if pixels.shape[-1] == 1 else pixels
        if valid is None or valid.all():
            return Patch(pixels)
        return Patch(np.where(valid[..., None], pixels, np.array(self.rendering[1], "u1")), valid)

    def _measured(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        bands, valid = self.decode(window, step)
        if bands.dtype.kind != "u":
            valid = are_measurements(bands) & (True if valid is None else valid)
        return bands, valid

    def _eight_bits(
        self, bands: np.ndarray, valid: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if bands.dtype == np.uint8:
            return bands, valid
        stretch = self.rendering[0]
        if stretch.fills:
            valid = ~stretch.is_fill(bands) & (True if valid is None else valid)
        return stretch(bands), valid

    @cached_property
    def rendering(self) -> Rendering:
        """The stretch, and the colour of empty pixels. A black border would lower the scores of
        objects beside it; the mean colour does not."""
        if not (samples := self._survey()):
            return Stretch(0, 0), (0,)
        pixels = np.concatenate([bands[valid] for bands, valid in samples])
        stretch = Stretch(0, 255) if pixels.dtype == np.uint8 else fit_stretch(samples)
        mean = stretch(pixels[~stretch.is_fill(pixels)]).mean(axis=0, dtype=float)
        return stretch, tuple(map(int, mean))

    def _survey(self) -> list[Sample]:
        """Stored values from all over the scene. A large one is thinned by whole cells, since the
        stretch needs the texture between neighbouring pixels."""
        tiles = self.survey_tiles()
        gap = min(4, math.ceil(math.sqrt(len(tiles) / 4)))
        samples, count = [], 0
        for number, tile in enumerate(tiles):
            if number % SURVEY_TILES == 0 and count >= SURVEY_PIXELS:
                break
            bands, valid = self._measured(tile, 1)
            some = np.ix_(*(np.arange(side) // CELL % gap == 0 for side in bands.shape[:2]))
            bands = bands[some]
            valid = np.ones(bands.shape[:2], bool) if valid is None else valid[some]
            # A tile of one value is a border that nobody marked as empty.
            if valid.any() and (bands != bands[0, 0]).any():
                samples.append((bands, valid))
                count += int(valid.sum())
        return samples


class ArrayScene(Scene):
    """[height, width] grey, or [height, width, bands] with red, green and blue first."""

    def __init__(
        self,
        array: np.ndarray,
        georeference: Georeference | None = None,
        bands: Bands | None = None,
    ) -> None:
        stack = array[..., None] if array.ndim == 2 else array
        if stack.ndim != 3 or stack.size == 0 or not (bands or stack.shape[-1] in (1, 3, 4)):
            raise HyrsError(
                f"Cannot read an array of shape {array.shape}. Give (height, width) or "
                "(height, width, 3), or choose among more with bands=(red, green, blue); "
                "for bands first, use numpy.moveaxis(array, 0, -1)."
            )
        self.size, self.georeference = (stack.shape[1], stack.shape[0]), georeference
        check_readable("the array", self.size, stack.dtype.name, stack.shape[-1], bands)
        self._array = stack
        self._bands = [band - 1 for band in bands] if bands else slice(3)
        self.reading = bands

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self._array.shape}{self._array.dtype}".encode())
        digest.update(np.ascontiguousarray(self._array).data)
        return digest.hexdigest()[:32]

    @cached_property
    def pixel_digest(self) -> str:
        return digest_pixels(self.size, lambda w: self._array[w[1] : w[3], w[0] : w[2]])

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, None]:
        x1, y1, x2, y2 = window
        return self._array[y1:y2:step, x1:x2:step][..., self._bands], None


class Cropped(Scene):
    """A window of a scene, as a scene of its own."""

    def __init__(self, scene: Scene, window: Window) -> None:
        self._scene, self._window, self.reading = scene, window, scene.reading
        self.unplaced = scene.unplaced
        self.size = window[2] - window[0], window[3] - window[1]
        self.georeference = scene.georeference and scene.georeference.moved(*window[:2])

    @property
    def fingerprint(self) -> str:
        return f"{self._scene.fingerprint}{self._window}"

    @property
    def pixel_digest(self) -> str:
        return f"{self._scene.pixel_digest}{self._window}"

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray | None]:
        x, y = self._window[:2]
        moved = window[0] + x, window[1] + y, window[2] + x, window[3] + y
        patch = self._scene._colours(moved, step)
        return patch.pixels, patch.valid

    def close(self) -> None:
        self._scene.close()


def check_readable(name: object, size: Size, kind: str, count: int, bands: Bands | None) -> None:
    """Refuse from the header alone what cannot be searched."""
    if max(size) > MAX_SIDE:
        raise unreadable(
            name,
            f"it is {size[0]:,} x {size[1]:,} px, over the limit of {MAX_SIDE:,} px a side. "
            "Cut it into tiles, for example with gdal_retile.",
        )
    if not kind.startswith(("uint", "int", "float")):
        raise unreadable(name, f"its values are {kind}. Convert them to integers or floats.")
    if bands and (len(bands) not in (1, 3) or not all(1 <= band <= count for band in bands)):
        chosen = ",".join(map(str, bands))
        raise unreadable(name, f"choose one or three bands from 1 to {count}, not {chosen}.")


def unreadable(name: object, cause: str) -> Unreadable:
    return Unreadable(f"Cannot read {name}: {cause}")
