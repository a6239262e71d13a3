"""Model-labelled boxes: all that SAM outlines in a window, and the outlines of its labels."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from hyrs.geometry.overlap import extents, iou, share_inside
from hyrs.paths import atomic, cache_dir
from hyrs.training.views.render import View
from hyrs.training.views.roles import NO_CLASS, Role

OUTLINED = 12  # The most labels of a window that SAM is asked to outline.


@dataclass(frozen=True)
class Segments:
    boxes_xyxy: np.ndarray
    quality: np.ndarray  # SAM's predicted IoU, times the mask's stability.
    fill: np.ndarray  # The share of its box that a mask covers.
    masks: np.ndarray  # [segments, side, side], over the whole window.
    label_logits: np.ndarray  # [outlined labels, side, side]
    label_quality: np.ndarray


def outlined_labels(view: View) -> np.ndarray:
    return np.flatnonzero(view.roles != Role.IGNORED)[:OUTLINED]


def segments_of(view: View) -> Segments:
    """They take over a second a window, so they are cached."""
    prompts = view.boxes_xyxy[outlined_labels(view)]
    if not (path := cache_path(view.pixels, prompts)).exists():
        from hyrs.training.aerial.prompting import segment  # It needs the outlines extra.

        with atomic(path) as scratch:
            np.savez_compressed(scratch, **vars(segment(view.pixels, prompts)))
    with np.load(path) as stored:
        return Segments(**stored)


def cache_path(pixels: np.ndarray, prompts_xyxy: np.ndarray) -> Path:
    key = hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes() + prompts_xyxy.tobytes())
    return cache_dir("segments") / f"{key.hexdigest()[:32]}.npz"


def with_segments(view: View, segments: Segments, groups: list[int]) -> tuple[View, np.ndarray]:
    """The view with each segment that may be an unlabelled object, and which of them are clear."""
    boxes, size = segments.boxes_xyxy, np.array(view.pixels.shape[1::-1])
    extent = extents(boxes)
    edges = (boxes[:, :2] < 4).sum(axis=1) + (boxes[:, 2:] > size - 4).sum(axis=1)
    labels = view.boxes_xyxy[~np.isin(view.classes, groups)]
    is_new = share_inside(boxes[:, None], labels).max(axis=1, initial=0) < 0.75
    is_new &= iou(boxes[:, None], labels).max(axis=1, initial=0) < 0.3
    kept = is_new & (extent < 0.55 * size.max()) & (edges < 2)

    grey = np.asarray(Image.fromarray(view.pixels).convert("L").resize(segments.masks.shape[1:]))
    brightness = (segments.masks * grey).sum(axis=(1, 2)) / segments.masks.sum(axis=(1, 2))
    is_lit = brightness > 0.6 * np.median(grey)  # SAM is as fond of shadows as of objects.
    sure = is_lit & (segments.quality > 0.58) & (segments.fill > 0.42)
    marked = replace(
        view,
        boxes_xyxy=np.concatenate([view.boxes_xyxy, boxes[kept]]).astype(np.float32),
        classes=np.concatenate([view.classes, np.full(kept.sum(), NO_CLASS)]),
        roles=np.concatenate([view.roles, np.where(sure, Role.FOUND, Role.LIKELY)[kept]]),
        segmented=True,
    )
    clear = kept & sure & (segments.quality > 0.8) & (edges == 0) & (extent > 20) & (extent < 100)
    return marked, np.flatnonzero(clear)
