"""Labelled images, whatever layout they were read from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hyrs.errors import HyrsError

UNKNOWN = "unknown"
SYNONYMS = {"plane": "airplane", "baseballfield": "baseballdiamond"}  # Between the benchmarks.


@dataclass(frozen=True)
class Labels:
    boxes_xyxy: np.ndarray  # [labels, 4] float32, in pixels
    names: tuple[str, ...]
    difficult: np.ndarray  # Trained on, but left out of scoring.

    @classmethod
    def of(cls, rows: Iterable[tuple[Sequence[float], str, bool]]) -> "Labels":
        rows = list(rows)
        boxes = np.array([box for box, _, _ in rows], np.float32).reshape(-1, 4)
        difficult = np.array([flag for _, _, flag in rows], bool)
        return cls(boxes, tuple(name for _, name, _ in rows), difficult)

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(
            np.concatenate([self.boxes_xyxy, other.boxes_xyxy]),
            self.names + other.names,
            np.concatenate([self.difficult, other.difficult]),
        )

    def where(self, keep: Sequence[bool] | np.ndarray) -> "Labels":
        indices = np.flatnonzero(keep)
        names = tuple(self.names[index] for index in indices)
        return Labels(self.boxes_xyxy[indices], names, self.difficult[indices])

    def only(self, classes: Sequence[str]) -> "Labels":
        return self.where([name in classes for name in self.names])

    def renamed(self, classes: Sequence[str]) -> "Labels":
        """Spell names as `classes` does: storagetank and Storage-Tank are storage tank."""
        spelling = {class_key(name): name for name in classes}
        return replace(self, names=tuple(spelling.get(class_key(n), n) for n in self.names))

    def clipped(self, width: float, height: float) -> "Labels":
        """Cut boxes to the image, and drop those left with no area."""
        boxes = self.boxes_xyxy.clip(0, np.array([width, height] * 2, np.float32))
        return replace(self, boxes_xyxy=boxes).where((boxes[:, 2:] - boxes[:, :2]).min(1) > 0)


@dataclass(frozen=True)
class Sample:
    path: Path
    labels: Labels


@dataclass(frozen=True)
class Split:
    samples: list[Sample]
    notes: list[str]  # What was missing or repaired, for the user to read.


def class_key(name: str) -> str:
    key = re.sub(r"[\s_-]", "", name.casefold())
    return SYNONYMS.get(key, key)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a text file that are not blank."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise HyrsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise HyrsError(f"Cannot read {path}: {error.strerror}.") from error
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
