"""Which files show the same picture, and how to keep what was learned from out of a score."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from hyrs.data.labels.boxes import CROWD
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.notes import Notes
from hyrs.geometry.overlap import share_inside

# Roboflow's augmented copies, and the tiles of DOTA's tools: SCENE__SCALE__X___Y.
COPY = re.compile(r"(.+?)(?:[_.-](?:jpe?g|png|tiff?|bmp|webp))?\.rf\.\w+.*", re.IGNORECASE)
TILE = re.compile(r"(.+?)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
# Endings that suggest a common source. That is enough to keep files together, not to drop one.
VARIANT = re.compile(
    r"(?<=.)(__.*|[ _-]+(copy|aug(mented)?|[hv]?flip(ped)?|rot(ated?)?|tile|patch|crop)[\d _-]*)$",
    re.IGNORECASE,
)
EVERYWHERE = np.array([[-1e9, -1e9, 1e9, 1e9]])
MAX_SCALE = 16  # A larger number in a tile's name is its size, and the scale is 1.


@dataclass(frozen=True)
class Origin:
    """What a file's name says of the picture that it was made from."""

    picture: str
    kind: str  # whole, copy or tile
    corner: tuple[int, int] = (0, 0)
    scale: float = 1

    @classmethod
    def of(cls, name: str) -> "Origin":
        stem = PurePath(name).stem
        if copy := COPY.fullmatch(stem):
            return cls(copy[1], "copy")
        if tile := TILE.fullmatch(stem):
            scale = float(tile[2]) if 0 < float(tile[2]) <= MAX_SCALE else 1
            return cls(tile[1], "tile", (int(tile[3]), int(tile[4])), scale)
        return cls(stem, "whole")


def family(name: str) -> str:
    """Equal for files that must stay on one side of a split that HyRS makes."""
    return VARIANT.sub("", Origin.of(name).picture)


class Relatives:
    """Files that were learned from, found again by the names of their copies and tiles."""

    def __init__(self, one_set: bool) -> None:
        """Only within one data set is 001.jpg surely the source of 001_jpg.rf.HASH.jpg."""
        self._kin = {("copy", "copy"), ("tile", "tile"), ("tile", "whole"), ("whole", "tile")}
        self._kin |= {("copy", "whole"), ("whole", "copy")} if one_set else set()
        self._used: dict[str, list[tuple[Origin, Callable[[], np.ndarray]]]] = defaultdict(list)

    def add(self, name: str, areas: Callable[[], np.ndarray]) -> None:
        """`areas` is called only if the file has a relative."""
        origin = Origin.of(name)
        self._used[origin.picture].append((origin, areas))

    def areas_in(self, name: str) -> list[np.ndarray]:
        """Theirs, in the pixels of this file."""
        mine, found = Origin.of(name), []
        for other, areas in self._used.get(mine.picture, ()):
            if (mine.kind, other.kind) not in self._kin:
                continue
            if "copy" in (mine.kind, other.kind):  # It may be flipped, turned or cropped.
                return [EVERYWHERE]
            in_scene = (areas() + other.corner * 2) / other.scale
            found.append(in_scene * mine.scale - mine.corner * 2)
        return found


def held_out(
    samples: Iterable[Sample],
    used: Callable[[Sample], Sequence[np.ndarray]],
    cause: str,
    notes: Notes,
) -> list[Sample]:
    """Without the areas of their files that `used` gives. Objects there are no longer scored."""
    kept = []
    for sample in samples:
        if not (parts := used(sample)):
            kept.append(sample)
            continue
        areas = np.concatenate(parts) - np.tile(sample.area[:2], 2)
        cover = share_inside(np.array([0, 0, *sample.size]), areas)
        labels, known = sample.labels, np.zeros(len(sample.labels), bool)
        for area in areas[cover > 0]:
            known |= share_inside(labels.boxes_xyxy, area) > 0.5
        known &= labels.kinds != CROWD
        rest = replace(sample, labels=labels.ignoring(known))
        if cover.max(initial=0) > 0.9 or (known.any() and not rest.has_objects):
            notes.count(f"Images left out because {cause}", sample.name)
        else:
            notes.count(f"Objects not scored because {cause}", sample.name, known.sum())
            kept.append(rest)
    return kept
