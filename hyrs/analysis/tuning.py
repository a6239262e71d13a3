"""What each value of τρ would give."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.run import Run

BOXES = "Unknown boxes an image"
KEPT = "Known detections"
KNOWN_TO_KEEP = 0.99
ENOUGH_KNOWN = 100  # To show where the last 1% of them lie.
SWEPT = np.arange(0, 101, 2) / 100


@lru_cache(8)
def operating_point(run: Run, thresholds: Thresholds) -> dict[str, float]:
    decision = decide(run, thresholds)
    point = {BOXES: decision.unknown.sum() / len(run.images), KEPT: decision.known.sum()}
    if run.labelled:
        point |= scoring_of(run, thresholds).metrics()
    return {name: float(value) for name, value in point.items()}


def sweep(run: Run, thresholds: Thresholds) -> pd.DataFrame:
    """The operating points at these score cuts, indexed by τρ."""
    return _sweep(run, replace(thresholds, radius=0))  # Moving τρ alone recomputes nothing.


@lru_cache(8)
def _sweep(run: Run, cuts: Thresholds) -> pd.DataFrame:
    points = [operating_point.__wrapped__(run, replace(cuts, radius=tau)) for tau in SWEPT]
    return pd.DataFrame(points, SWEPT)


def suggest_radius(run: Run, thresholds: Thresholds, budget: float) -> float:
    """The largest τρ that stays within a budget of unknown boxes an image and keeps nearly all
    known detections. It reads no label, so it works on any imagery and cannot leak one.

    Imagery with few known detections cannot show what a larger τρ would cost, so there it is never
    above the model's own.
    """
    points = sweep(run, thresholds)
    allowed = (points[BOXES] <= budget) & (points[KEPT] >= KNOWN_TO_KEEP * points[KEPT].iloc[0])
    largest = float(points.index[allowed].max())
    return largest if points[KEPT].iloc[0] >= ENOUGH_KNOWN else min(largest, run.rules.radius)
