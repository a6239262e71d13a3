"""Which label each box lies on. Boxes of any method are matched here, and only here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hyrs.data.imagery.georeference import Georeference
from hyrs.data.labels.boxes import BACKGROUND, CROWD, Labels
from hyrs.geometry.overlap import pairs_between, share_inside

NO_MATCH = -1
MATCH_IOU = 0.5


@dataclass(frozen=True)
class Truth:
    """The labels of many images in one list, and each box's matches as indices into it."""

    image: np.ndarray
    names: np.ndarray
    class_id: np.ndarray  # len(classes) for an unknown class.
    difficult: np.ndarray
    best: np.ndarray
    known: np.ndarray
    unknown: np.ndarray


def scored_labels(labels: Labels, size: tuple[int, int], classes: Sequence[str]) -> Labels:
    """The objects inside an image, spelled as `classes` are. Matches are indices into these."""
    labels = labels.clipped(*size).renamed([*classes, BACKGROUND])
    return labels.where([name != BACKGROUND for name in labels.names])


def match(
    boxes_xyxy: np.ndarray,
    class_id: np.ndarray,
    labels: Labels,
    classes: Sequence[str],
    place: Georeference | None = None,
) -> np.ndarray:
    """[boxes, 3]: the index of the best label above MATCH_IOU, or else of the nearest point within
    reach, or NO_MATCH.

    The columns are among all labels, those of the box's class, and those of unknown classes.
    """
    rows, found, overlap = pairs_between(boxes_xyxy, labels.boxes_xyxy, MATCH_IOU)
    for crowd in np.flatnonzero(labels.kinds == CROWD):  # Whatever lies in one is excused.
        inside = np.flatnonzero(share_inside(boxes_xyxy, labels.boxes_xyxy[crowd]) > 0.5)
        rows, found = np.r_[rows, inside], np.r_[found, np.full(len(inside), crowd)]
        overlap = np.r_[overlap, np.zeros(len(inside))]
    if labels.is_point.any():
        near = _near_points(boxes_xyxy, labels, place)
        rows, found, overlap = map(np.append, (rows, found, overlap), near)
    best_first = np.lexsort((found, -overlap))
    rows, found = rows[best_first], found[best_first]
    true_id = class_ids(labels.names, classes)[found]
    matches = np.full((len(boxes_xyxy), 3), NO_MATCH, np.int32)
    among = true_id >= 0, true_id == class_id[rows], true_id == len(classes)
    for column, allowed in enumerate(among):
        matched, best = np.unique(rows[allowed], return_index=True)
        matches[matched, column] = found[allowed][best]
    return matches


def _near_points(
    boxes_xyxy: np.ndarray, labels: Labels, place: Georeference | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box and point within reach, with a grade that ranks below any overlap that counts."""
    from scipy.spatial import KDTree

    points, metres = np.flatnonzero(labels.is_point), place.resolution if place else 1
    boxes, spots = (
        KDTree(np.reshape(xyxy, (-1, 2, 2)).mean(axis=1, dtype=float) * metres)
        for xyxy in (boxes_xyxy, labels.boxes_xyxy[points])
    )
    pairs = boxes.sparse_distance_matrix(spots, labels.reach, output_type="ndarray")
    found = points[pairs["j"]]
    return pairs["i"], found, MATCH_IOU / (1 + pairs["v"]) * (labels.kinds[found] != CROWD)


def gathered(
    names: Sequence[Sequence[str]],
    difficult: Sequence[Sequence[bool]],
    classes: Sequence[str],
    image: np.ndarray,
    matches: np.ndarray,
) -> Truth:
    """From each image's label names and flags, and each box's image and matches within it."""
    counts, flat = list(map(len, names)), [name for own in names for name in own]
    starts = np.cumsum([0, *counts])[image, None]
    best, known, unknown = np.where(matches < 0, NO_MATCH, matches + starts).T
    return Truth(
        image=np.repeat(np.arange(len(counts)), counts),
        names=np.array(flat, dtype=object),
        class_id=class_ids(flat, classes),
        difficult=np.array([flag for own in difficult for flag in own], bool),
        best=best,
        known=known,
        unknown=unknown,
    )


def class_ids(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Each name's index in `classes`, or len(classes) if it is not there."""
    ids = {name: index for index, name in enumerate(classes)}
    return np.array([ids.get(name, len(ids)) for name in names], int)
