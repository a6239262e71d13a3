"""The box of the object under a click in the editor."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, lru_cache

import numpy as np

from hyrs.analysis.detections import CORNERS
from hyrs.analysis.run import Run
from hyrs.config import FULL
from hyrs.data.labels.boxes import class_key
from hyrs.errors import HyrsError
from hyrs.project import Project
from hyrs.project.results import Part

PATIENCE = 8  # Seconds that a click waits for SAM, whose first use downloads it.


@cache
def prepared(device: str) -> Future[bool]:
    """Loading takes seconds, so it starts when the editor opens. True if SAM can be used."""
    return ThreadPoolExecutor(1).submit(_prepare, device)


def box_of(
    project: Project, image: str, point: Sequence[float], name: str, guess: float
) -> list[float]:
    """`guess` is the size to expect, in pixels, while the class has no label."""
    has_sam = wait([future := prepared(project.device)], PATIENCE).done and future.result()
    from hyrs.points.candidates import Candidates, sizes_of
    from hyrs.points.click import box_at

    part = next((p for p in project.progress().results.parts if p.name == image), None)
    proposals = Candidates.proposed(_run(part)) if part else Candidates.none()
    labels = project.labels()
    alike = labels[labels["label"].map(class_key) == class_key(name)]
    alike = here if len(here := alike[alike["image"] == image]) else alike
    typical = float(np.median(sizes_of(alike[CORNERS].to_numpy()))) if len(alike) else None
    scene, device = project.imagery.scene(image), project.device if has_sam else None
    box = box_at(scene, point, proposals, typical, guess, device)
    return list(map(float, (box * 8).round() / 8))


def _prepare(device: str) -> bool:
    import hyrs.points.click  # noqa: F401
    from hyrs.outlines.segmenter import loaded

    try:
        loaded(device).encode(np.zeros((8, 8, 3), np.uint8))  # The first is the slowest.
    except HyrsError:  # It is not installed, or cannot be downloaded.
        return False
    return True


@lru_cache(2)
def _run(part: Part) -> Run:
    return part.load()[FULL]
