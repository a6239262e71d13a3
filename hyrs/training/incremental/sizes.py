"""The scale at which each class is learned and sought, from the sizes of its labels."""

import math
from collections.abc import Sequence

import numpy as np

from hyrs.config.model import ClassScale
from hyrs.data.labels.boxes import CROWD
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import extents

# Sizes are in pixels, as the root of a box's area.
COMFORTABLE = (24, 80)  # Such objects need no rescaling.
TOLERABLE = (20, 140)  # A class that is this large at the lesson's scale needs none of its own.
ENLARGED_TO, REDUCED_TO = 36, 60
ENOUGH = 3  # Fewer labels than this say too little of how large their class is.
LARGEST = 3  # A scale costs its square in time.


def class_scales(samples: Sequence[Sample], names: Sequence[str]) -> tuple[ClassScale, ...]:
    """Classes share a scale where they can: they are then told apart, and found in one pass."""
    labelled = [s for s in samples if len(s.labels.only(names))]
    places = [sample.open().georeference for sample in labelled]
    metres = [min(place.resolution) if place else None for place in places]
    stated = list(filter(None, metres))
    resolution = float(f"{np.median(stated):.3g}") if stated else None

    def sizes_of(classes: Sequence[str]) -> np.ndarray:
        sizes = [
            extents(sample.labels.where(sample.labels.kinds != CROWD).only(classes).boxes_xyxy)
            * (own / resolution if own and resolution else 1)
            for sample, own in zip(labelled, metres, strict=True)
        ]
        return np.concatenate(sizes)

    def scale_of(name: str) -> float:
        shared, size = _scale_for(sizes_of(names)), float(np.median(sizes_of([name])))
        if sum(sample.labels.names.count(name) for sample in labelled) < ENOUGH:
            return shared
        if shared * size > TOLERABLE[1]:
            return _in_steps(COMFORTABLE[1] / size)
        return shared if shared * size >= TOLERABLE[0] else _scale_for(sizes_of([name]))

    def allowed(scale: float) -> float:
        chosen = {own for sample in labelled for own in sample.scales}  # By the user.
        return min(chosen, key=lambda own: abs(math.log(own / scale)), default=scale)

    return tuple(ClassScale(name, allowed(scale_of(name)), resolution) for name in names)


def _scale_for(sizes: np.ndarray) -> float:
    """The small ones decide how much to enlarge, since they are the first to be lost."""
    small, typical = np.quantile(sizes, (0.25, 0.5))
    if typical > COMFORTABLE[1]:
        return _in_steps(REDUCED_TO / typical)
    if small < COMFORTABLE[0]:
        return _in_steps(min(ENLARGED_TO / small, COMFORTABLE[1] / typical))
    return 1


def _in_steps(scale: float) -> float:
    """Of half an octave."""
    return min(LARGEST, float(f"{2 ** (round(2 * math.log2(scale)) / 2):.2g}"))
