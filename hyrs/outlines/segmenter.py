"""Prompt SAM on crops of a scene. Each crop is encoded once, and each box outlined once."""

import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from hyrs import cache as stored
from hyrs.data.imagery.scene import Scene
from hyrs.model.device import exclusive, pick_device
from hyrs.model.sam import REVISION, STRIDE, Encoded, Masks, Sam
from hyrs.outlines.crops import SIDE, Crop
from hyrs.outlines.polygons import Outline, outline_of
from hyrs.paths import atomic, cache_dir

AS_GOOD = 0.025  # Masks whose scores differ by less are taken to be equal.

_loading = threading.Lock()


def loaded(device: str = "auto") -> Sam:
    """One for the process. The first call takes seconds."""
    with _loading:
        return _loaded(pick_device(device))


@cache
def _loaded(device: torch.device) -> Sam:
    return Sam(device, SIDE)


def outlines_in(
    scene: Scene, crop: Crop, boxes_xyxy: Sequence[Sequence[float]], device: str
) -> list[Outline]:
    """SAM is not even loaded if these boxes have been outlined before."""
    path, known = _path("runs", scene, crop, ".json"), {}
    with suppress(OSError, ValueError, TypeError, AttributeError):  # Missing or damaged.
        known = {key: Outline(*row) for key, row in json.loads(path.read_bytes()).items()}
        path.touch()
    keys = [",".join(f"{value:.3f}" for value in box) for box in boxes_xyxy]
    if new := {key: box for key, box in zip(keys, boxes_xyxy, strict=True) if key not in known}:
        masks = _in_boxes(loaded(device), scene, crop, np.array(list(new.values())))
        for (key, box), (logits, score) in zip(new.items(), masks, strict=True):
            known[key] = outline_of(logits, round(score, 3), crop, box)
        _keep(path, json.dumps({key: astuple(row) for key, row in known.items()}).encode())
    return [known[key] for key in keys]


def masks_at(scene: Scene, crop: Crop, points_xy: np.ndarray, device: str) -> Iterator[Masks]:
    sam = loaded(device)
    return sam.at_points(_encoded(sam, scene, crop), _in_crop(points_xy, crop))


def _in_boxes(
    sam: Sam, scene: Scene, crop: Crop, boxes_xyxy: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """The box of a slanted object holds parts of its neighbours, and its centre tells them apart.
    But the centre of an L is not on it: there, the box alone gives the mask that SAM prefers."""
    encoded, boxes = _encoded(sam, scene, crop), _in_crop(boxes_xyxy, crop)
    plain, centred = (_each(sam.in_boxes(encoded, boxes, centred=c)) for c in (False, True))
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 // STRIDE).astype(int).clip(0, SIDE // STRIDE - 1)
    return [
        other if logits[y, x] > 0 or other[1] > score - AS_GOOD else (logits, score)
        for (logits, score), other, (x, y) in zip(plain, centred, centres, strict=True)
    ]


def _each(batches: Iterator[Masks]) -> list[tuple[np.ndarray, float]]:
    return [
        pair
        for masks in batches
        for pair in zip(masks.logits[:, 0].numpy(), masks.iou[:, 0].tolist(), strict=True)
    ]


def _in_crop(prompts: np.ndarray, crop: Crop) -> np.ndarray:
    corner = np.tile(crop.corner, prompts.shape[1] // 2)
    return np.asarray((prompts - corner) * SIDE / crop.span)


def _encoded(sam: Sam, scene: Scene, crop: Crop) -> Encoded:
    path = _path("features", scene, crop, ".safetensors")
    with suppress(OSError, SafetensorError), exclusive(sam.device):  # Missing or damaged.
        levels = sorted(load(path.read_bytes()).items())
        path.touch()
        return Encoded(tuple(f.to(sam.device, sam.dtype) for _, f in levels), (SIDE, SIDE))
    encoded = sam.encode(crop.read(scene))
    with exclusive(sam.device):
        tensors = {str(level): f.cpu().contiguous() for level, f in enumerate(encoded.features)}
    _keep(path, save(tensors))
    return Encoded(tuple(f.contiguous() for f in encoded.features), encoded.size)


def _path(folder: str, scene: Scene, crop: Crop, suffix: str) -> Path:
    facts = REVISION, stored.GENERATION, SIDE, scene.fingerprint, scene.reading, crop
    return cache_dir(folder) / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}{suffix}"


def _keep(path: Path, content: bytes) -> None:
    with suppress(OSError):  # A full disk should cost only the cache.
        with atomic(path) as scratch:
            scratch.write_bytes(content)
        stored.account_for(path)
