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

    def open(self) -> Scene:
        scene = open_scene(self.path, self.bands)
        return Cropped(scene, self.window) if self.window else scene

    def part(self, window: Window) -> "Sample":
        x, y = self.window[:2] if self.window else (0, 0)
        return replace(
            self,
            labels=self.labels.within(window),
            name=f"{self.name}@{window[0]},{window[1]}",
            size=(window[2] - window[0], window[3] - window[1]),
            window=(window[0] + x, window[1] + y, window[2] + x, window[3] + y),
        )

    def tiles(self, side: float) -> list["Sample"]:
        """Itself if it is no larger, or else those of its equal tiles that hold an object."""
        if max(self.size) <= side:
            return [self]
        xs, ys = (np.linspace(0, n, math.ceil(n / side) + 1, dtype=int).tolist() for n in self.size)
        spans = product(pairwise(ys), pairwise(xs))
        parts = (self.part((x1, y1, x2, y2)) for (y1, y2), (x1, x2) in spans)
        return [part for part in parts if (part.labels.kinds != CROWD).any()]


@dataclass(frozen=True)
class Split:
    samples: list[Sample]
    notes: list[str]  # What was missing or repaired, for the user to read.
    made: dict[str, str] = field(default_factory=dict)  # Each name's split, if the set had none.
