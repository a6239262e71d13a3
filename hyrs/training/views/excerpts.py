"""The views that teaching learns from: a fixed number, whatever the size of the user's scenes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hyrs.config import ModelConfig
from hyrs.data.imagery.scales import choose_scales, scaled_size
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import BACKGROUND, CROWD
from hyrs.data.labels.dataset import Sample
from hyrs.training.views.render import View, ViewSpec, map_boxes, render

IDEAL_SIZE = 50  # Pixels. An object is learned at that scale of its scene which brings it nearest.
ZOOM = (0.7, 1.35)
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
        for turn in range(math.ceil((1 - ELSEWHERE) * count * share / total) * bool(queues)):
            index, labels = queues[turn % len(queues)]
            spots.append(Spot(index, int(labels[turn // len(queues) % len(labels)])))
    anywhere = np.resize(rng.permutation(len(samples)), round(ELSEWHERE * count))
    return spots + [Spot(index, None) for index in anywhere.tolist()]


def excerpts(
    samples: Sequence[Sample],
    spots: Sequence[Spot],
    classes: Sequence[str],
    model: ModelConfig,
    rng: np.random.Generator,
    augment: bool = True,
) -> Iterator[View]:
    opened = lru_cache(1)(lambda index: samples[index].open())
    for spot in sorted(spots, key=lambda spot: spot.sample):
        view = _excerpt(
            samples[spot.sample], opened(spot.sample), spot.label, classes, model, rng, augment
        )
        yield render(view, ViewSpec(augment=augment), rng)


def _labels_of(sample: Sample, name: str) -> np.ndarray:
    return np.flatnonzero((np.array(sample.labels.names) == name) & (sample.labels.kinds != CROWD))


def _excerpt(
    sample: Sample,
    scene: Scene,
    label: int | None,
    classes: Sequence[str],
    model: ModelConfig,
    rng: np.random.Generator,
    augment: bool,
) -> View:
    scales, size = choose_scales(scene, model, sample.scales), np.array(scene.size)
    if label is None:
        scale, focus, extent = rng.choice(scales), rng.uniform(0, size), np.zeros(2)
    else:
        corners = sample.labels.boxes_xyxy[label].reshape(2, 2)
        focus, extent = corners.mean(axis=0), np.ptp(corners, axis=0)
        scale = min(scales, key=lambda s: abs(math.log(s * math.sqrt(extent.prod()) / IDEAL_SIZE)))
    zoom = np.array(scaled_size(scene, scale)) / size
    zoom *= math.exp(rng.uniform(*np.log(ZOOM))) if augment else 1
    window = model.backbone.window * model.backbone.stride
    side = np.clip(1.3 * (extent * zoom).max(), window, 2 * window)
    span = np.minimum(side / zoom, size)
    corner = (focus - span / 2 + (span - extent).clip(0) * rng.uniform(-0.4, 0.4, 2)).clip(
        0, size - span
    )
    width, height = (span * zoom).round().clip(1).astype(int).tolist()
    pixels = scene.read((*corner, *np.minimum(corner + span, size)), (width, height)).pixels

    labels = sample.labels.only([*classes, BACKGROUND])
    matrix = np.c_[np.diag([width, height] / span), -corner * [width, height] / span]
    labels = replace(labels, boxes_xyxy=map_boxes(labels.boxes_xyxy, matrix))
    return View.of(pixels, labels.within((0, 0, width, height)), classes)
