"""How well an embedding tells unknown from known, and one class from another."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hyrs.analysis.objects import one_row_per_object
from hyrs.analysis.run import Run

MAX_OBJECTS = 2000

# Each is higher for a proposal that is more likely to be unknown.
CUES: dict[str, Callable[[Run], np.ndarray]] = {
    "Radius": lambda run: 1 - run.radius,  # Eq. 18
    "Top class probability": lambda run: 1 - run.confidence,
    "Energy": lambda run: run.energy,
    "Mahalanobis distance": lambda run: run.mahalanobis,
}


@dataclass(frozen=True)
class Roc:
    known_flagged: np.ndarray
    unknown_flagged: np.ndarray
    area: float


@lru_cache(8)
def roc_by_cue(run: Run) -> dict[str, Roc]:
    """Over labelled objects, one proposal each. Empty unless some are known and some unknown."""
    from sklearn.metrics import auc, roc_curve

    rows = one_row_per_object([run])
    unknown = run.truth.class_id[run.truth.best[rows]] == len(run.classes)
    if unknown.all() or not unknown.any():
        return {}
    curves = {name: roc_curve(unknown, cue(run)[rows])[:2] for name, cue in CUES.items()}
    return {name: Roc(x, y, float(auc(x, y))) for name, (x, y) in curves.items()}


@dataclass(frozen=True)
class Neighbourhood:
    """The same labelled objects, as one variant embeds them."""

    rows: np.ndarray
    names: np.ndarray
    distances: np.ndarray  # Poincaré distances (Eq. 6).
    silhouette: float
    nearest_neighbour_accuracy: float  # In percent.


@lru_cache(2)
def neighbourhoods(runs: tuple[Run, ...]) -> list[Neighbourhood]:
    """One for each run, or none if the objects are too few or all of one class."""
    import torch
    from sklearn.metrics import silhouette_score

    from hyrs.geometry.poincare import pairwise_distance

    rows = np.random.default_rng(0).permutation(one_row_per_object(runs))[:MAX_OBJECTS]
    names = runs[0].truth.names[runs[0].truth.best[rows]]
    if len(rows) < 10 or not 1 < len(set(names)) < len(rows):
        return []
    found = []
    for run in runs:
        tangents = torch.from_numpy(run.embedding[rows]).double()
        distances = pairwise_distance(tangents, tangents, run.curvature).fill_diagonal_(0).numpy()
        nearest = (distances + np.diag(np.full(len(rows), np.inf))).argmin(axis=1)
        silhouette = float(silhouette_score(distances, names, metric="precomputed"))
        accuracy = 100 * float((names[nearest] == names).mean())
        found.append(Neighbourhood(rows, names, distances, silhouette, accuracy))
    return found
