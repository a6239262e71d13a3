"""Box overlap and non-maximum suppression, in NumPy."""

from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Boxes = TypeVar("Boxes", np.ndarray, "Tensor")
BAND = 128  # Pixels.
CHUNK = 500_000  # Pairs.


def iou(first_xyxy: Boxes, second_xyxy: Boxes) -> Boxes:
    """Intersection over union, of arrays or of tensors. The leading dimensions broadcast."""
    ax1, ay1, ax2, ay2 = (first_xyxy[..., k] for k in range(4))
    bx1, by1, bx2, by2 = (second_xyxy[..., k] for k in range(4))
    wide = (ax2.clip(max=bx2) - ax1.clip(min=bx1)).clip(min=0)
    common = wide * (ay2.clip(max=by2) - ay1.clip(min=by1)).clip(min=0)
    union = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - common
    return common / union.clip(min=1e-9)


def extents(boxes_xyxy: np.ndarray) -> np.ndarray:
    """The root of each box's area."""
    return np.asarray(np.sqrt((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(axis=1)))


def overlapping_pairs(
    group: np.ndarray, boxes_xyxy: np.ndarray, above: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of rows in one group whose IoU is above a value, once, and that IoU.

    Boxes are sorted from left to right within horizontal bands, so the time is about linear.
    """
    x1, y1, x2, y2 = boxes_xyxy.T
    height = max(BAND, 2 * float(np.median(y2 - y1))) if len(group) else BAND
    top, bottom = (y1 // height).astype(np.int64), (y2 // height).astype(np.int64)
    rows, further = _spread(bottom - top + 1)
    band = top[rows] + further
    lane = group[rows] * (np.ptp(band) + 1 if len(rows) else 1) + band
    start = lane * (float(x2.max(initial=0)) - float(x1.min(initial=0)) + 1)
    order = np.argsort(start + x1[rows], kind="stable")
    rows, band, start = rows[order], band[order], start[order]
    # A box that starts further right than this overlaps too little of the first.
    reach = np.searchsorted(start + x1[rows], start + (x2 - above * (x2 - x1))[rows], "right")
    counts = (reach - np.arange(len(rows)) - 1).clip(0)

    found = [(rows[:0], rows[:0], x1[:0])]
    cuts = np.searchsorted(counts.cumsum(), np.arange(CHUNK, counts.sum(), CHUNK))
    for low, high in pairwise([0, *cuts, len(rows)]):
        left, ahead = _spread(counts[low:high])
        first, second = rows[low + left], rows[low + left + ahead + 1]
        near = (y1[first] < y2[second]) & (y1[second] < y2[first])
        near &= np.maximum(top[first], top[second]) == band[low + left]  # Once, in one band.
        first, second = first[near], second[near]
        overlap = iou(boxes_xyxy[first], boxes_xyxy[second])
        found.append((first[overlap > above], second[overlap > above], overlap[overlap > above]))
    first, second, overlaps = map(np.concatenate, zip(*found, strict=True))
    return first, second, overlaps


def pairs_between(
    first_xyxy: np.ndarray, second_xyxy: np.ndarray, above: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box of the first and box of the second whose IoU is above a value, and that IoU."""
    boxes = np.concatenate([first_xyxy, second_xyxy])
    one, other, overlap = overlapping_pairs(np.zeros(len(boxes), int), boxes, above)
    low, high = np.minimum(one, other), np.maximum(one, other) - len(first_xyxy)
    across = (low < len(first_xyxy)) & (high >= 0)
    return low[across], high[across], overlap[across]


def share_inside(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """How much of each first box lies in the second. The leading dimensions broadcast."""
    low = np.maximum(first_xyxy[..., :2], second_xyxy[..., :2])
    common = (np.minimum(first_xyxy[..., 2:], second_xyxy[..., 2:]) - low).clip(0).prod(axis=-1)
    return np.asarray(common / (first_xyxy[..., 2:] - first_xyxy[..., :2]).prod(axis=-1).clip(1e-9))


def suppress(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Greedy NMS over pairs of rivals: a row survives unless a surviving rival beats it."""
    return survivors(len(scores), *winners_and_losers(scores, first, second))


def winners_and_losers(
    scores: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of equal scores, the earlier row wins."""
    first_wins = (scores[first] > scores[second]) | (
        (scores[first] == scores[second]) & (first < second)
    )
    return np.where(first_wins, first, second), np.where(first_wins, second, first)


def survivors(rows: int, winner: np.ndarray, loser: np.ndarray) -> np.ndarray:
    alive = np.ones(rows, bool)
    while len(winner):  # Each pass settles at least one more link of every chain of rivals.
        contested = np.zeros(rows, bool)
        contested[loser] = True
        alive[loser[~contested[winner]]] = False
        unsettled = alive[winner] & alive[loser]
        winner, loser = winner[unsettled], loser[unsettled]
    return alive


def _spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index, repeated its count of times, and the number of each repeat."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (counts.cumsum() - counts)[indices]
