"""What each value of τρ would give."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.metrics import Scoring
from hyrs.analysis.run import Run

BOXES = "Unknown boxes an image"
KEPT = "Known detections"
KNOWN_TO_KEEP = 0.99
SWEPT = np.arange(0, 101, 2) / 100


@lru_cache(8)
def operating_point(run: Run, thresholds: Thresholds) -> dict[str, float]:
    decision = decide(run, thresholds)
    point = {BOXES: decision.unknown.sum() / len(run.images), KEPT: decision.known.sum()}
    if run.labelled:
        point |= {name: value[0] for name, value in Scoring(run, decision).summary().items()}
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
    known detections. It reads no label, so it works on any imagery and cannot leak one."""
    points = sweep(run, thresholds)
    allowed = (points[BOXES] <= budget) & (points[KEPT] >= KNOWN_TO_KEEP * points[KEPT].iloc[0])
    return float(points.index[allowed].max())
