"""Detect in many files, going on past those that cannot be read."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True)
class Job:
    model: str
    device: str
    thresholds: Thresholds
    scales: Scales = ()
    bands: Bands | None = None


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
    detector = None
    with tqdm(total=len(paths), desc="Detecting", unit="image", disable=None) as bar:
        for path in paths:
            try:
                scene = open_scene(path, job.bands)
                check(path, scene)
            except HyrsError as error:
                yield error
            else:
                detector = detector or hyrs.load(job.model, job.device)  # Takes seconds.
                try:
                    runs = detector.runs(
                        scene,
                        job.scales,
                        job.thresholds,
                        progress=lambda done, total: bar.set_postfix(block=f"{done}/{total}"),
                    )
                    yield identified(runs, str(path))
                except HyrsError as error:
                    yield error
            bar.update()


def _named_by(path: Path) -> list[Path]:
    """A COCO file stands for those of its images that are present."""
    if path.suffix.lower() != ".json":
        return [path]
    return [entry.image for entry in coco.entries(path) if entry.image] or [path]
