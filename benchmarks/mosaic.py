"""How `hyrs detect` grows with the tiles of a mosaic, and what an area saves.

python -m benchmarks.mosaic FOLDER_OF_IMAGES
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import shapely

from benchmarks.speed.timing import python
from hyrs.data.imagery.files import find_images, open_scene
from hyrs.paths import cache_dir

SIDE, METRES = 256, 0.5
CORNER = rasterio.Affine(METRES, 0, 500_000, 0, -METRES, 4_000_000)
GRIDS = ((10, 20), (40, 50))


def write_tiles(folder: Path, pictures: list[np.ndarray], rows: int, columns: int) -> Path:
    folder.mkdir()
    for number, (row, column) in enumerate(np.ndindex(rows, columns)):
        place = CORNER @ rasterio.Affine.translation(SIDE * column, SIDE * row)
        path = folder / f"{row}-{column}.tif"
        with rasterio.open(path, "w", "GTiff", SIDE, SIDE, 3, "EPSG:32633", place, "uint8") as file:
            file.write(np.moveaxis(pictures[number % len(pictures)], -1, 0))
    return folder


def write_area(path: Path, pixels: int) -> Path:
    shape = shapely.box(*CORNER @ (0, pixels), *CORNER @ (pixels, 0))
    feature = {"type": "Feature", "geometry": shape.__geo_interface__, "crs": "EPSG:32633"}
    path.write_text(json.dumps(feature))
    return path


def main(images: Path, scratch: Path) -> None:
    def report(what: str, *arguments: str | Path) -> None:
        shutil.rmtree(cache_dir("runs"))
        seconds, peak = python("-m", "hyrs", "detect", *arguments, "--out", scratch / "a.parquet")
        print(f"| {what} | {seconds:.1f} | {peak:.2f} |")

    scenes = map(open_scene, find_images([images])[:100])
    pictures = [scene.read(size=(SIDE, SIDE)).pixels for scene in scenes]
    print("| Tiles | Seconds | Peak GB |\n|---|---|---|")
    for rows, columns in GRIDS:
        tiles = write_tiles(scratch / str(rows), pictures, rows, columns)
        report(f"{rows * columns:,}, joined", tiles)
        report(f"{rows * columns:,}, each alone", tiles, "--join", "none")
    area = write_area(scratch / "area.geojson", 5 * SIDE)
    report(f"25 of {rows * columns:,}, by an area", tiles, "--area", area)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
