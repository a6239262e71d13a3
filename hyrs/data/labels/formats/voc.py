"""DIOR, and other data sets in the PASCAL VOC layout."""

import math
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from hyrs.data.imagery.files import is_image
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.formats.entry import Entry, by_stem, read_lines, split_in
from hyrs.errors import HyrsError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# DIOR keeps its upright boxes beside oriented ones.
FOLDERS = ("Annotations/Horizontal Bounding Boxes", "Annotations", "annotations")


def entries(root: Path) -> list[Entry]:
    """An Annotations folder, or else each file beside its image, as labelImg saves them."""
    for folder in FOLDERS:
        if files := {path.stem: path for path in (root / folder).glob("[!.]*.xml")}:
            images = by_stem(sorted([*root.glob("JPEGImages*/"), *root.glob("images/")]))
            splits = _listed_splits(root)
            return [
                Entry(
                    images.get(stem) if stem in files else None,
                    partial(read_labels, root / folder / f"{stem}.xml"),
                    splits.get(stem, ()),
                )
                for stem in sorted(files.keys() | splits.keys())
            ]
    beside = filter(is_image, sorted([*root.glob("*"), *root.glob("*/*")]))
    return [
        Entry(image, partial(read_labels, path), split_in(image.parent.relative_to(root)))
        for image in beside
        if (path := image.with_suffix(".xml")).is_file() and b"<annotation" in path.read_bytes()
    ]


def _listed_splits(root: Path) -> dict[str, tuple[str, ...]]:
    splits: dict[str, tuple[str, ...]] = {}
    for split in ("train", "val", "test"):
        for path in (root / folder / f"{split}.txt" for folder in ("ImageSets/Main", "Main")):
            for _, stem in read_lines(path) if path.is_file() else ():
                splits[stem] = (*splits.get(stem, ()), split)
    return splits


def read_labels(path: Path, scene: Scene | None = None) -> Labels:
    try:
        document = ElementTree.parse(path)
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise HyrsError(f"{path} is not readable XML: {error}.") from error
    objects = document.findall("object")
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
    size = [document.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
    if scene and all(side.isdecimal() for side in size):
        return Labels.of(rows).upright(list(map(int, size)), scene)
    return Labels.of(rows)
