"""Turn users' files, folders and arrays into scenes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from hyrs.data.scene import DAMAGED, Scene, check_size, from_bands
from hyrs.errors import HyrsError

SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2")


def read_scene(path: Path) -> Scene:
    with _naming(path):
        if _is_plain_jpeg(path):
            with _open_jpeg(path) as image:
                check_size(*image.size)
                return Scene(np.array(ImageOps.exif_transpose(image).convert("RGB")))
        from hyrs.data.raster import read_raster  # Training on JPEGs needs no GIS package.

        return read_raster(path)


def image_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_scene` would give, from the header alone."""
    with _naming(path):
        if _is_plain_jpeg(path):
            with _open_jpeg(path) as image:
                on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                return (image.height, image.width) if on_its_side else image.size
        from hyrs.data.raster import open_raster

        with open_raster(path) as source:
            return source.width, source.height


def scene_from_array(array: np.ndarray) -> Scene:
    """Accept [height, width] grey, or [height, width, bands] with red, green and blue first."""
    bands = array[..., None] if array.ndim == 2 else array
    if bands.ndim != 3 or bands.shape[-1] not in (1, 3, 4) or bands.size == 0:
        raise HyrsError(
            f"Cannot read an array of shape {array.shape}. Give (height, width) or "
            "(height, width, 3); for bands first, use numpy.moveaxis(array, 0, -1)."
        )
    try:
        check_size(bands.shape[1], bands.shape[0])
        return from_bands(bands[..., :3])
    except HyrsError as error:
        raise HyrsError(f"Cannot read the array: {error}") from error


def find_images(inputs: Iterable[Path], per_folder: int | None = None) -> list[Path]:
    """The named files, and the images at any depth of the named folders, each once."""
    found: list[Path] = []
    for path in inputs:
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(islice(filter(_is_image, path.rglob("*")), per_folder))
        if not inside:
            raise HyrsError(f"No images in {path}. HyRS reads {', '.join(SUFFIXES)} files.")
        found += inside
    return list(dict.fromkeys(found))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except HyrsError as error:
        raise HyrsError(f"Cannot read {path}: {error}") from error
    except OSError as error:
        raise HyrsError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _is_plain_jpeg(path: Path) -> bool:
    """GDAL keeps a JPEG's CRS in a sidecar; without one, the file has no place on Earth."""
    sidecar = Path(f"{path}.aux.xml")
    with path.open("rb") as file:
        is_jpeg = file.read(2) == b"\xff\xd8"
    return is_jpeg and not (sidecar.exists() and b"<SRS" in sidecar.read_bytes())


@contextmanager
def _open_jpeg(path: Path) -> Iterator[JpegImageFile]:
    try:
        with JpegImageFile(path) as image:
            yield image
    except (OSError, SyntaxError) as error:
        raise HyrsError(DAMAGED) from error
