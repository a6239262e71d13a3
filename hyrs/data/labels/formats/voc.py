"""PASCAL VOC's XML, one file an image, as DIOR, labelImg, Roboflow and CVAT write it."""

import math
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from hyrs.data.imagery.files import SUFFIXES
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels, around, enclosing
from hyrs.data.labels.formats.entry import Entry, fitted, read_lines
from hyrs.data.labels.formats.source import Source, start_of
from hyrs.data.labels.notes import Notes
from hyrs.errors import HyrsError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
ORIENTED = "Oriented Bounding Boxes"  # DIOR labels its objects a second time in this folder.
ROOT_TAG = re.compile(rb"<annotation[\s>/]")
# What to take from each corner, by the `database` that a file names. The VOC challenge counts
# pixels from 1 and includes the last; Roboflow adds 1 to all four. Other tools write the edges.
ORIGINS = {r"voc ?20\d\d": (1, 1, 0, 0), "roboflow": (1, 1, 1, 1)}


def found_in(source: Source) -> list[Entry]:
    files = [file for file in source.files(".xml") if _is_voc(file)]
    upright = [file for file in files if ORIENTED not in file.parts]
    if upright:
        source.notes.count(f"Files left out of {ORIENTED}", times=len(files) - len(upright))
    files = upright or files
    if not files:
        return []
    images, listed = source.pair(files, suffix_of=_image_suffix), _listed_splits(source.root)
    found = [
        Entry(
            image := images.get(file),
            "/".join(source.parts(file)),
            partial(read_labels, file),
            listed.get(file.stem)
            or source.folder_split(image or file)
            or source.folder_split(file),
        )
        for file in files
    ]
    unlabelled = sorted(listed.keys() - {file.stem for file in files})
    return found + [Entry(None, stem, found[0].read, listed[stem]) for stem in unlabelled]


def read_labels(path: Path, scene: Scene | None = None, notes: Notes | None = None) -> Labels:
    try:
        document = ElementTree.parse(path)
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise HyrsError(f"{path} is not readable XML: {error}.") from error
    database = document.findtext("source/database", "").lower()
    origin = next((less for key, less in ORIGINS.items() if re.search(key, database)), (0,) * 4)
    rows = []
    for number, item in enumerate(document.findall("object"), start=1):
        name = item.findtext("name", "").strip().casefold()
        try:
            box = _box(item, origin)
        except ValueError:
            box = [math.nan]
        if not name or not all(map(math.isfinite, box)):
            raise HyrsError(
                f"{path}, object {number}: expected a name, and a bndbox with the numbers "
                f"{', '.join(CORNERS)}."
            )
        rows.append((box, name, item.findtext("difficult", "").strip().lower() in ("1", "true")))
    size = [document.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
    if scene and notes and all(re.fullmatch(r"\d{1,9}(\.\d*)?", side) for side in size):
        return fitted(Labels.of(rows), list(map(float, size)), scene, path.stem, notes)
    return Labels.of(rows)


def _box(item: ElementTree.Element, origin: tuple[int, ...]) -> list[float]:
    if item.find("bndbox") is None and (turned := item.find("robndbox")) is not None:
        if turned.find("cx") is None:  # DIOR's four corners.
            tags = [
                f"{a}_{b}_{c}" for b in ("left", "right") for c in ("top", "bottom") for a in "xy"
            ]
            return enclosing([float(turned.findtext(tag, "")) for tag in tags])
        x, y, w, h, angle = (float(turned.findtext(t, "")) for t in ("cx", "cy", "w", "h", "angle"))
        return around([x - w / 2, y - h / 2, x + w / 2, y + h / 2], math.degrees(angle))
    values = (float(item.findtext(f"bndbox/{corner}", "")) for corner in CORNERS)
    box = [max(value - less, min(value, 0)) for value, less in zip(values, origin, strict=True)]
    return around(box, float(item.findtext("attributes/attribute[name='rotation']/value") or 0))


def _image_suffix(file: Path) -> str:
    """Only this much of a file's `filename` survives the renaming of both files."""
    stated = re.search(rb"(\.[A-Za-z0-9]+)\s*</filename>", start_of(file, 1024))
    suffix = stated[1].decode() if stated else ""
    return suffix if suffix.lower() in SUFFIXES else ""


def _is_voc(file: Path) -> bool:
    """In an Annotations folder even a damaged file is one, so that it is reported."""
    in_place = file.parent.name.lower() == "annotations" or "Bounding Boxes" in file.parent.name
    start = start_of(file, 1024).replace(b"\0", b"")
    return bool(ROOT_TAG.search(start)) or (in_place and b"<annotations" not in start)


def _listed_splits(root: Path) -> dict[str, tuple[str, ...]]:
    splits: dict[str, tuple[str, ...]] = {}
    for split in ("train", "val", "test"):
        for path in (root / folder / f"{split}.txt" for folder in ("ImageSets/Main", "Main")):
            for _, line in read_lines(path) if path.is_file() else ():
                name = Path(line)
                stem = name.stem if name.suffix.lower() in SUFFIXES else name.name
                splits[stem] = (*splits.get(stem, ()), split)
    return splits
