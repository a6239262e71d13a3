"""Box overlap and non-maximum suppression, in NumPy."""

from itertools import pairwise

import numpy as np

CHUNK = 256


def iou(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union. The leading dimensions broadcast."""
    ax1, ay1, ax2, ay2 = np.moveaxis(first_xyxy, -1, 0)
    bx1, by1, bx2, by2 = np.moveaxis(second_xyxy, -1, 0)
    wide = (np.minimum(ax2, bx2) - np.maximum(ax1, bx1)).clip(0)
    common = wide * (np.minimum(ay2, by2) - np.maximum(ay1, by1)).clip(0)
    union = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - common
    return np.asarray(common / np.maximum(union, 1e-9))


def overlapping_pairs(
    image: np.ndarray, boxes_xyxy: np.ndarray, above: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of rows in one image whose IoU is above a value, once, and that IoU."""
    order = np.lexsort((boxes_xyxy[:, 0], image))
    boxes = boxes_xyxy[order]
    found = [(order[:0], order[:0], boxes[:0, 0])]
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(image[order])) + 1), len(order)]):
        for low in range(start, end, CHUNK):
            chunk = boxes[low : min(low + CHUNK, end)]
            reach = low + np.searchsorted(boxes[low:end, 0], chunk[:, 2].max())
            overlap = iou(chunk[:, None], boxes[low:reach])
            rows, columns = np.nonzero(np.triu(overlap > above, 1))
            found.append((order[low + rows], order[low + columns], overlap[rows, columns]))
    first, second, overlaps = map(np.concatenate, zip(*found, strict=True))
    return first, second, overlaps


def suppress(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Greedy NMS over pairs of rivals: a row survives unless a surviving rival beats it."""
    first_wins = (scores[first] > scores[second]) | (
        (scores[first] == scores[second]) & (first < second)
    )
    winner, loser = np.where(first_wins, first, second), np.where(first_wins, second, first)
    alive = np.ones(len(scores), bool)
    while True:  # Each pass settles at least one more link of every chain of rivals.
        survivors = np.ones_like(alive)
        survivors[loser[alive[winner]]] = False
        if np.array_equal(survivors, alive):
            return alive
        alive = survivors
