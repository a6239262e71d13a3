"""A run: one row per proposal. Everything that a user sees is a cheap function of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from hyrs.data.imagery.georeference import Georeference
from hyrs.data.labels.boxes import BACKGROUND, CROWD, Labels
from hyrs.geometry.overlap import pairs_between, share_inside
from hyrs.rules import Rules

NO_MATCH = -1
MATCH_IOU = 0.5
LOOK = 64  # Numbers in a row's appearance.
_ROWS = {"rows": True}


@dataclass(frozen=True)
class RunImage:
    name: str
    width: int
    height: int
    labels: tuple[str, ...] | None = None  # The class of each label; None if it has no label file.
    difficult: tuple[bool, ...] = ()
    georeference: Georeference | None = None
    scales: tuple[float, ...] = (1,)  # The magnifications that it was searched at.
    fingerprint: str = ""  # Of its content.


@dataclass(frozen=True, eq=False)
class Run:
    classes: tuple[str, ...]
    new_classes: tuple[str, ...]
    curvature: float
    uses_radius: bool
    images: tuple[RunImage, ...]

    image: np.ndarray = field(metadata=_ROWS)  # Ascending indices into `images`.
    boxes_xyxy: np.ndarray = field(metadata=_ROWS)
    scale: np.ndarray = field(metadata=_ROWS)  # The magnification that it was found at.
    # int8: what the backbone sees in the box. The ball keeps little that tells unknowns apart.
    appearance: np.ndarray = field(metadata=_ROWS)
    repeats: np.ndarray = field(metadata=_ROWS)  # From 0 to 1: how like it a nearby object is.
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
    rules: Rules = field(default_factory=Rules, kw_only=True)  # Its model's.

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
        labels = labels.clipped(image.width, image.height).renamed([*self.classes, BACKGROUND])
        labels = labels.where([name != BACKGROUND for name in labels.names])
        rows, found, overlap = pairs_between(self.boxes_xyxy, labels.boxes_xyxy, MATCH_IOU)
        for crowd in np.flatnonzero(labels.kinds == CROWD):  # Whatever lies in one is excused.
            inside = np.flatnonzero(share_inside(self.boxes_xyxy, labels.boxes_xyxy[crowd]) > 0.5)
            rows, found = np.r_[rows, inside], np.r_[found, np.full(len(inside), crowd)]
            overlap = np.r_[overlap, np.zeros(len(inside))]
        best_first = np.lexsort((found, -overlap))
        rows, found = rows[best_first], found[best_first]
        ids = {name: index for index, name in enumerate(self.classes)}
        class_id = np.array([ids.get(name, len(ids)) for name in labels.names], int)[found]
        matches = np.full((len(self), 3), NO_MATCH, np.int32)
        rules = class_id >= 0, class_id == self.top_class[rows], class_id == len(ids)
        for column, allowed in enumerate(rules):
            matched, best = np.unique(rows[allowed], return_index=True)
            matches[matched, column] = found[allowed][best]
        image = replace(image, labels=labels.names, difficult=tuple(labels.difficult.tolist()))
        return replace(self, images=(image,), matches=matches)

    def take(self, rows: np.ndarray) -> "Run":
        return replace(self, **{name: getattr(self, name)[rows] for name in ROW_FIELDS})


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


def identified(runs: Runs, name: str, labels: Labels | None = None) -> Runs:
    """Give the runs of one image its name, and match them to its labels if it has any."""
    named = {v: replace(r, images=(replace(r.images[0], name=name),)) for v, r in runs.items()}
    return named if labels is None else {v: run.with_labels(labels) for v, run in named.items()}


def join(parts: Sequence[Runs]) -> Runs:
    """Join runs of one image each."""
    firsts = [next(iter(part.values())) for part in parts]
    image = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, firsts)))
    images = tuple(run.images[0] for run in firsts)
    return {v: replace(run, image=image, images=images) for v, run in _stacked(parts).items()}


def merge(parts: Sequence[Runs], image: RunImage) -> Runs:
    """Join runs of parts of one image."""
    return {variant: replace(run, images=(image,)) for variant, run in _stacked(parts).items()}


def _stacked(parts: Sequence[Runs]) -> Runs:
    return {
        variant: replace(
            first,
            **{n: np.concatenate([getattr(p[variant], n) for p in parts]) for n in ROW_FIELDS},  # type: ignore[arg-type]
        )
        for variant, first in parts[0].items()
    }
