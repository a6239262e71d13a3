"""Labelled images, whatever format they were read from."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import Bands, Cropped, Scene, Window
from hyrs.data.labels.boxes import CROWD, Labels


@dataclass(frozen=True)
class Sample:
    path: Path
    labels: Labels
    name: str  # Unique in its data set.
    size: tuple[int, int]
    resolution: float | None = None  # Metres a pixel.
    bands: Bands | None = None
    window: Window | None = None  # The part of the file that it is, if not all.
    scales: tuple[float, ...] = ()  # Those that the user searches it at, if they chose any.
    shared: bool = False  # Another split's objects lie among its own, and are marked as crowds.

    @property
    def has_objects(self) -> bool:
        return bool((self.labels.kinds != CROWD).any())

    @property
    def area(self) -> Window:
        """Where it lies in its file."""
        return self.window or (0, 0, *self.size)

    def open(self) -> Scene:
        scene = self.open_file()
        return Cropped(scene, self.window) if self.window else scene

    def open_file(self) -> Scene:
        """The whole image, even if this is a part."""
        return open_scene(self.path, self.bands)

    def part(self, window: Window) -> "Sample":
        x, y = self.area[:2]
        return replace(
            self,
            labels=self.labels.within(window),
            name=f"{self.name}@{window[0]},{window[1]}",
            size=(window[2] - window[0], window[3] - window[1]),
            window=(window[0] + x, window[1] + y, window[2] + x, window[3] + y),
        )

    def tiles(self, side: float) -> list["Sample"]:
        """Itself if it is no larger, or else those of its equal tiles that hold an object."""
        return [tile for tile in self.grid(side) if tile is self or tile.has_objects]

    def grid(self, side: float) -> list["Sample"]:
        """Itself if it is no larger, or else all of its equal tiles."""
        if max(self.size) <= side:
            return [self]
        xs, ys = (np.linspace(0, n, math.ceil(n / side) + 1, dtype=int).tolist() for n in self.size)
        spans = product(pairwise(ys), pairwise(xs))
        return [self.part((x1, y1, x2, y2)) for (y1, y2), (x1, x2) in spans]


@dataclass(frozen=True)
class Split:
    samples: list[Sample]
    notes: list[str]  # What was missing or repaired, for the user to read.
    made: dict[str, str] = field(default_factory=dict)  # Each name's split, if the set had none.
