"""What every format's reader gives, and the reading that they share."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.notes import Notes
from hyrs.errors import HyrsError

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
CLASS_FIELDS = ("label", "class", "classname", "labelname", "categoryname", "category")
SHARES = (1, 1)  # The size that labels are drawn on when they are shares of the image.


@dataclass(frozen=True)
class Entry:
    """What one file says of one image. The labels are read only if their split is asked for."""

    image: Path | None  # None if it is missing, or its labels are.
    name: str  # What to call it if so.
    read: Callable[[Scene, Notes], Labels]
    splits: tuple[str, ...] = ()
    resolution: float | None = None  # For images that do not state their own.
    partial: bool = False  # The labels may cover just a part of the image.


@dataclass(frozen=True)
class Listed:
    """An image in a file that lists many."""

    file_name: str
    size: tuple[int, int]  # That the labels were drawn on, or 0, 0 if the file does not say.
    labels: Labels
    scores: Sequence[float] = field(default=(), kw_only=True)  # One a label, for detections.
    fault: str = field(default="", kw_only=True)  # Why its labels cannot be used.
    fingerprint: str = field(default="", kw_only=True)  # Of its content, in files that HyRS wrote.
    copy: str = field(default="", kw_only=True)  # Where HyRS keeps it, if it was uploaded.

    def read(self, scene: Scene, notes: Notes) -> Labels:
        if self.fault:
            raise HyrsError(self.fault)
        return fitted(self.labels, self.size, scene, self.file_name, notes)


def fitted(
    labels: Labels, drawn_on: Sequence[float], scene: Scene, name: object, notes: Notes
) -> Labels:
    """Labels on the image as it is, where their file records another size for it."""
    (wide, tall), (width, height) = drawn_on, scene.size
    if min(wide, tall) <= 0 or (wide, tall) == (width, height) or not len(labels):
        return labels
    sizes = f"{name} is {width} x {height}, not {wide:g} x {tall:g}"
    reach, swapped = labels.boxes_xyxy[:, 2:].max(axis=0) - 2, (tall, wide) == (width, height)
    if swapped and scene.orientation > 4:
        return labels.upright(drawn_on, scene)
    if swapped or (reach > np.multiply(drawn_on, 1.1)).any():
        if (reach > scene.size).any():
            raise HyrsError(f"{sizes} as its labels say, and they do not fit it. Check both.")
        notes.count("Images whose recorded size is wrong, so that their boxes stay", sizes)
        return labels
    if scene.orientation > 4 and (wide - tall) * (width - height) < 0:  # Resized and turned.
        turned = _scaled(labels, height / wide, width / tall).upright((height, width), scene)
    else:
        turned = _scaled(labels, width / wide, height / tall)
    if (wide, tall) != SHARES:
        notes.count("Images labelled at another size, whose boxes were scaled", sizes)
    return turned


def _scaled(labels: Labels, across: float, down: float) -> Labels:
    return replace(labels, boxes_xyxy=labels.boxes_xyxy * np.array([across, down] * 2, np.float32))


@lru_cache(4096)
def split_in(*parts: str) -> tuple[str, ...]:
    """The split that a relative path names last, as in valid/ or instances_train2017.json."""
    words = re.findall(r"[a-z]+", "/".join(parts).lower())
    return tuple(SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS)[-1:]


def field_key(name: object) -> str:
    """Class Name, class_name and CLASSNAME are one field."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def class_field(columns: Mapping[str, Sequence[Any]], last: Sequence[str] = ()) -> str | None:
    """The field that holds the class. Names are preferred to the numbers that stand for them."""
    present = [key for key in CLASS_FIELDS if key in columns]
    present = present or [key for key in last if key in columns]
    worded = (k for k in present if any(re.search(r"[^\d\s.,-]", text(v)) for v in columns[k]))
    return next(worded, present[0] if present else None)


def text(value: object) -> str:
    """A field's value as a name: empty if it is missing, and 1 rather than 1.0."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value).strip()


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise HyrsError(f"Cannot read {path}: {error.strerror}.") from error


def decode_text(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise HyrsError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a text file that are not blank."""
    lines = enumerate(decode_text(read_bytes(path), path).splitlines(), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def parse_json(data: bytes, name: object) -> Any:
    try:
        return json.loads(data)
    except RecursionError as error:
        raise HyrsError(f"{name} is nested too deeply to hold labels.") from error
    except ValueError as error:
        raise HyrsError(f"{name} is not readable JSON: {error}.") from error
