"""Large scenes, and scenes of another resolution.

python benchmarks/scenes.py size FOLDER [--filled 1]    time and memory at 2,000 and 20,000 px
python benchmarks/scenes.py scale DATA                  what enlarging coarse pixels gains
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
import rasterio
import typer
from PIL import Image

import hyrs
from hyrs.analysis.metrics import measure
from hyrs.data.imagery import find_images, open_scene
from hyrs.data.layouts import read_split
from hyrs.evaluation import run_on
from hyrs.paths import cache_dir

TILE = 500
cli = typer.Typer()


def write_mosaic(path: Path, images: list[Path], side: int, rows: int) -> None:
    """A sparse GeoTIFF whose top rows are filled with pieces of the images."""
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 4e6)}
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "zlevel": 1, "nodata": 0}
    corners = product(range(0, rows, TILE), range(0, side, TILE))
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout) as file:
        for (y, x), image in zip(corners, cycle(images)):
            scene = open_scene(image)
            pixels = scene.read((0, 0, *np.minimum(scene.size, TILE)), (TILE, TILE)).pixels
            file.write(np.moveaxis(pixels, -1, 0), window=((y, y + TILE), (x, x + TILE)))


@cli.command()
def size(folder: Path, filled: float = 1) -> None:
    """`filled` is the share of the large scene that holds pixels."""
    images, first = find_images([folder]), None
    for side, rows in ((2000, 2000), (20_000, round(20_000 * filled / TILE) * TILE)):
        with tempfile.TemporaryDirectory() as scratch:
            scene = Path(scratch) / "scene.tif"
            write_mosaic(scene, images, side, rows)
            (Path(scratch) / "graphs").symlink_to(cache_dir("graphs"))
            command = [sys.executable, "-m", "hyrs", "detect", scene, "--out", f"{scene}.gpkg"]
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), env=os.environ | {"HYRS_CACHE": scratch}
            )
            usage = os.wait4(process.pid, 0)[2]
            seconds, megapixels = time.perf_counter() - start, side * rows / 1e6
        first = first or (seconds, megapixels)
        print(
            f"{side:,} px, {megapixels:.0f} MP filled: {seconds:.0f} s, "
            f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB; "
            f"{megapixels / first[1]:.1f}x the area in {seconds / first[0]:.1f}x the time"
        )


@cli.command()
def scale(data: Path, reduction: int = 4) -> None:
    network, coarse = hyrs.load().network, []
    with tempfile.TemporaryDirectory() as scratch:
        for sample in read_split(data, "val").samples:
            path = Path(scratch) / f"{sample.name}.png"
            Image.fromarray(sample.open().pixels).reduce(reduction).save(path)
            labels = replace(sample.labels, boxes_xyxy=sample.labels.boxes_xyxy / reduction)
            coarse.append(replace(sample, path=path, labels=labels))
        for scales in ((1,), (2, 1)):
            (runs,) = run_on([network], coarse, scales)
            score = measure(runs["full"], hyrs.Thresholds().ranked())["mAP"]
            print(f"Scales {scales}: {score:.1f} mAP")


if __name__ == "__main__":
    cli()
