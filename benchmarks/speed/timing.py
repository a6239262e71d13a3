"""What the speed benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path

import numpy as np
import rasterio

from hyrs.data.imagery.files import find_images, open_scene

TILE = 500
# A child's peak memory starts at its parent's, so a small process has to start it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Timing:
    what: str
    seconds: float
    reference: str
    reference_seconds: float
    note: str = ""

    def __str__(self) -> str:
        ratio = self.seconds / self.reference_seconds
        against = f"{self.reference} ({self.reference_seconds:.3f} s)"
        relation = f"{ratio:.2f}x" if ratio >= 1 else f"{1 / ratio:.2f}x as fast as"
        return f"{self.what:<52}{self.seconds:8.3f} s  {relation} {against} {self.note}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a new process."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    taken, peak = map(float, subprocess.check_output(command).split())
    return taken, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def write_mosaic(path: Path, data: Path, side: int, rows: int) -> Path:
    """A sparse GeoTIFF whose top rows are filled with pieces of the data's images."""
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.6, 0, 5e5, 0, -0.6, 4e6)}
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "zlevel": 1, "nodata": 0}
    corners = product(range(0, rows, TILE), range(0, side, TILE))
    images = np.random.default_rng([side, rows]).permutation(np.array(find_images([data])))
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout) as file:
        for (y, x), image in zip(corners, cycle(images)):
            scene = open_scene(image)
            pixels = scene.read((0, 0, *np.minimum(scene.size, TILE)), (TILE, TILE)).pixels
            file.write(np.moveaxis(pixels, -1, 0), window=((y, y + TILE), (x, x + TILE)))
    return path
