"""The augmented views of a training image.

A view's pixels never depend on the labels. So no label of a class that is still unknown can leak
through them, and every protocol and task shares one cache of backbone features.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image, ImageEnhance

from hyrs.config.schema import Positive, Size, Weight
from hyrs.data.labels.boxes import BACKGROUND, CROWD, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.training.views.looks import compressed
from hyrs.training.views.roles import NO_CLASS, Role
from hyrs.training.views.shapes import paste_shapes

MIN_SIDE = 8  # Pixels. A smaller object is ignored.
MAX_COVERED = 0.4  # An object that shapes hide more of loses its label.


@dataclass(frozen=True)
class ViewSpec:
    scale: tuple[Positive, Positive] = (1, 1)
    augment: bool = False  # Turn or mirror the image, and vary its colours.
    max_side: Size = 1344
    shapes_per_megapixel: Weight = 0  # Groups of pasted shapes.
    crowded: bool = False
    once: bool = False  # Otherwise an image larger than `max_side` gives several crops.


@dataclass(frozen=True)
class View:
    pixels: np.ndarray
    boxes_xyxy: np.ndarray
    classes: np.ndarray
    roles: np.ndarray
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))  # From the image's pixels.
    source: str = ""
    spec: int = 0
    unlabelled: tuple[int, ...] = ()  # Classes whose objects may be in it with no label.
    segmented: bool = False  # Whether all that SAM outlines in it is marked, as FOUND or LIKELY.

    @classmethod
    def of(cls, pixels: np.ndarray, labels: Labels, classes: Sequence[str]) -> "View":
        """Each label is of one of `classes`, or marks background."""
        rejected = np.array([name == BACKGROUND for name in labels.names], bool)
        roles = np.select(
            [labels.kinds == CROWD, rejected], [Role.IGNORED, Role.REJECTED], Role.KNOWN
        )
        known = zip(labels.names, roles == Role.KNOWN, strict=True)
        ids = [classes.index(name) if is_known else NO_CLASS for name, is_known in known]
        return cls(pixels, labels.boxes_xyxy, np.array(ids, np.int64), roles)


def read_view(sample: Sample, classes: Sequence[str]) -> View:
    """A sample as it is, less the labels of any class but `classes`."""
    labels = sample.labels.renamed(classes).only(classes)
    return replace(View.of(sample.open().pixels, labels, classes), source=sample.name)


def render(source: View, spec: ViewSpec, rng: np.random.Generator) -> View:
    view = turn(source, rng) if spec.augment else source
    view = _crop(_resize(view, rng.uniform(*spec.scale)), spec.max_side, rng)
    image = Image.fromarray(view.pixels)
    groups = math.ceil(spec.shapes_per_megapixel * image.width * image.height / 1e6)
    shapes = paste_shapes(image, groups, rng, spec.crowded)
    visible = (covered_share(view, np.asarray(image)) < MAX_COVERED) | (view.roles == Role.IGNORED)
    if spec.augment:
        image = _vary_colours(image, rng)
    large = (view.boxes_xyxy[:, 2:] - view.boxes_xyxy[:, :2]).prod(axis=1) >= MIN_SIDE**2
    classes = np.where(large, view.classes, NO_CLASS)
    roles = np.where(large, view.roles, Role.IGNORED)
    return replace(
        view,
        pixels=np.array(image),
        boxes_xyxy=np.concatenate([view.boxes_xyxy[visible], shapes]).astype(np.float32),
        classes=np.concatenate([classes[visible], np.full(len(shapes), NO_CLASS)]),
        roles=np.concatenate([roles[visible], np.full(len(shapes), Role.OBJECT)]),
    )


def covered_share(view: View, pasted: np.ndarray) -> np.ndarray:
    changed = (pasted != view.pixels).any(axis=-1)
    corners = view.boxes_xyxy.astype(int)
    return np.array([changed[y1 : y2 + 1, x1 : x2 + 1].mean() for x1, y1, x2, y2 in corners])


def turn(view: View, rng: np.random.Generator) -> View:
    """One of the seven other symmetries of a square: seen from above, there is no up."""
    symmetry = rng.integers(1, 8)
    pixels, matrix = view.pixels, np.eye(3)
    if symmetry & 1:
        pixels, matrix = pixels.swapaxes(0, 1), matrix[[1, 0, 2]]
    if symmetry & 2:
        pixels, matrix[0] = pixels[:, ::-1], (0, 0, pixels.shape[1]) - matrix[0]
    if symmetry & 4:
        pixels, matrix[1] = pixels[::-1], (0, 0, pixels.shape[0]) - matrix[1]
    return _moved(view, np.ascontiguousarray(pixels), matrix)


def _resize(view: View, scale: float) -> View:
    image = Image.fromarray(view.pixels)
    size = math.ceil(image.width * scale), math.ceil(image.height * scale)
    return _moved(view, np.array(image.resize(size)), np.diag([*np.divide(size, image.size), 1]))


def _crop(view: View, side: int, rng: np.random.Generator) -> View:
    size = np.array(view.pixels.shape[1::-1])
    span = np.minimum(size, side)
    x, y = rng.integers(0, size - span + 1)
    shift = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
    view = _moved(view, view.pixels[y : y + span[1], x : x + span[0]], shift)
    boxes, cut = view.boxes_xyxy, view.boxes_xyxy.clip(0, np.tile(span, 2))
    least = np.where(view.roles == Role.IGNORED, 0, 0.4) * (boxes[:, 2:] - boxes[:, :2]).prod(
        axis=1
    )
    keep = (cut[:, 2:] - cut[:, :2]).prod(axis=1) > least
    return replace(view, boxes_xyxy=cut[keep], classes=view.classes[keep], roles=view.roles[keep])


def _moved(view: View, pixels: np.ndarray, matrix: np.ndarray) -> View:
    boxes = map_boxes(view.boxes_xyxy, matrix)
    return replace(view, pixels=pixels, boxes_xyxy=boxes, matrix=matrix @ view.matrix)


def map_boxes(boxes_xyxy: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Through a matrix that keeps boxes upright."""
    corners = boxes_xyxy.reshape(-1, 2, 2) @ matrix[:2, :2].T + matrix[:2, 2]
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def _vary_colours(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 1.3))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 1.25))
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.75, 1.25))
    image = ImageEnhance.Sharpness(image).enhance(rng.uniform(0.2, 1.5))
    return compressed(image, int(rng.integers(65, 96)))
