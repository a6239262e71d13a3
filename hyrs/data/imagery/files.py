"""Open users' images as scenes."""

import math
import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from hyrs.data.imagery import vrt
from hyrs.data.imagery.folders import (
    COMPANIONS,
    SIDECARS,
    SUFFIXES,
    images_under,
    is_image,
    survey_images,
)
from hyrs.data.imagery.jpeg import MAX_WHOLE, WHOLE, JpegScene
from hyrs.data.imagery.scene import Bands, Scene, Unreadable, unreadable
from hyrs.errors import HyrsError

__all__ = [
    "SIDECARS",
    "SUFFIXES",
    "check_local",
    "find_images",
    "images_under",
    "is_image",
    "may_be_placed",
    "open_scene",
    "parse_bands",
    "parts_of",
    "release",
    "survey_images",
]

PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".ppm", ".pgm")
URL = re.compile(r"[/\\]vsi|[a-z][\w+.-]+:[/\\]", re.IGNORECASE)  # A Path keeps one of two slashes.


def open_scene(path: Path, bands: Bands | None = None) -> Scene:
    """Only the start of the file is read here, and it is not kept open."""
    check_local(path)
    try:
        with path.open("rb") as file:
            is_jpeg = file.read(3) == b"\xff\xd8\xff"
        return _open_jpeg(path, bands) if is_jpeg else _open_raster(path, bands)
    except OSError as error:
        raise unreadable(path, f"{error.strerror}. Check the path.") from error


def check_local(name: str | Path) -> None:
    if URL.match(str(name).strip()) and not Path(name).exists():
        shown = re.sub(r":[/\\]+", "://", str(name), count=1)
        raise unreadable(shown, "URLs are not supported. Download the file, and give its path.")


def find_images(inputs: Iterable[Path], per_folder: int | None = None) -> list[Path]:
    return survey_images(inputs, per_folder).images


def parts_of(path: Path) -> list[Path]:
    """Every file that reading this image may depend on, including those that are not there."""
    files = [path, *(vrt.sources(path) if vrt.is_vrt(path) else ())]
    return files + [
        file.parent / f"{start}{end}"
        for file in files
        for start in (file.stem, file.name)
        for end in COMPANIONS
    ]


def may_be_placed(path: Path) -> bool:
    """Without opening it. Ordinary pictures have no room for a CRS."""
    return path.suffix.lower() not in PICTURES or _has_crs(path)


def release(folder: Path) -> None:
    """Close every scene in a folder, since Windows cannot delete a file that is open."""
    from hyrs.data.imagery.raster import open_scenes

    for scene in open_scenes():
        if scene.path.resolve().is_relative_to(folder.resolve()):
            scene.close()


def parse_bands(text: str | None) -> Bands | None:
    try:
        return tuple(map(int, (text or "").replace(",", " ").split())) or None
    except ValueError as error:
        raise HyrsError(f"Give bands as numbers, such as 5,3,2, not '{text}'.") from error


def _open_raster(path: Path, bands: Bands | None) -> Scene:
    from hyrs.data.imagery.raster import RasterScene  # Training on JPEGs needs no GIS package.

    return RasterScene(path, bands)


def _open_jpeg(path: Path, bands: Bands | None) -> Scene:
    """Pillow and GDAL decode to different pixels, so a CRS alone must not change the reader."""
    if not _has_crs(path) and not (photograph := JpegScene(path, bands)).streams_better:
        return photograph
    from hyrs.data.imagery.placing import place_file

    try:
        with closing(_open_raster(path, bands)) as scene:
            values, valid = scene.decode((0, 0, 1, 1), 1)
    except Unreadable:  # GDAL also stops at what is harmless, such as stray bytes in the header.
        photograph = JpegScene(path, bands, *place_file(path))
        if math.prod(photograph.size) > MAX_WHOLE:
            raise
        return photograph
    needs_gdal = math.prod(scene.size) > WHOLE or valid is not None or values.dtype != "uint8"
    return scene if needs_gdal else JpegScene(path, bands, scene.georeference, scene.unplaced)


def _has_crs(path: Path) -> bool:
    """A JPEG's CRS is in a sidecar; without one, the file has no place on Earth."""
    if any(path.with_suffix(suffix).exists() for suffix in (".prj", ".PRJ")):
        return True
    notes = Path(f"{path}.aux.xml")
    return notes.exists() and bool(re.search(b"<SRS|<GCPList", notes.read_bytes()))
