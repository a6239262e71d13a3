"""Find users' images, and open them as scenes."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from hyrs.data.imagery.jpeg import JpegScene
from hyrs.data.imagery.scene import Bands, Scene, unreadable
from hyrs.errors import HyrsError

SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2")
SIDECARS = (".prj", ".wld", ".tfw", ".pgw", ".jgw", ".j2w")  # A CRS and world files: plain numbers.


def open_scene(path: Path, bands: Bands | None = None) -> Scene:
    """Only the header is read here."""
    try:
        if _is_plain_jpeg(path) and not (photograph := JpegScene(path, bands)).streams_better:
            return photograph
    except OSError as error:
        raise unreadable(path, f"{error.strerror}. Check the path.") from error
    from hyrs.data.imagery.raster import RasterScene  # Training on JPEGs needs no GIS package.

    return RasterScene(path, bands)


def parse_bands(text: str | None) -> Bands | None:
    try:
        return tuple(map(int, (text or "").replace(",", " ").split())) or None
    except ValueError as error:
        raise HyrsError(f"Give bands as numbers, such as 5,3,2, not '{text}'.") from error


def find_images(inputs: Iterable[Path], per_folder: int | None = None) -> list[Path]:
    """The named files, and the images at any depth of the named folders, each once."""
    found: list[Path] = []
    for path in inputs:
        inside = images_under(path, per_folder) if path.is_dir() else [path]
        if not inside:
            raise HyrsError(f"No images in {path}. HyRS reads {', '.join(SUFFIXES)} files.")
        found += inside
    return list(dict.fromkeys(found))


def images_under(folder: Path, limit: int | None = None) -> list[Path]:
    return sorted(islice(filter(is_image, folder.rglob("*")), limit))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def _is_plain_jpeg(path: Path) -> bool:
    """A JPEG's CRS is in a sidecar; without one, the file has no place on Earth."""
    with path.open("rb") as file:
        is_jpeg = file.read(2) == b"\xff\xd8"
    if not is_jpeg or any(path.with_suffix(suffix).exists() for suffix in (".prj", ".PRJ")):
        return False
    notes = Path(f"{path}.aux.xml")
    return not (notes.exists() and b"<SRS" in notes.read_bytes())
