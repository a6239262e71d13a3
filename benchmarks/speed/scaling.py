"""How the time and the memory of `hyrs detect` grow with the images, and with the area."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Timing, python, write_mosaic
from hyrs.data.imagery.files import find_images
from hyrs.data.labels.formats import nwpu
from hyrs.paths import cache_dir


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    images = find_images([nwpu.find_root(data) or data])
    few, many = images[:40:10], images[:40]
    yield _compared(f"{len(many)} images", many, f"{len(few)} images", few, scratch)


def large_scene(data: Path, scratch: Path) -> Iterator[Timing]:
    """The large scene has ten times the filled area of the small one, and then a hundred."""
    source = nwpu.find_root(data) or data
    small = [write_mosaic(scratch / "small.tif", source, 2000, 2000)]
    for rows in (2000, 20_000):
        large = [write_mosaic(scratch / "large.tif", source, 20_000, rows)]
        yield _compared(f"20,000 px, {rows // 50} MP filled", large, "2,000 px", small, scratch)


def _compared(what: str, large: list[Path], reference: str, small: list[Path], out: Path) -> Timing:
    def detect(inputs: list[Path]) -> tuple[float, float]:
        shutil.rmtree(cache_dir("runs"))
        return python("-m", "hyrs", "detect", *inputs, "--out", out / "found.parquet")

    detect(small[:1])  # Compiles the backbone.
    (base, base_peak), (taken, peak) = detect(small), detect(large)
    memory = f"peak {peak:.2f} GB against {base_peak:.2f} GB"
    return Timing(f"hyrs detect, {what}", taken, reference, base, memory)
