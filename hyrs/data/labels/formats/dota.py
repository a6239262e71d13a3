"""DOTA in its original layout. Oriented boxes are read as the upright boxes around them."""

import math
from functools import partial
from pathlib import Path

from hyrs.data.imagery.files import images_under
from hyrs.data.labels.boxes import Labels, enclosing
from hyrs.data.labels.formats.entry import Entry, read_lines, split_in
from hyrs.data.labels.formats.finder import Finder
from hyrs.data.labels.formats.source import Source
from hyrs.errors import HyrsError

HEADERS = ("imagesource:", "gsd:")
PARTS = (".", "train", "val", "test")


def found_in(source: Source) -> list[Entry]:
    found = []
    for part in PARTS:
        if folder := _label_folder(source.root / part):
            files = sorted(folder.glob("[!.]*.txt"))
            pictures = source.root / part / "images"
            finder = Finder(images_under(pictures) if pictures.is_dir() else (), pictures)
            images = finder.match((file.stem for file in files), source.notes)
            found += [
                Entry(images.get(file.stem), file.name, partial(read_labels, file), split_in(part))
                for file in files
            ]
    return found


def read_labels(path: Path, *_: object) -> Labels:
    """Read lines of `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`."""
    rows = []
    for number, line in read_lines(path):
        if line.lower().startswith(HEADERS):
            continue
        words = line.split()
        try:
            corners = [float(word) for word in words[:8]]
            name, difficult = words[8], int(words[9]) if len(words) > 9 else 0
            if len(words) > 10 or not all(map(math.isfinite, corners)):
                raise ValueError(line)
        except (ValueError, IndexError) as error:
            raise HyrsError(
                f"{path}, line {number}: expected eight coordinates, a class and a difficulty, "
                f"separated by spaces, found {line[:60]!r}."
            ) from error
        rows.append((enclosing(corners), name.casefold(), difficult > 0))
    return Labels.of(rows)


def _label_folder(part: Path) -> Path | None:
    """Version 1.5 if it is there. Its archives unpack into a folder beside the upright ones."""
    candidates = [
        *part.glob("labelTxt-v1.5/DOTA-v1.5_*[!b]/"),
        part / "labelTxt-v1.5",
        part / "labelTxt",
    ]
    return next((folder for folder in candidates if folder.is_dir()), None)
