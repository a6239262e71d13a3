"""The training views and their features: computed once, kept on disk, read by memory map."""

import hashlib
import sys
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
from hyrs.config.schema import plain
from hyrs.data.labels.dataset import Sample
from hyrs.model.backbones import Features
from hyrs.model.boxes import centres, inside_any
from hyrs.model.device import autocast
from hyrs.model.network import Network
from hyrs.paths import atomic, cache_dir
from hyrs.training.views.render import View, ViewSpec, read_view, render
from hyrs.training.views.roles import NO_CLASS, Role

LEVELS = 16  # int8 steps per standard deviation, which covers eight of them either way.
CHANNEL_DROPOUT = 0.15
CPU = torch.device("cpu")
UNREADABLE = (OSError, ValueError, EOFError)  # Missing or damaged: compute it again.


@dataclass(frozen=True)
class CachedView:
    path: Path  # Of its cells. Its pixels lie beside them.
    size: tuple[int, int]  # Width and height in pixels.
    stride: int
    boxes_xyxy: Tensor
    classes: Tensor
    roles: Tensor
    matrix: np.ndarray
    source: str
    spec: int
    unlabelled: tuple[int, ...] = ()
    segmented: bool = False

    def where(self, keep: Tensor) -> "CachedView":
        boxes, classes, roles = self.boxes_xyxy[keep], self.classes[keep], self.roles[keep]
        return replace(self, boxes_xyxy=boxes, classes=classes, roles=roles)

    def with_boxes(
        self, boxes_xyxy: Tensor, roles: Tensor, classes: Tensor | int = NO_CLASS
    ) -> "CachedView":
        """`classes` counts for the boxes whose role is KNOWN."""
        return replace(
            self,
            boxes_xyxy=torch.cat([self.boxes_xyxy, boxes_xyxy]),
            classes=torch.cat([self.classes, torch.where(roles == Role.KNOWN, classes, NO_CLASS)]),
            roles=torch.cat([self.roles, roles]),
        )

    def ignores(self, boxes_xyxy: Tensor) -> Tensor:
        return inside_any(centres(boxes_xyxy), self.boxes_xyxy[self.roles == Role.IGNORED])

    def features(
        self, device: torch.device = CPU, corner: Sequence[int] = (0, 0), side: int | None = None
    ) -> Features:
        """All of it, or at most `side` cells each way from the cell at this x, y."""

        def read(path: Path, pitch: int) -> np.ndarray:
            x, y = (slice(pitch * at, side and pitch * (at + side)) for at in corner)
            return np.asarray(np.load(path, mmap_mode="c")[y, x])

        cells = torch.from_numpy(read(self.path, 1)).to(device).float().div_(LEVELS)
        return Features.of_cells(read(_pixels_of(self.path), self.stride), cells, self.stride)

    def crop(self, side: int, box: int | None, rng: np.random.Generator) -> tuple[Features, Tensor]:
        """At most `side` cells each way, around a box or anywhere, and the boxes as they lie."""
        cells = np.ceil(np.array(self.size) / self.stride)
        on_box = None if box is None else centres(self.boxes_xyxy[box]).numpy() / self.stride
        focus = rng.uniform(0, cells) if on_box is None else on_box
        corner = (focus - side * rng.uniform(0.2, 0.8, 2)).clip(0, np.maximum(cells - side, 0))
        x, y = corner.astype(int).tolist()
        boxes = self.boxes_xyxy - self.stride * torch.tensor([x, y, x, y])
        return self.features(CPU, (x, y), side), boxes


def drop_channels(cells: Tensor, channels: int) -> Tensor:
    """Dropout of whole channels among the first, in place, on [..., rows, columns, channels]."""
    appearance = cells[..., :channels]
    appearance.mul_(F.dropout(torch.ones_like(appearance[..., :1, :1, :]), CHANNEL_DROPOUT))
    return cells


def cache_views(network: Network, rendered: Iterable[View]) -> list[CachedView]:
    """Store views until all are done or the budget is spent. The backbone must be frozen."""
    statistics = (tensor.cpu().numpy().tobytes() for tensor in network.backbone.buffers())
    backbone = repr((cache.GENERATION, plain(network.config.backbone))).encode()
    backbone = hashlib.sha256(b"".join([backbone, *statistics])).digest()
    views, paths, spent = [], set(), 0
    for view in rendered:
        key = hashlib.sha256(backbone + str(view.pixels.shape).encode() + view.pixels.tobytes())
        path = cache_dir("features") / f"{key.hexdigest()[:32]}.npy"
        _store(network, view.pixels, path)
        size, stride = (view.pixels.shape[1], view.pixels.shape[0]), network.backbone.stride
        boxes, classes, roles = map(torch.from_numpy, (view.boxes_xyxy, view.classes, view.roles))
        origin = view.matrix, view.source, view.spec, view.unlabelled, view.segmented
        views.append(CachedView(path, size, stride, boxes.float(), classes, roles, *origin))
        paths |= (files := {path, _pixels_of(path)})
        for file in files:
            spent += file.stat().st_size
            cache.account_for(file, keep=paths)
        if spent >= cache.BUDGETS["features"]:
            note = f"The feature cache is full: training on the first {len(views)} views."
            tqdm.write(note, sys.stderr)
            break
    return views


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


def _pixels_of(path: Path) -> Path:
    return path.with_suffix(".pixels.npy")


def _store(network: Network, pixels: np.ndarray, path: Path) -> None:
    with suppress(*UNREADABLE):
        for file in (path, _pixels_of(path)):
            np.load(file, mmap_mode="r")
            file.touch()
        return
    with autocast(network.device):
        cells = network.backbone(pixels).cells
    levels = cells.mul_(LEVELS).round_().clamp_(-127, 127).char().cpu().numpy()
    for file, values in ((path, levels), (_pixels_of(path), pixels)):
        with atomic(file) as scratch:
            np.save(scratch, values)
