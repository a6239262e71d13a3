"""A photograph, read whole by Pillow and turned upright."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from hyrs.data.imagery.digest import digest_pixels, remembered
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import DAMAGED, Bands, Scene, Window, check_readable, unreadable
from hyrs.paths import file_digest

WHOLE = 25_000_000  # Larger ones are better read by windows, which GDAL can do if they are upright.
MAX_WHOLE = 110_000_000


class JpegScene(Scene):
    def __init__(
        self,
        path: Path,
        bands: Bands | None = None,
        georeference: Georeference | None = None,
        unplaced: str = "",
    ) -> None:
        self._path, self._bands = path, bands
        self.georeference, self.unplaced = georeference, unplaced
        with _open(path) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            # A world file refers to the pixels as they are stored.
            self.orientation = orientation if orientation in range(2, 9) and not georeference else 1
            self.size = (image.height, image.width) if self.orientation > 4 else image.size
            check_readable(path, self.size, "uint8", 3, bands)
        self.reading = bands, self.orientation
        self.values = f"{len(bands) if bands else 3} uint8"
        if self.orientation > 1 and image.width * image.height > MAX_WHOLE:
            raise unreadable(
                path,
                f"it has an EXIF rotation and over {MAX_WHOLE // 10**6} megapixels. "
                "Save it upright.",
            )

    @property
    def streams_better(self) -> bool:
        return self.orientation == 1 and self.size[0] * self.size[1] > WHOLE

    @cached_property
    def fingerprint(self) -> str:
        return file_digest([self._path])

    @cached_property
    def pixel_digest(self) -> str:
        def read(window: Window) -> np.ndarray:
            return np.asarray(_upright(self).crop(window))

        key = f"{self.fingerprint}-{self.orientation}"
        return remembered(key, lambda: digest_pixels(self.size, read))

    def decode(self, window: Window, step: int) -> tuple[np.ndarray, None]:
        pixels = np.asarray(_upright(self).crop(window))[::step, ::step]
        return pixels[..., np.subtract(self._bands, 1)] if self._bands else pixels, None


@lru_cache(1)  # However many scenes are open, only the last one read holds its pixels.
def _upright(scene: JpegScene) -> Image.Image:
    with _open(scene._path) as image:
        image.load()
        if scene.orientation > 1:
            ImageOps.exif_transpose(image, in_place=True)
        return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _open(path: Path) -> Iterator[JpegImageFile]:
    try:
        with JpegImageFile(path) as image:
            yield image
    except (OSError, SyntaxError) as error:
        raise unreadable(path, DAMAGED) from error
