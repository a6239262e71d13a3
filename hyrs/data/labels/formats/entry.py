"""What every format's reader gives, and the reading that they share."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyrs.data.imagery.files import images_under
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.errors import HyrsError

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Entry:
    """One image of a data set. Its labels are read only if its split is asked for."""

    image: Path | None  # None if it is missing, or its labels are.
    read: Callable[[Scene], Labels]
    splits: tuple[str, ...] = ()
    resolution: float | None = None  # For images that do not state their own.
    tile: int | None = None  # If set, only the tiles of this size that hold a label count.


def split_in(path: Path) -> tuple[str, ...]:
    """The split that a relative path names last, as in valid/ or instances_train2017.json."""
    words = re.findall(r"[a-z]+", str(path).lower())
    return tuple(SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS)[-1:]


def by_stem(folders: Iterable[Path]) -> dict[str, Path]:
    """The images that label files of the same name may belong to."""
    found: dict[str, Path] = {}
    for path in (path for folder in folders for path in images_under(folder)):
        if (first := found.setdefault(path.stem, path)) != path:
            raise HyrsError(f"{first} and {path} would share one label file. Rename or move one.")
    return found


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HyrsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise HyrsError(f"Cannot read {path}: {error.strerror}.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a text file that are not blank."""
    lines = enumerate(read_text(path).splitlines(), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def parse_json(data: bytes, name: object) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise HyrsError(f"{name} is not readable JSON: {error}.") from error
