"""The augmented views of a training image.

A view's pixels never depend on the labels. So no label of a class that is still unknown can leak
through them, and every protocol and task shares one cache of backbone features.
"""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

from hyrs.data.dataset import Sample
from hyrs.data.labels import CROWD
from hyrs.training.shapes import paste_shapes

NO_CLASS = -1  # The class of a pasted shape.
IGNORED = -2  # The class of an area that is neither an object nor background.
MAX_COVERED = 0.4  # An object that shapes hide more of loses its label.


@dataclass(frozen=True)
class ViewSpec:
    scale: tuple[float, float] = (1, 1)
    augment: bool = False  # Turn or mirror the image, and vary its colours.
    max_side: int = 1344
    shapes_per_megapixel: float = 0  # Groups of pasted shapes.
    crowded: bool = False


@dataclass(frozen=True)
class View:
    pixels: np.ndarray
    boxes_xyxy: np.ndarray
    classes: np.ndarray


def read_view(sample: Sample, classes: Sequence[str]) -> View:
    """A sample as it is, less the labels of any class but `classes`."""
    labels = sample.labels.renamed(classes).only(classes)
    class_ids = np.array([classes.index(name) for name in labels.names], np.int64)
    class_ids[labels.kinds == CROWD] = IGNORED
    return View(sample.open().pixels, labels.boxes_xyxy, class_ids)


def render(source: View, spec: ViewSpec, rng: np.random.Generator) -> View:
    view = _turn(source, rng) if spec.augment else source
    view = _crop(_resize(view, rng.uniform(*spec.scale)), spec.max_side, rng)
    image = Image.fromarray(view.pixels)
    groups = math.ceil(spec.shapes_per_megapixel * image.width * image.height / 1e6)
    shapes = paste_shapes(image, groups, rng, spec.crowded)
    visible = (_covered_share(view, np.asarray(image)) < MAX_COVERED) | (view.classes == IGNORED)
    if spec.augment:
        image = _vary_colours(image, rng)
    return View(
        np.array(image),
        np.concatenate([view.boxes_xyxy[visible], shapes]).astype(np.float32),
        np.concatenate([view.classes[visible], np.full(len(shapes), NO_CLASS)]),
    )


def _covered_share(view: View, pasted: np.ndarray) -> np.ndarray:
    changed = (pasted != view.pixels).any(axis=-1)
    corners = view.boxes_xyxy.astype(int)
    return np.array([changed[y1 : y2 + 1, x1 : x2 + 1].mean() for x1, y1, x2, y2 in corners])


def _turn(view: View, rng: np.random.Generator) -> View:
    """One of the seven other symmetries of a square: seen from above, there is no up."""
    symmetry = rng.integers(1, 8)
    pixels, boxes = view.pixels, view.boxes_xyxy.copy()
    if symmetry & 1:
        pixels, boxes = pixels.swapaxes(0, 1), boxes[:, [1, 0, 3, 2]]
    if symmetry & 2:
        pixels, boxes[:, [0, 2]] = pixels[:, ::-1], pixels.shape[1] - boxes[:, [2, 0]]
    if symmetry & 4:
        pixels, boxes[:, [1, 3]] = pixels[::-1], pixels.shape[0] - boxes[:, [3, 1]]
    return View(np.ascontiguousarray(pixels), boxes, view.classes)


def _resize(view: View, scale: float) -> View:
    image = Image.fromarray(view.pixels)
    size = math.ceil(image.width * scale), math.ceil(image.height * scale)
    boxes = view.boxes_xyxy * np.tile(np.divide(size, image.size), 2)
    return View(np.array(image.resize(size)), boxes, view.classes)


def _crop(view: View, side: int, rng: np.random.Generator) -> View:
    size = np.array(view.pixels.shape[1::-1])
    span = np.minimum(size, side)
    boxes = view.boxes_xyxy
    x, y = rng.integers(0, size - span + 1)
    cut = (boxes - (x, y, x, y)).clip(0, np.tile(span, 2))
    least = np.where(view.classes == IGNORED, 0, 0.4) * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    keep = (cut[:, 2:] - cut[:, :2]).prod(axis=1) > least
    return View(view.pixels[y : y + span[1], x : x + span[0]], cut[keep], view.classes[keep])


def _vary_colours(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 1.3))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 1.25))
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.75, 1.25))
    image = ImageEnhance.Sharpness(image).enhance(rng.uniform(0.2, 1.5))
    # Compression gives pasted shapes the same artefacts as the ground they lie on.
    compressed = io.BytesIO()
    image.save(compressed, "JPEG", quality=int(rng.integers(65, 96)))
    return Image.open(compressed)
