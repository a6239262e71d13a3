"""Detect in many files, going on past those that cannot be read."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

from tqdm import tqdm

import hyrs
from hyrs import export
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.run import Runs, identified, join
from hyrs.config import FULL
from hyrs.data.imagery.files import find_images, open_scene
from hyrs.data.imagery.scales import Scales, describe_scales
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.paths import model_dir

FILES_AT_ONCE = {"cpu": 1, "cuda": 8, "mps": 4}  # Their windows share batches on the device.
SMALL = 2_000_000  # Pixels. Larger scenes fill a batch by themselves, and take turns.


@dataclass(frozen=True)
class Job:
    model: str
    device: str
    thresholds: Thresholds
    scales: Scales = ()
    bands: Bands | None = None
    scheduler: str | None = None  # The address of a Dask cluster.


def detect_to_file(inputs: list[Path], out: Path, job: Job, tell: Callable[[str], object]) -> None:
    """The output appears whole or not at all. Raises at the end if any file failed."""
    paths = find_images(image for path in inputs for image in _named_by(path))
    ids = coco.ids_in(inputs if out.suffix.lower() == ".json" else [])
    export.check_output(out, paths)
    model_dir(job.model)

    usable, done = [], []
    for path in tqdm(paths, "Checking", unit="image", delay=2, disable=None):
        try:  # From the header, so a bad file is reported before any long work.
            export.check_placeable(path, open_scene(path, job.bands).georeference, out.suffix)
            usable.append(path)
        except HyrsError as error:
            tqdm.write(f"Error: {error}", sys.stderr)
    for result in detect_files(usable, job) if usable else ():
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


def detect_files(paths: Sequence[Path], job: Job) -> Iterator[Runs | HyrsError]:
    """Each file's run or error, in order. Finished regions are cached, so a rerun resumes."""
    detector = hyrs.load(job.model, "cpu" if job.scheduler else job.device)
    at_once, cluster, turn = FILES_AT_ONCE[detector.network.device.type], None, threading.Lock()

    def progress(done: int, total: int) -> None:
        bar.set_postfix(block=f"{done}/{total}", refresh=total > 1)

    def detect(path: Path) -> Runs | HyrsError:
        elsewhere = cluster and partial(cluster.scan, path, job.bands, job.thresholds)
        try:
            scene = open_scene(path, job.bands)
            with nullcontext() if cluster or math.prod(scene.size) <= SMALL else turn:
                runs = detector.runs(scene, job.scales, job.thresholds, True, progress, elsewhere)
        except HyrsError as error:
            return error
        return identified(runs, str(path))

    bar = tqdm(total=len(paths), desc="Detecting", unit="image", disable=None)
    with bar, ExitStack() as stack:
        if job.scheduler:
            from hyrs.cluster import connect

            cluster = stack.enter_context(connect(job.scheduler, job.model, detector, job.device))
            at_once = max(8, 2 * cluster.threads)  # Each thread waits for one file.
        each = stack.enter_context(ThreadPool(at_once)).imap if at_once > 1 else map
        for result in each(detect, paths):
            yield result
            bar.update()


def _named_by(path: Path) -> list[Path]:
    """A COCO file stands for those of its images that are present."""
    if path.suffix.lower() != ".json":
        return [path]
    return [entry.image for entry in coco.entries(path) if entry.image] or [path]
