"""The only place where a proposal becomes known, unknown or background."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from hyrs.analysis.run import Run
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.geometry.overlap import overlapping_pairs, share_inside, survivors, winners_and_losers
from hyrs.rules import Rules, Thresholds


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
    return _discounted(run.rules, run.objectness, familiarity, run.repeats)


def _discounted(
    rules: Rules, objectness: ArrayLike, familiarity: ArrayLike, repeats: ArrayLike
) -> np.ndarray:
    company = np.minimum(1, rules.lone_weight + np.multiply(rules.twin_gain, repeats))
    novelty = 1 - np.divide(familiarity, rules.familiarity_limit)
    discount = company**rules.twin_power * novelty**rules.novelty_power
    return np.asarray(np.multiply(objectness, discount))


def may_be_unknown(run: Run, radius: float) -> np.ndarray:
    if not run.uses_radius:
        return run.top_score < run.rules.faint
    rules = run.rules
    # A few labels place a class in the ball too loosely for its radius to overrule its score.
    is_taught = np.isin(run.classes, [name for name, _ in rules.class_scores])[run.top_class]
    named = is_taught & (run.top_score >= max(rules.faint, rules.nameless / 2))
    return np.asarray(((run.radius < radius) | (run.top_score < rules.nameless)) & ~named)


def pruned(run: Run, thresholds: Thresholds) -> Run:
    """Without the rows that score too low to be detected, or to suppress one that is."""
    rules = run.rules.under(thresholds)
    weakest_unknown = _discounted(rules, rules.objectness, 1, 0)
    matters = np.where(
        may_be_unknown(run, rules.radius),
        unknown_score(run) >= weakest_unknown.astype(np.float32),
        run.top_score >= np.minimum(_least_scores(run, rules), rules.confident),
    )
    return run.take(matters)


def decide(run: Run, thresholds: Thresholds) -> Decision:
    # The cuts come last, so that any output is a subset of the ranked one.
    rules = run.rules.under(thresholds)
    ranked = _ranked(run, rules.radius)
    passes = np.where(
        ranked.label == len(run.classes),
        run.objectness >= rules.objectness,
        ranked.score >= _least_scores(run, rules),
    )
    label = np.where(passes, ranked.label, len(run.classes) + 1)
    return replace(
        ranked, label=label, detected=ranked.detected & passes, unknown=ranked.unknown & passes
    )


def _least_scores(run: Run, rules: Rules) -> np.ndarray | np.float32:
    """What each row needs, to be reported as its top class."""
    if not rules.class_scores:
        return np.float32(rules.score)
    return np.asarray(np.array(list(map(rules.least_score, run.classes)), "f4")[run.top_class])


@lru_cache(8)
def _ranked(run: Run, radius: float) -> Decision:
    unknown, fixed = may_be_unknown(run, radius), _contests(run)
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
    rules, score = run.rules, unknown_score(run)
    least = min(rules.known_nms, rules.unknown_nms, rules.cover_iou)
    least = least if rules.nested == 1 else 0.03  # A part may be a small share of its whole.
    first, second, overlap = overlapping_pairs(run.image, run.boxes_xyxy, least)
    alike, same = run.top_class[first] == run.top_class[second], overlap > rules.known_nms
    if rules.nested < 1:
        one, other = run.boxes_xyxy[first], run.boxes_xyxy[second]
        same |= np.maximum(share_inside(one, other), share_inside(other, one)) > rules.nested
    same &= alike
    twice, close = overlap > rules.unknown_nms, overlap > rules.cover_iou
    above, below = np.r_[first[close], second[close]], np.r_[second[close], first[close]]
    confident = run.top_score[above] >= rules.confident
    return _Contests(
        score,
        winners_and_losers(run.top_score, first[same], second[same]),
        winners_and_losers(score, first[twice], second[twice]),
        (above[confident], below[confident]),
        np.argsort(-np.column_stack([run.top_score, score]).ravel(), kind="stable"),
    )
