"""Group a run's unknowns by how they look, and find more like one."""

from functools import lru_cache

import numpy as np

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.run import Run
from hyrs.geometry.overlap import overlapping_pairs, pairs_between, suppress

MAX_GROUPED = 3000  # The best unknowns. The time grows with the square.
GROUP_SIZE = 40  # What one screen shows, so that nobody names an object unseen.
SPREAD = 0.6  # The largest mean cosine distance between two halves of a group.
SAME_OBJECT = 0.33  # IoU.
SIZE_WEIGHT = 0.3  # Of the logarithm of a box's side, beside its unit appearance.


@lru_cache(8)
def groups(run: Run, thresholds: Thresholds) -> list[np.ndarray]:
    """Rows of unknowns, the most promising group first, and the most typical member first."""
    from scipy.cluster.hierarchy import linkage, to_tree

    decision = decide(run, thresholds)
    rows = decision.best_first
    rows = rows[decision.unknown[rows]][:MAX_GROUPED]
    if len(rows) < 2:
        return [rows] * len(rows)
    looks, found = _looks(run, rows), []
    pending = [to_tree(linkage(looks, "average", "sqeuclidean"))]
    while pending:
        node = pending.pop()
        if node.count > GROUP_SIZE or node.dist > 2 * SPREAD:
            pending += [node.left, node.right]
            continue
        members = np.array(node.pre_order())
        offsets = np.square(looks[members] - looks[members].mean(axis=0)).sum(axis=1)
        promise = (
            decision.score[rows[members]].mean() * np.log1p(node.count) * np.exp(-offsets.mean())
        )
        found.append((promise * min(1, node.count / 4), rows[members[offsets.argsort()]]))
    return [members for _, members in sorted(found, key=lambda pair: -pair[0])]


def more_like(run: Run, examples: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The proposals most like these, in any image and whatever the thresholds, each object once."""
    rows = np.flatnonzero(allowed)
    target = _looks(run, examples).mean(axis=0)
    # Objectness breaks the tie between a box that fits an object and one that only touches it.
    merit = 0.3 * np.log(run.objectness[rows].clip(1e-3))
    merit -= np.concatenate(
        [
            np.square(_looks(run, part) - target).sum(axis=1)
            for part in np.array_split(rows, 1 + len(rows) // 10**5)
        ]
    )
    best = np.argsort(-merit, kind="stable")[: 20 * GROUP_SIZE]
    return distinct(run, rows[best])[:GROUP_SIZE]


def distinct(run: Run, rows: np.ndarray) -> np.ndarray:
    """Without those that overlap an earlier one."""
    first, second, _ = overlapping_pairs(run.image[rows], run.boxes_xyxy[rows], SAME_OBJECT)
    return np.asarray(rows[suppress(-np.arange(len(rows)), first, second)])


def on_labels(run: Run, boxes_by_image: dict[int, np.ndarray]) -> np.ndarray:
    """Which rows lie on one of their image's boxes."""
    covered = np.zeros(len(run), bool)
    for image, boxes in boxes_by_image.items():
        start, end = np.searchsorted(run.image, [image, image + 1])
        covered[start + pairs_between(run.boxes_xyxy[start:end], boxes, SAME_OBJECT)[0]] = True
    return covered


def _looks(run: Run, rows: np.ndarray) -> np.ndarray:
    look = run.appearance[rows].astype(np.float32)
    look /= np.linalg.norm(look, axis=1, keepdims=True).clip(1)
    sides = (run.boxes_xyxy[rows, 2:] - run.boxes_xyxy[rows, :2]) * run.scale[rows, None]
    return np.c_[look, SIZE_WEIGHT * np.log(sides.clip(1)).mean(axis=1)]
