"""Backbone features of the training views: computed once, kept on disk, read by memory map."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product, zip_longest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from hyrs.data.dataset import Sample
from hyrs.model.backbone import Backbone
from hyrs.model.device import autocast
from hyrs.paths import atomic, cache_dir
from hyrs.training.views import View, ViewSpec, read_view, render

LEVELS = 16  # int8 steps per standard deviation, which covers eight of them either way.
DISK_BUDGET = 12 * 10**9  # Bytes, for one training and for the whole feature cache alike.
UNREADABLE = (OSError, ValueError, EOFError)  # Missing or damaged: compute it again.


@dataclass(frozen=True)
class CachedView:
    path: Path
    size: tuple[int, int]  # Width and height in pixels.
    boxes_xyxy: Tensor
    classes: Tensor

    def features(self, rows: slice = slice(None), columns: slice = slice(None)) -> Tensor:
        return _expand(np.load(self.path, mmap_mode="c")[rows, columns])


def cache_views(
    backbone: Backbone,
    samples: Sequence[Sample],
    classes: Sequence[str],
    specs: Sequence[ViewSpec],
    seed: int,
    budget: int = DISK_BUDGET,
) -> list[CachedView]:
    """Store views until all are done or the budget is spent."""
    views, spent = [], 0
    for view in _render_in_rounds(samples, classes, specs, seed):
        path = _store(backbone, view)
        height, width = view.pixels.shape[:2]
        boxes, view_classes = torch.from_numpy(view.boxes_xyxy), torch.from_numpy(view.classes)
        views.append(CachedView(path, (width, height), boxes, view_classes))
        spent += path.stat().st_size
        if len(views) % 100 == 0:
            _evict(budget, keep={view.path for view in views})
        if spent >= budget:
            tqdm.write(f"The feature cache is full: training on the first {len(views)} views.")
            break
    _evict(budget, keep={view.path for view in views})
    return views


def image_features(backbone: Backbone, pixels: np.ndarray) -> Tensor:
    """An image's features, from the cache if an earlier task left them there."""
    try:
        return _expand(np.load(_path(backbone, pixels))).to(backbone.mean.device)
    except UNREADABLE:
        features: Tensor = backbone(pixels)
        return features


def _expand(stored: np.ndarray) -> Tensor:
    return torch.from_numpy(stored).float().div_(LEVELS)


def _render_in_rounds(
    samples: Sequence[Sample], classes: Sequence[str], specs: Sequence[ViewSpec], seed: int
) -> Iterator[View]:
    """Every sample gets one view before any gets a second, so a cut-off keeps the variety."""
    rounds = product(range(len(specs)), enumerate(_by_turns(samples, classes)))
    for turn, (position, sample) in tqdm(rounds, "Features", len(specs) * len(samples)):
        number = (turn + position) % len(specs)
        spec, source = specs[number], read_view(sample, classes)
        rng = np.random.default_rng([seed, zlib.crc32(sample.path.name.encode()), number])
        area = source.pixels[..., 0].size * spec.scale[0] ** 2
        for _ in range(max(1, int(area // spec.max_side**2))):  # Large scenes give several crops.
            yield render(source, spec, rng)


def _by_turns(samples: Sequence[Sample], classes: Sequence[str]) -> list[Sample]:
    """Let the classes take turns to pick an image, so that a cut-off keeps the rare ones."""
    queues: dict[str | None, list[int]] = {}
    for index, sample in enumerate(samples):
        for name in dict.fromkeys(sample.labels.only(classes).names) or [None]:
            queues.setdefault(name, []).append(index)
    picks = dict.fromkeys(chain.from_iterable(zip_longest(*queues.values())))
    return [samples[index] for index in picks if index is not None]


def _path(backbone: Backbone, pixels: np.ndarray) -> Path:
    key = hashlib.sha256(pixels.tobytes() + str(pixels.shape).encode())
    key.update(backbone.mean.cpu().numpy().tobytes())
    return cache_dir("features") / f"{key.hexdigest()[:32]}.npy"


def _store(backbone: Backbone, view: View) -> Path:
    path = _path(backbone, view.pixels)
    with suppress(*UNREADABLE):
        np.load(path, mmap_mode="r")
        path.touch()
        return path
    with autocast(backbone.mean.device):
        features = backbone(view.pixels)
    with atomic(path) as scratch:
        np.save(scratch, features.mul_(LEVELS).round_().clamp_(-127, 127).char().cpu().numpy())
    return path


def _evict(budget: int, keep: set[Path]) -> None:
    """Delete the least recently used features of other trainings until the cache fits."""
    files = {path: path.stat() for path in cache_dir("features").glob("[!.]*.npy")}
    excess = sum(stat.st_size for stat in files.values()) - budget
    for path in sorted(files.keys() - keep, key=lambda path: files[path].st_mtime):
        if excess <= 0:
            break
        path.unlink(missing_ok=True)
        excess -= files[path].st_size
