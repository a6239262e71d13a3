"""The passes in which a model searches a scene: each at one scale, and for some of its classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hyrs.analysis.run import Run
from hyrs.config.model import ModelConfig, ScaleConfig
from hyrs.data.imagery.scales import choose_scales, class_scale
from hyrs.data.imagery.scene import Scene
from hyrs.geometry.overlap import extents, overlapping_pairs


@dataclass(frozen=True)
class Search:
    scale: float
    resting: tuple[str, ...] = ()  # Taught classes whose own scale is another.
    only: tuple[str, ...] = ()  # If there are any, it is for these classes alone.
    smallest: float = 0  # In the scene's pixels. Anything smaller is left to a finer pass.
    adapts: bool = False  # Whether what it finds may call for a further pass.

    def suits(self, name: str) -> bool:
        """Whether a lesson in this class belongs at this scale."""
        return name in self.only if self.only else name not in self.resting


def searches(scene: Scene, config: ModelConfig, chosen: Sequence[float] = ()) -> list[Search]:
    """A user's scales hold for every class. Otherwise a taught class has its own."""
    scales = choose_scales(scene, config, chosen)
    own = {} if chosen else {c.name: class_scale(c, scene, scales) for c in config.class_scales}

    def resting(scale: float) -> tuple[str, ...]:
        return tuple(name for name in own if own[name] != scale)

    general = [
        Search(
            scale,
            resting(scale),
            smallest=config.scales.handover / finer if finer else 0,
            adapts=not chosen and len(scales) == 1,
        )
        for finer, scale in zip((None, *scales), scales, strict=False)
    ]
    extra = [
        Search(scale, resting(scale), tuple(name for name in own if own[name] == scale))
        for scale in sorted(set(own.values()) - set(scales))
    ]
    return general + extra


def further_searches(
    first: Search, run: Run, config: ModelConfig
) -> list[tuple[Search, np.ndarray]]:
    """The passes that a first one calls for, each with the boxes near which it is needed."""
    rule, taught = config.scales, tuple(c.name for c in config.class_scales)
    further, boxes = [], run.boxes_xyxy
    likely = np.maximum(run.objectness, run.top_score) > rule.likely
    large = likely & (first.scale * extents(boxes) > rule.handover)
    if rule.reduced and large.any():
        smallest = rule.handover / first.scale
        further.append((Search(rule.reduced * first.scale, taught, (), smallest), boxes[large]))
    if rule.crowd and len(crowded := boxes[_crowded(run, first.scale, rule, taught)]) >= rule.crowd:
        further.append((Search(rule.enlarged * first.scale, taught), crowded))
    return further if first.adapts else []


def superseded(run: Run, further: Search, config: ModelConfig) -> np.ndarray:
    """The rows of a first pass that a further one sees better: small ones, if it is finer."""
    small = run.scale * extents(run.boxes_xyxy) < config.scales.crowded_size
    return np.asarray(small & (run.scale < further.scale) & ~_is_of(run, further.resting))


def _is_of(run: Run, names: Sequence[str]) -> np.ndarray:
    return np.asarray(np.isin(run.classes, names)[run.top_class] & (run.top_score > 0))


def _crowded(run: Run, scale: float, rule: ScaleConfig, taught: Sequence[str]) -> np.ndarray:
    """The small objects of a known class whose box runs into a neighbour's, but is not the same."""
    small = scale * extents(run.boxes_xyxy) < rule.crowded_size
    rows = np.flatnonzero(small & (run.top_score > rule.likely / 2) & ~_is_of(run, taught))
    first, second, overlap = overlapping_pairs(run.top_class[rows], run.boxes_xyxy[rows], 0.1)
    return np.asarray(rows[np.union1d(first[overlap < 0.45], second[overlap < 0.45])])


def kept_by(search: Search, runs: dict[str, Run]) -> dict[str, Run]:
    """What a pass is there to find, of all that it did."""
    first = next(iter(runs.values()))
    keep = extents(first.boxes_xyxy) >= search.smallest
    if search.only:
        keep &= _is_of(first, search.only)
        # A row that the radius makes an unknown is not this pass's to report.
        runs = {name: replace(run, objectness=0 * run.objectness) for name, run in runs.items()}
    return {name: run.take(keep) for name, run in runs.items()}
