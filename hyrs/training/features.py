"""Backbone features of the training views: computed once, kept on disk, read by memory map."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from hyrs import cache
from hyrs.data.imagery.tiling import STRIDE
from hyrs.data.labels.dataset import Sample
from hyrs.model.backbone import APPEARANCE, Backbone
from hyrs.model.boxes import centres, inside_any
from hyrs.model.device import autocast
from hyrs.paths import atomic, cache_dir
from hyrs.training.views import IGNORED, View, ViewSpec, read_view, render

LEVELS = 16  # int8 steps per standard deviation, which covers eight of them either way.
CHANNEL_DROPOUT = 0.15
UNREADABLE = (OSError, ValueError, EOFError)  # Missing or damaged: compute it again.


@dataclass(frozen=True)
class CachedView:
    path: Path
    size: tuple[int, int]  # Width and height in pixels.
    boxes_xyxy: Tensor
    classes: Tensor
    matrix: np.ndarray
    source: str
    spec: int

    def where(self, keep: Tensor) -> "CachedView":
        return replace(self, boxes_xyxy=self.boxes_xyxy[keep], classes=self.classes[keep])

    def with_boxes(self, boxes_xyxy: Tensor, classes: Tensor) -> "CachedView":
        both = torch.cat([self.boxes_xyxy, boxes_xyxy])
        return replace(self, boxes_xyxy=both, classes=torch.cat([self.classes, classes]))

    def ignores(self, boxes_xyxy: Tensor) -> Tensor:
        return inside_any(centres(boxes_xyxy), self.boxes_xyxy[self.classes == IGNORED])

    def features(self, rows: slice = slice(None), columns: slice = slice(None)) -> Tensor:
        return _expand(np.load(self.path, mmap_mode="c")[rows, columns])

    def crop(self, side: int, box: int | None, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """At most `side` cells each way, around a box or anywhere. Returns the features, and the
        view's boxes as they lie in them."""
        cells = np.ceil(np.array(self.size) / STRIDE)
        on_box = None if box is None else centres(self.boxes_xyxy[box]).numpy() / STRIDE
        focus = rng.uniform(0, cells) if on_box is None else on_box
        corner = (focus - side * rng.uniform(0.2, 0.8, 2)).clip(0, np.maximum(cells - side, 0))
        x, y = corner.astype(int).tolist()
        boxes = self.boxes_xyxy - STRIDE * torch.tensor([x, y, x, y])
        return self.features(slice(y, y + side), slice(x, x + side)), boxes


def drop_channels(features: Tensor) -> Tensor:
    """Dropout of whole appearance channels, in place, on [..., rows, columns, channels]."""
    appearance = features[..., :APPEARANCE]
    appearance.mul_(F.dropout(torch.ones_like(appearance[..., :1, :1, :]), CHANNEL_DROPOUT))
    return features


def cache_views(backbone: Backbone, rendered: Iterable[View]) -> list[CachedView]:
    """Store views until all are done or the budget is spent."""
    views, paths, spent = [], set(), 0
    for view in rendered:
        path = _store(backbone, view)
        height, width = view.pixels.shape[:2]
        boxes, view_classes = torch.from_numpy(view.boxes_xyxy), torch.from_numpy(view.classes)
        views.append(
            CachedView(
                path, (width, height), boxes, view_classes, view.matrix, view.source, view.spec
            )
        )
        spent += path.stat().st_size
        paths.add(path)
        cache.account_for(path, keep=paths)
        if spent >= cache.BUDGETS["features"]:
            tqdm.write(f"The feature cache is full: training on the first {len(views)} views.")
            break
    return views


def _expand(stored: np.ndarray) -> Tensor:
    return torch.from_numpy(stored).float().div_(LEVELS)


def render_in_rounds(
    samples: Sequence[Sample], classes: Sequence[str], specs: Sequence[ViewSpec], seed: int
) -> Iterator[View]:
    """Every sample gets one view before any gets a second, so a cut-off keeps the variety."""
    rounds = product(range(len(specs)), enumerate(_by_turns(samples, classes)))
    for turn, (position, sample) in tqdm(rounds, "Features", len(specs) * len(samples)):
        number = (turn + position) % len(specs)
        spec, source = specs[number], read_view(sample, classes)
        rng = np.random.default_rng([seed, zlib.crc32(sample.name.encode()), number])
        area = source.pixels[..., 0].size * spec.scale[0] ** 2
        for _ in range(1 if spec.once else max(1, int(area // spec.max_side**2))):
            yield replace(render(source, spec, rng), spec=number)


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
