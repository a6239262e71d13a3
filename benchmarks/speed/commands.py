"""The command line, against the imports that it cannot do without."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Timing, python, write_mosaic
from hyrs.data.imagery.files import find_images
from hyrs.paths import cache_dir

NEEDED = (
    "import sys; sys.modules['openvino_telemetry'] = None; "
    "import geoopt, openvino, pandas, pyarrow.parquet, rasterio, torch, typer"
)


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    def best(*arguments: object) -> float:
        times = []
        for _ in range(3):
            shutil.rmtree(cache_dir("runs"))
            times.append(python(*arguments)[0])
        return min(times)

    yield Timing(
        "hyrs --help", best("-m", "hyrs", "--help"), "import typer", best("-c", "import typer")
    )
    imports, out = best("-c", NEEDED), scratch / "found.csv"
    images = sorted(find_images([data]), key=lambda path: path.stat().st_size)
    tile = write_mosaic(scratch / "tile.tif", data, 500, 500)
    for title, image in (("a 500 px GeoTIFF", tile), ("a median image", images[len(images) // 2])):
        taken = best("-m", "hyrs", "detect", image, "--out", out)
        yield Timing(f"hyrs detect, {title}", taken, "its imports", imports)
    taken = python("-m", "hyrs", "figures", "--out", scratch / "figures")[0]
    yield Timing("hyrs figures", taken, "the imports of detect", imports)
