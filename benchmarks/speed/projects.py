"""The app's time and peak memory on large projects: 2,000 images, and one 20,000 px scene.

    python -m benchmarks.speed.projects [--density 3] [--data DATA]

By default no network runs: the images are blank, and their runs are put together from the stored
run of nwpu-8 on NWPU val, with `density` times its proposals. With --data, the images are made
from that folder's and are really searched, in the process that is measured. That takes a while.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
import rasterio
import typer

from benchmarks.speed.timing import seconds, write_mosaic
from hyrs import Thresholds
from hyrs.analysis.run import RunImage, Runs, merge
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.config import FULL
from hyrs.data.imagery.files import find_images
from hyrs.paths import DEFAULT_MODEL, VAL_RUN, model_dir
from hyrs.project import Project, review

IMAGES, SIDE = 2000, 20_000
TILE = 800  # About the size of an NWPU image.
HOME = Path(__file__).parents[2] / "app" / "Home.py"


def main(density: int = 1, data: Path | None = None, project: str | None = None) -> None:
    if project:
        return _use(Project.open(project))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HYRS_HOME"] = folder
        for make in (_many_images, _one_scene):
            path = make(Path(folder), data and data.absolute())
            made = Project.create([path], model=DEFAULT_MODEL if data else "nwpu-8")
            count = "" if data else f", {_fabricate(made, density):,} proposals"
            print(f"{made.name}{count}", flush=True)
            command = [sys.executable, "-m", "benchmarks.speed.projects", "--project", made.id]
            subprocess.run(command, check=True)
    return None


def _use(project: Project) -> None:
    from streamlit.testing.v1 import AppTest

    app = AppTest.from_file(str(HOME), default_timeout=3600)
    app.query_params["project"] = project.id

    def visit(page: str) -> None:
        app.switch_page(f"../pages/{page}.py").run()
        if problems := [*app.exception, *app.error]:
            raise SystemExit(problems[0].value)

    def decide() -> None:
        with project.edit("one") as edit:
            edit.accept(review.doubtful(project, app.session_state["class"])[:1])
        app.run()

    def show_everything() -> None:
        project.configure(thresholds=Thresholds().ranked())
        visit("overview")

    steps: dict[str, Callable[[], object]] = {
        "Search": project.detect,
        "Home, after a restart": app.run,
        "Home again": app.run,
        "Home, another confidence": lambda: app.slider(key="score").set_value(0.2).run(),
        "Home, another τρ": lambda: app.slider(key="radius").set_value(0.4).run(),
        "Discover": lambda: visit("discover"),
        "Review": lambda: visit("review"),
        "A verdict, and Review again": decide,
        "Likely misses": lambda: review.likely_misses(project, app.session_state["class"]),
        "Map": lambda: visit("map"),
        "Poincaré disk": lambda: visit("disk"),
        "Home, with no thresholds": show_everything,
    }
    for name, step in steps.items():
        print(f"  {name:<30}{seconds(step):8.2f} s   peak so far {_peak():.2f} GB", flush=True)


def _peak() -> float:
    """On Linux. `getrusage` would count the memory of the process that started this one."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def _many_images(home: Path, data: Path | None) -> Path:
    (folder := home / f"{IMAGES} images").mkdir()
    for number, source in zip(range(IMAGES), cycle(find_images([data]) if data else [None])):
        if source:  # Copies share a run, so each of the data's images is searched once.
            shutil.copyfile(source, folder / f"{number:04}{source.suffix}")
        else:
            _blank(folder, TILE, number)
    return folder


def _one_scene(home: Path, data: Path | None) -> Path:
    return write_mosaic(home / "scene.tif", data, SIDE, SIDE) if data else _blank(home, SIDE, 0)


def _blank(folder: Path, side: int, number: int) -> Path:
    east, south = np.multiply(divmod(number, 50), 0.6 * side)
    corner = rasterio.Affine(0.6, 0, 5e5 + east, 0, -0.6, 4e6 - south)
    place = {"crs": "EPSG:32633", "transform": corner}
    path, layout = folder / f"{side} px {number}.tif", {"tiled": True, "sparse_ok": True}
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", **place, **layout) as file:
        file.write(np.full((3, 1, 1), 1, np.uint8), window=((0, 1), (0, 1)))
    return path


def _fabricate(project: Project, density: int) -> int:
    """Store a run for each image, and return how many proposals they hold."""
    stored, search, rows = load_runs(model_dir(project.model) / VAL_RUN), project.search(), {}
    donors = cycle(range(len(stored[FULL].images)))
    search.folder.mkdir(parents=True)

    def moved(donor: int, corner: tuple[int, int]) -> Runs:
        image, mine = stored[FULL].images[donor], np.flatnonzero(stored[FULL].image == donor)
        fit = min(1, TILE / max(image.width, image.height))
        return {
            name: replace(
                part := run.take(mine),
                image=part.image * 0,
                boxes_xyxy=(part.boxes_xyxy * fit + corner * 2).astype(np.float32),
            )
            for name, run in stored.items()
        }

    versions = [project.imagery.identify(name) for name in project.imagery.images]
    for image in {image.version: image for image in versions}.values():
        scene = project.imagery.scene(image.name)
        corners = list(product(*(range(0, side, TILE) for side in scene.size))) * density
        place = RunImage("", *scene.size, georeference=scene.georeference)
        runs = merge([moved(next(donors), (x, y)) for x, y in corners], place)
        save_runs(runs, search.folder / f"{image.version}.parquet")
        rows[image.version] = len(runs[FULL])
    return sum(rows[image.version] for image in versions)


if __name__ == "__main__":
    typer.run(main)
