"""What follows a run: thresholds, groups, layouts and exports, on val and on a million rows."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.speed.timing import Timing, seconds
from hyrs.analysis.detections import detections_of
from hyrs.analysis.groups import groups
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Run
from hyrs.analysis.storage import load_runs
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.georeference import Georeference
from hyrs.export import Exporter
from hyrs.figures.disk import DiskView
from hyrs.geometry.projection import layout
from hyrs.paths import ASSETS, VAL_RUN
from hyrs.rules import Thresholds

PLACE = Georeference((0.6, 0, 5e5, 0, -0.6, 4e6), "EPSG:32633", (0.6, 0.6))


def repeated(run: Run, rows: int) -> Run:
    times = -(-rows // len(run))
    copies = run.take(np.tile(np.arange(len(run)), times))
    offsets = np.repeat(np.arange(times, dtype=np.int32) * len(run.images), len(run))
    images = tuple(
        replace(image, name=f"{copy}/{image.name}", georeference=PLACE)
        for copy in range(times)
        for image in run.images
    )
    return replace(copies, images=images, image=copies.image + offsets)


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    val = load_runs(ASSETS / "nwpu-8" / VAL_RUN)["full"]
    for run in (repeated(val, len(val)), repeated(val, 10**6)):
        sort = "sorting its scores", seconds(partial(np.argsort, run.objectness, kind="stable"))
        cuts = (Thresholds(step / 100).ranked() for step in range(37, 44))
        first, *rest = (seconds(partial(measure, run, thresholds)) for thresholds in cuts)
        export = Exporter(detections_of(run, Thresholds()), lambda name: open_scene(Path(name)))
        times = {"First metrics": first, "Threshold to metrics": statistics.median(rest)}
        times["Groups"] = seconds(partial(groups, run, Thresholds()))
        times["Angles of the disk"] = seconds(partial(DiskView().positions, run))
        for suffix in (".csv", ".geojson", ".gpkg", ".parquet", ".json"):
            times[f"Export to {suffix}"] = seconds(partial(export.write, scratch / f"a{suffix}"))
        for what, taken in times.items():
            yield Timing(f"{what}, {len(run):,} proposals", taken, *sort)

    clouds = [val.embedding[start::7][:2000] for start in (0, 1)]
    matrices = [cdist(points, points) for points in clouds]
    layout(matrices[0][:50, :50], "t-SNE", 30)  # Imports scikit-learn.
    cold, warm = (seconds(lambda: [layout(m, "t-SNE", 30) for m in matrices]) for _ in range(2))
    yield Timing("t-SNE, a pair of 2,000 points", cold, "from the cache", warm)
