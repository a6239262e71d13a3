"""Detect in many files, going on past those that cannot be read."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

import hyrs
from hyrs import export
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.run import Runs, identified, join
from hyrs.data.formats import coco
from hyrs.data.imagery import find_images, open_scene
from hyrs.data.scales import Scales, describe_scales
from hyrs.data.scene import Bands, Scene
from hyrs.errors import HyrsError
from hyrs.model.config import FULL
from hyrs.paths import model_dir

if TYPE_CHECKING:
    from hyrs.cluster import Cluster


@dataclass(frozen=True)
class Job:
    model: str
    device: str
    thresholds: Thresholds
    scales: Scales = ()
    bands: Bands | None = None
    scheduler: str | None = None  # The address of a Dask cluster.


Check = Callable[[Path, Scene], object]  # Raises HyrsError for a scene that is of no use.


def detect_to_file(inputs: list[Path], out: Path, job: Job, tell: Callable[[str], object]) -> None:
    """The output appears whole or not at all. Raises at the end if any file failed."""
    paths = find_images(image for path in inputs for image in _named_by(path))
    ids = coco.ids_in(inputs if out.suffix.lower() == ".json" else [])
    export.check_output(out, paths)
    model_dir(job.model)

    def check(path: Path, scene: Scene) -> None:
        export.check_placeable(path, scene.georeference, out.suffix)

    done = []
    for result in detect_files(paths, job, check):
        if isinstance(result, HyrsError):
            tqdm.write(f"Error: {result}", sys.stderr)
        else:
            done.append(result)
    if done:
        run = join(done)[FULL]
        decision = decide(run, job.thresholds)
        image_ids = ids.of({str(path): path for path in paths})
        export.Export(
            run, decision, lambda name: open_scene(Path(name), job.bands), image_ids, ids.categories
        ).write(out)
        scales = "; ".join(dict.fromkeys(describe_scales(image.scales) for image in run.images))
        tell(
            f"Wrote {out}. Detections: {decision.detected.sum()}. Images: {len(done)}. "
            f"Scale: {scales}."
        )
    if len(done) < len(paths):
        raise HyrsError(f"{len(paths) - len(done)} of {len(paths)} images failed.")


def detect_files(paths: Sequence[Path], job: Job, check: Check) -> Iterator[Runs | HyrsError]:
    """Each file's run or error, in order. Finished regions are cached, so a rerun resumes."""
    load = cache(partial(hyrs.load, job.model, "cpu" if job.scheduler else job.device))

    def detect(path: Path, cluster: "Cluster | None" = None) -> Runs | HyrsError:
        try:
            scene = open_scene(path, job.bands)
            check(path, scene)
        except HyrsError as error:
            return error
        detector = load()  # Takes seconds, so a bad file is reported first.
        try:
            runs = detector.runs(
                scene,
                job.scales,
                job.thresholds,
                progress=lambda done, total: bar.set_postfix(
                    block=f"{done}/{total}", refresh=total > 1
                ),
                elsewhere=partial(cluster.scan, path, job.bands, job.thresholds)
                if cluster
                else None,
            )
        except HyrsError as error:
            return error
        return identified(runs, str(path))

    bar = tqdm(total=len(paths), desc="Detecting", unit="image", disable=None)
    with bar, ExitStack() as stack:
        results: Iterable[Runs | HyrsError] = map(detect, paths)
        if job.scheduler:
            from hyrs.cluster import connect

            cluster = stack.enter_context(connect(job.scheduler, job.model, load(), job.device))
            pool = ThreadPoolExecutor(max(8, 2 * cluster.threads))  # Each waits for one file.
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            results = pool.map(partial(detect, cluster=cluster), paths)
        for result in results:
            yield result
            bar.update()


def _named_by(path: Path) -> list[Path]:
    """A COCO file stands for those of its images that are present."""
    if path.suffix.lower() != ".json":
        return [path]
    return [entry.image for entry in coco.entries(path) if entry.image] or [path]
