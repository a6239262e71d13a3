"""NWPU VHR-10 in its original layout, divided by this project's split."""

import os
import re
from functools import partial
from pathlib import Path

from hyrs.data.imagery.files import images_under
from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.data.labels.formats.entry import Entry, read_lines
from hyrs.data.labels.formats.finder import Finder
from hyrs.data.labels.formats.source import Source
from hyrs.errors import HyrsError
from hyrs.paths import home_dir

# In the order of the data set's class ids, which start at 1.
CLASSES = (
    "airplane",
    "ship",
    "storage tank",
    "baseball diamond",
    "tennis court",
    "basketball court",
    "ground track field",
    "harbor",
    "bridge",
    "vehicle",
)
IMAGES = "positive image set"
LABELS = "ground truth"
ARCHIVE_FOLDER = "NWPU VHR-10 dataset"
RESOLUTION = 0.5  # Metres a pixel of its finer Google Earth images. The files do not state it.

_NUMBER = r"(-?\d+(?:\.\d*)?)"
_LINE = re.compile(rf"\({_NUMBER},{_NUMBER}\),\({_NUMBER},{_NUMBER}\),(\d+),?")


def download_dir() -> Path:
    return home_dir() / "datasets"


def find_root(folder: Path) -> Path | None:
    """The data set's root, given itself or a folder of data sets."""
    candidates = [folder, folder / "nwpu", folder / ARCHIVE_FOLDER]
    return next((c for c in candidates if (c / IMAGES).is_dir() and (c / LABELS).is_dir()), None)


def installed_root() -> Path | None:
    """The copy under `HYRS_DATA`, or else the downloaded one."""
    folder = os.environ.get("HYRS_DATA")
    return (find_root(Path(folder)) if folder else None) or find_root(download_dir())


def found_in(source: Source) -> list[Entry]:
    if (root := find_root(source.root)) is None:
        return []
    files = {path.stem: path for path in (root / LABELS).glob("[!.]*.txt")}
    images = Finder(images_under(root / IMAGES), root / IMAGES).match(files, source.notes)
    splits = {stem: (split,) for split in ("train", "val", "test") for stem in split_stems(split)}
    if not files.keys() <= splits.keys():  # Other imagery in this layout.
        splits = {}
    return [
        Entry(
            images.get(stem),
            stem,
            partial(read_labels, root / LABELS / f"{stem}.txt"),
            splits.get(stem, ()),
            RESOLUTION if splits else None,
        )
        for stem in sorted(splits or files)
    ]


def split_stems(split: str) -> list[str]:
    return (Path(__file__).parent / "splits" / f"nwpu-{split}.txt").read_text().split()


def read_labels(path: Path, *_: object) -> Labels:
    """Read lines of `(x1,y1),(x2,y2),class`."""
    rows = []
    for number, line in read_lines(path):
        match = _LINE.fullmatch(re.sub(r"\s*([(),])\s*", r"\1", line))
        if match is None or not 1 <= int(match[5]) <= len(CLASSES):
            raise HyrsError(
                f"{path}, line {number}: expected (x1,y1),(x2,y2),class with a class from 1 to "
                f"{len(CLASSES)}, found {line[:60]!r}."
            )
        rows.append((list(map(float, match.groups()[:4])), CLASSES[int(match[5]) - 1], PLAIN))
    return Labels.of(rows)
