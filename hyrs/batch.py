"""Detect in many files, going on past those that cannot be read."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

import hyrs
from hyrs import export
from hyrs.analysis.detections import detections_of
from hyrs.analysis.run import Runs, identified, join
from hyrs.config import FULL
from hyrs.data.imagery.files import check_local, open_scene, parts_of, survey_images
from hyrs.data.imagery.scales import Scales, describe_scales
from hyrs.data.imagery.scene import Bands, Unreadable
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.paths import model_dir
from hyrs.rules import Thresholds

if TYPE_CHECKING:
    from hyrs.detector import Detector

# Their windows share batches on the device. PyTorch can crash if threads share MPS.
FILES_AT_ONCE = {"cpu": 1, "cuda": 8, "mps": 1}
SMALL = 2_000_000  # Pixels. Larger scenes fill a batch by themselves, and take turns.


@dataclass(frozen=True)
class Job:
    model: str
    device: str
    thresholds: Thresholds
    scales: Scales = ()
    bands: Bands | None = None
    scheduler: str | None = None  # The address of a Dask cluster.


Tell = Callable[[str], object]


def detect_to_file(
    inputs: list[Path], out: Path, job: Job, tell: Tell, overwrite: bool = False
) -> None:
    """The output appears whole or not at all. Raises at the end if any file failed."""
    found = survey_images([image for path in inputs for image in _named_by(path, tell)])
    paths, suffix = found.images, out.suffix.lower()
    read = [*inputs, *model_dir(job.model).iterdir(), *_gives_ids(out, inputs)]
    if out.exists():
        read += [part for path in paths for part in parts_of(path)]
    output = export.Output(out, read, overwrite, "detections")
    export.check_format(out, len(paths))
    output.check()
    ids = coco.ids_in(inputs if suffix == ".json" else [])
    if found.left_out:
        tell(found.left_out)

    done = []
    if usable := _usable(paths, suffix, job.bands, tell):
        detector = hyrs.load(job.model, "cpu" if job.scheduler else job.device)
        for result in detect_files(usable, job, detector):
            if isinstance(result, Unreadable):
                tqdm.write(f"Error: {result}", sys.stderr)
            else:
                done.append(result)
    if done:
        detections = detections_of(join(done)[FULL], job.thresholds, model=job.model)
        if suffix == ".csv":  # Programs rely on its columns, and join its rows across runs.
            is_for_scoring = job.thresholds == job.thresholds.ranked()
            detections = replace(detections, about={"model": job.model} if is_for_scoring else {})
        image_ids = ids.of({str(path): path for path in paths})
        with output.writing() as scratch:
            export.Exporter(
                detections, lambda n: open_scene(Path(n), job.bands), image_ids, ids.categories
            ).write(scratch)
        scales = "; ".join(dict.fromkeys(describe_scales(i.scales) for i in detections.images))
        device = f"the cluster at {job.scheduler}" if job.scheduler else detector.device
        tell(
            f"Wrote {out}. Detections: {len(detections.table)}. Images: {len(done)}. "
            f"Scale: {scales}. Device: {device.rstrip('.')}."
        )
    if len(done) < len(paths):
        raise HyrsError(f"{len(paths) - len(done)} of {len(paths)} images failed.")


def detect_files(
    paths: Sequence[Path], job: Job, detector: "Detector"
) -> Iterator[Runs | Unreadable]:
    """Each file's run or fault, in order. Any other error, such as a backbone that cannot be
    downloaded, stops them all. Finished regions are cached, so a rerun resumes."""
    at_once, cluster, turn = FILES_AT_ONCE[detector.network.device.type], None, threading.Lock()

    def progress(done: int, total: int) -> None:
        bar.set_postfix(block=f"{done}/{total}", refresh=total > 1)

    def detect(path: Path) -> Runs | Unreadable:
        elsewhere = cluster and partial(cluster.scan, path, job.bands, job.thresholds)
        try:
            scene = open_scene(path, job.bands)
            is_small = cluster or math.prod(scene.size) <= SMALL
            with closing(scene), nullcontext() if is_small else turn:
                runs = detector.runs(scene, job.scales, job.thresholds, True, progress, elsewhere)
        except Unreadable as error:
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


def _usable(paths: Sequence[Path], suffix: str, bands: Bands | None, tell: Tell) -> list[Path]:
    """From the headers, so that a bad file is reported before any long work."""
    usable, unplaced = [], dict[str, list[Path]]()
    for path in tqdm(paths, "Checking", unit="image", delay=2, disable=None):
        try:
            export.check_placeable(path, scene := open_scene(path, bands), suffix)
        except Unreadable as error:
            tqdm.write(f"Error: {error}", sys.stderr)
            continue
        usable.append(path)
        if scene.unplaced:
            unplaced.setdefault(scene.unplaced, []).append(path)
    for cause, (first, *others) in unplaced.items():
        alike = f" The same holds for {len(others):,} more." * bool(others)
        tell(f"{first} stays in pixel space: {cause}.{alike}")
    return usable


def _named_by(path: Path, tell: Tell) -> list[Path]:
    """A COCO file stands for those of its images that are present."""
    if path.suffix.lower() != ".json" or path.is_dir():
        return [path]
    check_local(path)
    entries = coco.entries(path)
    present = [entry.image for entry in entries if entry.image]
    if not present:
        raise HyrsError(f"{path} names no image that is here. Put its images beside it.")
    if missing := len(entries) - len(present):
        tell(f"Left out: {missing:,} missing of the {len(entries):,} images in {path}.")
    return present


def _gives_ids(out: Path, inputs: Sequence[Path]) -> list[Path]:
    """The output, if it is a COCO data set in an input folder: its ids would be read."""
    within = any(out.resolve().is_relative_to(path.resolve()) for path in inputs if path.is_dir())
    with suppress(HyrsError, OSError):
        is_json = within and out.suffix.lower() == ".json"
        if is_json and coco.GENERATOR.encode() not in out.read_bytes() and coco.entries(out):
            return [out]
    return []
