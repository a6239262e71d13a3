"""The scale at which each class is learned and sought, from the sizes of its labels."""

import math
from collections.abc import Sequence

import numpy as np

from hyrs.config.model import ClassScale, ModelConfig
from hyrs.data.labels.boxes import CROWD
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import extents

COMFORTABLE = (28, 95)  # Pixels, as the root of a box's area. Such objects need no rescaling.
ENLARGED_TO, REDUCED_TO = 42, 65
LARGEST = 3  # A scale costs its square in time.


def class_scales(
    samples: Sequence[Sample], names: Sequence[str], model: ModelConfig
) -> tuple[ClassScale, ...]:
    metres = [(place := s.open().georeference) and min(place.resolution) for s in samples]
    return tuple(_class_scale(name, samples, metres, model) for name in names)


def _class_scale(
    name: str, samples: Sequence[Sample], metres: Sequence[float | None], model: ModelConfig
) -> ClassScale:
    sizes = [
        extents(s.labels.where(s.labels.kinds != CROWD).only([name]).boxes_xyxy) for s in samples
    ]
    stated = [m for m, found in zip(metres, sizes, strict=True) if m and len(found)]
    resolution = float(f"{np.median(stated):.3g}") if stated else None
    alike = [
        s * (m / resolution if m and resolution else 1) for s, m in zip(sizes, metres, strict=True)
    ]
    typical = float(np.median(np.concatenate(alike)))
    wanted = (
        ENLARGED_TO
        if typical < COMFORTABLE[0]
        else REDUCED_TO
        if typical > COMFORTABLE[1]
        else typical
    )
    # In steps of a half octave, so that classes of about one size share a pass.
    scale = min(LARGEST, float(f"{2 ** (round(2 * math.log2(wanted / typical)) / 2):.2g}"))
    earlier = {known.name: known.alone for known in model.class_scales}
    alone = name not in model.classes or earlier.get(name, False)
    return ClassScale(name, scale, resolution, alone)
