"""DIOR, and other data sets in the PASCAL VOC layout."""

import math
from pathlib import Path
from xml.etree import ElementTree

from hyrs.data.dataset import Labels, read_lines
from hyrs.errors import HyrsError

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find_root(folder: Path) -> Path | None:
    return folder if (folder / "Annotations").is_dir() and image_folders(folder) else None


def label_files(root: Path) -> dict[str, Path]:
    horizontal = root / "Annotations" / "Horizontal Bounding Boxes"  # DIOR also has oriented ones.
    folder = horizontal if horizontal.is_dir() else root / "Annotations"
    return {path.stem: path for path in folder.glob("[!.]*.xml")}


def image_folders(root: Path) -> list[Path]:
    return sorted(root.glob("JPEGImages*/"))


def split_stems(root: Path, split: str) -> list[str] | None:
    for folder in (root / "ImageSets" / "Main", root / "Main"):
        if folder.is_dir():
            return [line for _, line in read_lines(folder / f"{split}.txt")]
    return None


def read_labels(path: Path) -> Labels:
    try:
        objects = ElementTree.parse(path).findall("object")
    except (ElementTree.ParseError, OSError, ValueError) as error:
        raise HyrsError(f"{path} is not readable XML: {error}.") from error
    rows = []
    for number, item in enumerate(objects, start=1):
        name = item.findtext("name", "").strip().casefold()
        try:
            box = [float(item.findtext(f"bndbox/{corner}", "")) for corner in CORNERS]
        except ValueError:
            box = [math.nan]
        if not name or not all(map(math.isfinite, box)):
            raise HyrsError(
                f"{path}, object {number}: expected a name, and a bndbox with the numbers "
                f"{', '.join(CORNERS)}."
            )
        rows.append((box, name, item.findtext("difficult", "").strip().lower() in ("1", "true")))
    return Labels.of(rows)
