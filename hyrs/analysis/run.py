"""A run: one row per proposal. Everything that a user sees is a cheap function of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from hyrs.analysis.matching import MATCH_IOU, NO_MATCH, Truth, gathered, match, scored_labels
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.labels.boxes import Labels
from hyrs.rules import Rules

__all__ = [
    "LOOK",
    "MATCH_IOU",
    "NO_MATCH",
    "ROW_FIELDS",
    "Run",
    "RunImage",
    "Runs",
    "identified",
    "join",
    "merge",
]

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    classes: tuple[str, ...]
    new_classes: tuple[str, ...]
    curvature: float
    uses_radius: bool
    rules: Rules  # Its model's.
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
    matches: np.ndarray = field(metadata=_ROWS)  # [rows, 3], from `match`, for the top class.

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
    def truth(self) -> Truth:
        names = [image.labels or () for image in self.images]
        difficult = [image.difficult for image in self.images]
        return gathered(names, difficult, self.classes, self.image, self.matches)

    def with_labels(self, labels: Labels) -> "Run":
        """Match a run of one image to that image's labels."""
        (image,) = self.images
        labels = scored_labels(labels, (image.width, image.height), self.classes)
        matches = match(self.boxes_xyxy, self.top_class, labels, self.classes, image.georeference)
        image = replace(image, labels=labels.names, difficult=tuple(labels.difficult.tolist()))
        return replace(self, images=(image,), matches=matches)

    def without_labels(self) -> "Run":
        images = tuple(replace(image, labels=None, difficult=()) for image in self.images)
        return replace(self, images=images, matches=np.full_like(self.matches, NO_MATCH))

    def of_images(self, indices: Sequence[int]) -> "Run":
        """The indices must ascend."""
        run = self.take(np.isin(self.image, indices))
        image = np.searchsorted(indices, run.image).astype(np.int32)
        return replace(run, images=tuple(self.images[index] for index in indices), image=image)

    def take(self, rows: np.ndarray) -> "Run":
        return replace(self, **{name: getattr(self, name)[rows] for name in ROW_FIELDS})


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
    runs = _stacked(parts)
    found_at = {round(float(s), 4) for s in np.unique(next(iter(runs.values())).scale)}
    further = sorted(found_at - {round(scale, 4) for scale in image.scales})
    image = replace(image, scales=(*image.scales, *further))  # A search may add its own.
    return {variant: replace(run, images=(image,)) for variant, run in runs.items()}


def _stacked(parts: Sequence[Runs]) -> Runs:
    return {
        variant: replace(
            first,
            **{n: np.concatenate([getattr(p[variant], n) for p in parts]) for n in ROW_FIELDS},  # type: ignore[arg-type]
        )
        for variant, first in parts[0].items()
    }
