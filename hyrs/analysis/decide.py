"""The only place where a proposal becomes known, unknown or background."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hyrs.analysis.overlap import suppress
from hyrs.analysis.run import Run
from hyrs.data.labels import BACKGROUND, UNKNOWN
from hyrs.errors import HyrsError

KNOWN_NMS = 0.5
UNKNOWN_NMS = 0.45
FAINT = 0.1  # Without HUL, a proposal whose class score is lower may be unknown.
CONFIDENT = 0.3  # No unknown is reported on top of a known detection with this score.


@dataclass(frozen=True)
class Thresholds:
    radius: float = 0.4  # τρ: below it a proposal may be unknown, and from it up, known.
    objectness: float = 0.5  # The least objectness of an unknown.
    score: float = 0.3  # The least class score of a known.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise HyrsError(f"The {name} threshold must be from 0 to 1, not {value}.")

    def ranked(self) -> "Thresholds":
        """Without the score cuts: the output that benchmarks score."""
        return replace(self, objectness=0, score=0)


@dataclass(frozen=True)
class Decision:
    """One entry for each row of a run."""

    label: np.ndarray  # An index into `label_names`: the classes, then unknown, then background.
    score: np.ndarray
    detected: np.ndarray  # Neither background, nor a duplicate of a better box.
    unknown: np.ndarray  # Detected as unknown.

    @property
    def known(self) -> np.ndarray:
        return self.detected & ~self.unknown


def label_names(run: Run) -> np.ndarray:
    return np.array([*run.classes, UNKNOWN, BACKGROUND], dtype=object)


def unknown_score(run: Run) -> np.ndarray:
    """Objectness, discounted by how familiar the proposal is (1 - Eq. 18, where HUL was used).

    Made things come in groups, so one with a twin nearby ranks above one without.
    """
    familiarity = run.radius if run.uses_radius else run.confidence
    return _discounted(run.objectness, familiarity, run.repeats)


def _discounted(objectness: ArrayLike, familiarity: ArrayLike, repeats: ArrayLike) -> np.ndarray:
    company = np.sqrt(np.minimum(1, 0.2 + np.multiply(1.6, repeats)))
    return np.asarray(np.multiply(objectness, company * np.cbrt(1 - np.divide(familiarity, 1.2))))


def may_be_unknown(run: Run, thresholds: Thresholds) -> np.ndarray:
    return run.radius < thresholds.radius if run.uses_radius else run.top_score < FAINT


def pruned(run: Run, thresholds: Thresholds) -> Run:
    """Without the rows that score too low to be detected, or to suppress one that is."""
    weakest_unknown = _discounted(thresholds.objectness, 1, 0)
    matters = np.where(
        may_be_unknown(run, thresholds),
        unknown_score(run) >= weakest_unknown,
        run.top_score >= min(thresholds.score, CONFIDENT),
    )
    return run.take(matters)


def decide(run: Run, thresholds: Thresholds) -> Decision:
    unknown = may_be_unknown(run, thresholds)
    label = np.where(unknown, len(run.classes), run.top_class)
    score = np.where(unknown, unknown_score(run), run.top_score)

    first, second, overlap = run.overlaps
    limit = np.where(unknown[first], UNKNOWN_NMS, KNOWN_NMS)
    rivals = (label[first] == label[second]) & (overlap > limit)
    confident = ~unknown & (score >= CONFIDENT)
    covered = np.zeros(len(run), bool)
    for one, other in ((first, second), (second, first)):
        covered[one[confident[other] & unknown[one] & (overlap > KNOWN_NMS)]] = True
    rivals &= ~covered[first] & ~covered[second]
    best = suppress(score, first[rivals], second[rivals]) & ~covered

    # The cuts come last, so that any output is a subset of the ranked one.
    passes = np.where(unknown, run.objectness >= thresholds.objectness, score >= thresholds.score)
    detected = passes & best
    return Decision(
        np.where(passes, label, len(run.classes) + 1), score, detected, detected & unknown
    )
