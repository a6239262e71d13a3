"""The views that teaching learns from: a fixed number, whatever the size of the user's scenes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from PIL import Image

from hyrs.config import ModelConfig
from hyrs.data.imagery.scales import scaled_size
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import BACKGROUND, CROWD
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import extents
from hyrs.model.searches import searches
from hyrs.training.views.looks import vary_look
from hyrs.training.views.render import View, map_boxes, turn

IDEAL_SIZE = 50  # Pixels. An object is learned at that scale of its scene which brings it nearest.
ZOOM = (0.65, 1.55)
STRETCH = 0.07
LOOKS = 0.7  # How much the colours vary, against the general model's training.
ELSEWHERE = 0.2  # The share of views that lie anywhere in an image.


@dataclass(frozen=True)
class Spot:
    sample: int
    label: int | None


def pick_spots(
    samples: Sequence[Sample], shares: dict[str, float], count: int, seed: int
) -> list[Spot]:
    """A class is drawn first, then one of its images, then a label there."""
    rng, spots = np.random.default_rng(seed), []
    total = sum(shares.values())
    for name, share in shares.items():
        queues = [
            (index, rng.permutation(labels))
            for index in rng.permutation(len(samples)).tolist()
            if len(labels := _labels_of(samples[index], name))
        ]
        for number in range(math.ceil((1 - ELSEWHERE) * count * share / total) * bool(queues)):
            index, labels = queues[number % len(queues)]
            spots.append(Spot(index, int(labels[number // len(queues) % len(labels)])))
    anywhere = np.resize(rng.permutation(len(samples)), round(ELSEWHERE * count))
    return spots + [Spot(index, None) for index in anywhere.tolist()]


def excerpts(
    samples: Sequence[Sample],
    spots: Sequence[Spot],
    model: ModelConfig,
    rng: np.random.Generator,
) -> Iterator[View]:
    """A view's `spec` is the index of its sample."""
    opened = lru_cache(1)(lambda index: samples[index].open())
    for spot in sorted(spots, key=lambda spot: spot.sample):
        view = _excerpt(samples[spot.sample], opened(spot.sample), spot.label, model, rng)
        view = turn(view, rng) if rng.random() < 7 / 8 else view
        pixels = np.array(vary_look(Image.fromarray(view.pixels), rng, LOOKS))
        yield replace(view, pixels=pixels, spec=spot.sample)


def _labels_of(sample: Sample, name: str) -> np.ndarray:
    return np.flatnonzero((np.array(sample.labels.names) == name) & (sample.labels.kinds != CROWD))


def _excerpt(
    sample: Sample,
    scene: Scene,
    label: int | None,
    model: ModelConfig,
    rng: np.random.Generator,
) -> View:
    labels, classes, size = sample.labels, model.classes, np.array(scene.size)
    passes = searches(scene, model, sample.scales)
    # Anywhere in an image is learned as its labels are, since it is searched with them.
    like = rng.integers(len(labels)) if label is None and len(labels) else label
    if like is None:
        scale = rng.choice([search.scale for search in passes])
    else:
        scales = [search.scale for search in passes if search.suits(labels.names[like])]
        ideal = IDEAL_SIZE / max(1, extents(labels.boxes_xyxy)[like])
        scale = min(scales, key=lambda s: abs(math.log(s / ideal)))
    if label is None:
        focus, extent = rng.uniform(0, size), np.zeros(2)
    else:
        corners = labels.boxes_xyxy[label].reshape(2, 2)
        focus, extent = corners.mean(axis=0), np.ptp(corners, axis=0)
    zoom = np.array(scaled_size(scene, scale)) / size
    zoom *= np.exp(rng.uniform(*np.log(ZOOM)) + rng.normal(0, STRETCH) * np.array([1, -1]))
    window = model.backbone.window * model.backbone.stride
    side = np.clip(1.3 * (extent * zoom).max(), window, 2 * window)
    span = np.minimum(side / zoom, size)
    corner = (focus - span / 2 + (span - extent).clip(0) * rng.uniform(-0.4, 0.4, 2)).clip(
        0, size - span
    )
    width, height = (span * zoom).round().clip(1).astype(int).tolist()
    pixels = scene.read((*corner, *np.minimum(corner + span, size)), (width, height)).pixels

    labels = labels.only([*classes, BACKGROUND])
    matrix = np.c_[np.diag([width, height] / span), -corner * [width, height] / span]
    labels = replace(labels, boxes_xyxy=map_boxes(labels.boxes_xyxy, matrix))
    return View.of(pixels, labels.within((0, 0, width, height)), classes)
