"""A run: one row per proposal. Everything that a user sees is a cheap function of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from hyrs.analysis.overlap import iou, overlapping_pairs
from hyrs.data.dataset import Labels

NO_MATCH = -1
MATCH_IOU = 0.5
_ROWS = {"rows": True}


@dataclass(frozen=True)
class RunImage:
    name: str
    width: int
    height: int
    labels: tuple[str, ...] | None = None  # The class of each label; None if it has no label file.
    difficult: tuple[bool, ...] = ()


@dataclass(frozen=True, eq=False)
class Run:
    classes: tuple[str, ...]
    new_classes: tuple[str, ...]
    curvature: float
    uses_radius: bool
    images: tuple[RunImage, ...]

    image: np.ndarray = field(metadata=_ROWS)  # Ascending indices into `images`.
    boxes_xyxy: np.ndarray = field(metadata=_ROWS)
    class_scores: np.ndarray = field(metadata=_ROWS)
    objectness: np.ndarray = field(metadata=_ROWS)
    radius: np.ndarray = field(metadata=_ROWS)  # Normalised (Eq. 17).
    confidence: np.ndarray = field(metadata=_ROWS)  # The head's top class probability.
    energy: np.ndarray = field(metadata=_ROWS)
    mahalanobis: np.ndarray = field(metadata=_ROWS)
    embedding: np.ndarray = field(metadata=_ROWS)  # The tangent vector g(f) of Eq. 15.
    # [rows, 3]: the best label above MATCH_IOU, as an index into the image's labels, among all of
    # them, among those of the row's top class, and among those of classes the model does not know.
    matches: np.ndarray = field(metadata=_ROWS)

    def __len__(self) -> int:
        return len(self.image)

    @property
    def labelled(self) -> bool:
        return all(image.labels is not None for image in self.images)

    @cached_property
    def top_class(self) -> np.ndarray:
        return np.asarray(self.class_scores.argmax(axis=1))

    @cached_property
    def top_score(self) -> np.ndarray:
        return np.asarray(self.class_scores.max(axis=1))

    @cached_property
    def overlaps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs of rows that overlap, and their IoU. Found once, so that `decide` is instant."""
        return overlapping_pairs(self.image, self.boxes_xyxy, 0.3)

    @cached_property
    def truth(self) -> "Truth":
        counts = [len(image.labels or ()) for image in self.images]
        names = [name for image in self.images for name in image.labels or ()]
        ids = {name: index for index, name in enumerate(self.classes)}
        starts = np.cumsum([0, *counts])[self.image, None]
        best, known, unknown = np.where(self.matches < 0, NO_MATCH, self.matches + starts).T
        return Truth(
            np.repeat(np.arange(len(counts)), counts),
            np.array(names, dtype=object),
            np.array([ids.get(name, len(ids)) for name in names], int),
            np.array([flag for image in self.images for flag in image.difficult], bool),
            best,
            known,
            unknown,
        )

    def with_labels(self, labels: Labels) -> "Run":
        """Match a run of one image to that image's labels."""
        (image,) = self.images
        labels = labels.clipped(image.width, image.height).renamed(self.classes)
        names = np.array(labels.names, dtype=object)
        overlap = iou(self.boxes_xyxy[:, None], labels.boxes_xyxy)
        same_class = np.array(self.classes, dtype=object)[self.top_class, None] == names
        matches = [
            np.c_[np.full(len(self), MATCH_IOU), overlap * allowed].argmax(axis=1) - 1
            for allowed in (True, same_class, ~np.isin(names, self.classes))
        ]
        image = replace(image, labels=labels.names, difficult=tuple(labels.difficult.tolist()))
        return replace(self, images=(image,), matches=np.stack(matches, 1).astype(np.int32))

    def named(self, name: str) -> "Run":
        (image,) = self.images
        return replace(self, images=(replace(image, name=name),))


@dataclass(frozen=True)
class Truth:
    """All of a run's labels in one list, and each row's matches as indices into it."""

    image: np.ndarray
    names: np.ndarray
    class_id: np.ndarray  # len(classes) for an unknown class.
    difficult: np.ndarray
    best: np.ndarray
    known: np.ndarray
    unknown: np.ndarray


Runs = dict[str, Run]  # By variant. All have the same images and proposals, in the same order.
ROW_FIELDS = tuple(column.name for column in fields(Run) if column.metadata)


def join(parts: Sequence[Runs]) -> Runs:
    """Join runs of one image each."""
    joined = {}
    for variant, first in parts[0].items():
        runs = [part[variant] for part in parts]
        columns = {
            name: np.concatenate([getattr(run, name) for run in runs]) for name in ROW_FIELDS
        }
        columns["image"] = np.repeat(np.arange(len(runs), dtype=np.int32), list(map(len, runs)))
        images = tuple(run.images[0] for run in runs)
        joined[variant] = replace(first, images=images, **columns)  # type: ignore[arg-type]
    return joined
