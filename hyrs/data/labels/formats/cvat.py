"""CVAT's own XML for images: one file that lists them all."""

import math
from pathlib import Path
from xml.etree import ElementTree

from hyrs.data.labels.boxes import PLAIN, Labels, around, enclosing
from hyrs.data.labels.formats.entry import Entry, Listed
from hyrs.data.labels.formats.source import Source, start_of
from hyrs.data.labels.notes import Notes
from hyrs.errors import HyrsError


def found_in(source: Source) -> list[Entry]:
    found = []
    for file in source.files(".xml"):
        if (source.named or "annotations" in file.name) and b"<annotations>" in start_of(file):
            try:
                images = ElementTree.parse(file).findall("image")
            except (ElementTree.ParseError, ValueError, LookupError) as error:
                raise HyrsError(f"{file} is not readable XML: {error}.") from error
            found += source.entries(file, [_listed(image, file, source.notes) for image in images])
    return found


def _listed(image: ElementTree.Element, file: Path, notes: Notes) -> Listed:
    name, rows = image.get("name", ""), []
    try:
        size = int(image.get("width", 0)), int(image.get("height", 0))
        for shape in image:
            if shape.tag == "box":
                box = [float(shape.get(corner, "")) for corner in ("xtl", "ytl", "xbr", "ybr")]
                box = around(box, float(shape.get("rotation", 0)))
            elif shape.tag == "polygon":
                box = enclosing([*map(float, shape.get("points", "").replace(";", ",").split(","))])
            else:
                notes.count("Shapes left out for being neither boxes nor polygons", shape.tag)
                continue
            if not math.isfinite(sum(box)) or not (label := shape.get("label", "").strip()):
                raise ValueError(box)
            rows.append((box, label, PLAIN))
    except ValueError:
        fault = f"{file}, image {name}: each shape needs a label, and numbers for its corners."
        return Listed(name, (0, 0), Labels.of([]), fault=fault)
    return Listed(name, size, Labels.of(rows))
