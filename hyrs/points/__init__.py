"""From a point on an object to a box around it, with or without `hyrs[outlines]`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hyrs.data.labels.dataset import Sample
from hyrs.paths import DEFAULT_MODEL


def boxed(
    samples: Sequence[Sample],
    model: str | Path = DEFAULT_MODEL,
    device: str = "auto",
    tell: Callable[[str], object] = lambda note: None,
) -> list[Sample]:
    """With a box in place of every point, so that training need not know of points."""
    if not any(sample.labels.is_point.any() for sample in samples):
        return list(samples)
    from hyrs.points.labels import fit_boxes  # A bare GPU box has no GIS package.

    return fit_boxes(samples, model, device, tell)
