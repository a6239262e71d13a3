"""The only place where a proposal becomes known, unknown or background."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from hyrs.analysis.run import Run
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import overlapping_pairs, survivors, winners_and_losers

KNOWN_NMS = 0.5
UNKNOWN_NMS = 0.45
FAINT = 0.1  # Without HUL, a proposal whose class score is lower may be unknown.
CONFIDENT = 0.3  # No unknown is reported on top of a known detection with this score.


@dataclass(frozen=True)
class Thresholds:
    radius: float = 0.3  # τρ: below it a proposal may be unknown, and from it up, known.
    objectness: float = 0.55  # The least objectness of an unknown.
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
    order: np.ndarray  # All rows, from the best score down.

    @property
    def known(self) -> np.ndarray:
        return self.detected & ~self.unknown

    @property
    def best_first(self) -> np.ndarray:
        """The detected rows."""
        return np.asarray(self.order[self.detected[self.order]])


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
    # The cuts come last, so that any output is a subset of the ranked one.
    ranked = _ranked(run, thresholds.radius)
    passes = np.where(
        ranked.label == len(run.classes),
        run.objectness >= thresholds.objectness,
        ranked.score >= thresholds.score,
    )
    label = np.where(passes, ranked.label, len(run.classes) + 1)
    return replace(
        ranked, label=label, detected=ranked.detected & passes, unknown=ranked.unknown & passes
    )


@lru_cache(8)
def _ranked(run: Run, radius: float) -> Decision:
    unknown, fixed = may_be_unknown(run, Thresholds(radius)), _contests(run)
    known, covered = ~unknown, np.zeros(len(run), bool)
    above, below = fixed.covers
    covered[below[known[above]]] = True
    novel = unknown & ~covered
    best = known | novel
    for rivals, (winner, loser) in ((known, fixed.as_known), (novel, fixed.as_unknown)):
        both = rivals[winner] & rivals[loser]
        best &= survivors(len(run), winner[both], loser[both])
    return Decision(
        np.where(unknown, len(run.classes), run.top_class),
        np.where(unknown, fixed.unknown_score, run.top_score),
        best,
        best & unknown,
        fixed.order[np.column_stack([known, unknown]).ravel()[fixed.order]] >> 1,
    )


@dataclass(frozen=True)
class _Contests:
    """All that no threshold changes. Pairs are the rows that would win, and those that lose."""

    unknown_score: np.ndarray
    as_known: tuple[np.ndarray, np.ndarray]
    as_unknown: tuple[np.ndarray, np.ndarray]
    covers: tuple[np.ndarray, np.ndarray]  # A confident known over an unknown.
    order: np.ndarray  # By score: 2 * row for a row as a known, and 2 * row + 1 as an unknown.


@lru_cache(8)
def _contests(run: Run) -> _Contests:
    first, second, overlap = overlapping_pairs(run.image, run.boxes_xyxy, UNKNOWN_NMS)
    close, score = overlap > KNOWN_NMS, unknown_score(run)
    same = close & (run.top_class[first] == run.top_class[second])
    above, below = np.r_[first[close], second[close]], np.r_[second[close], first[close]]
    confident = run.top_score[above] >= CONFIDENT
    return _Contests(
        score,
        winners_and_losers(run.top_score, first[same], second[same]),
        winners_and_losers(score, first, second),
        (above[confident], below[confident]),
        np.argsort(-np.column_stack([run.top_score, score]).ravel(), kind="stable"),
    )
