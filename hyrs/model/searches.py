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
    without: tuple[str, ...] = ()  # Classes that are sought at another scale.
    unknowns: bool = True
    smallest: float = 0  # In the scene's pixels. Anything smaller is left to a finer pass.
    adapts: bool = False  # Whether what it finds may call for a further pass.


def searches(scene: Scene, config: ModelConfig, chosen: Sequence[float] = ()) -> list[Search]:
    """A user's scales hold for every class. Otherwise a taught class has its own."""
    scales = choose_scales(scene, config, chosen)
    own = {} if chosen else {c.name: class_scale(c, scene, scales) for c in config.class_scales}
    alone = {c.name for c in config.class_scales if c.alone and not chosen}
    general = [
        Search(
            scale,
            tuple(name for name in config.classes if name in alone and own[name] != scale),
            smallest=config.scales.handover / finer if finer else 0,
            adapts=not chosen and len(scales) == 1,
        )
        for finer, scale in zip((None, *scales), scales, strict=False)
    ]
    extra = [
        Search(scale, tuple(name for name in config.classes if own.get(name) != scale), False)
        for scale in sorted(set(own.values()) - set(scales))
    ]
    return general + extra


def further_searches(
    first: Search, run: Run, config: ModelConfig
) -> list[tuple[Search, np.ndarray]]:
    """The passes that a first one calls for, each with the boxes near which it is needed."""
    rule, alone = config.scales, tuple(c.name for c in config.class_scales if c.alone)
    further, boxes = [], run.boxes_xyxy
    likely = np.maximum(run.objectness, run.top_score) > rule.likely
    large = likely & (first.scale * extents(boxes) > rule.handover)
    if rule.reduced and large.any():
        smallest = rule.handover / first.scale
        further.append((Search(rule.reduced * first.scale, alone, True, smallest), boxes[large]))
    if rule.crowd and len(crowded := boxes[_crowded(run, first.scale, rule)]) >= rule.crowd:
        further.append((Search(rule.enlarged * first.scale, alone), crowded))
    return further if first.adapts else []


def _crowded(run: Run, scale: float, rule: ScaleConfig) -> np.ndarray:
    """The small objects of a known class whose box runs into a neighbour's, but is not the same."""
    small = scale * extents(run.boxes_xyxy) < rule.crowded_size
    rows = np.flatnonzero(small & (run.top_score > rule.likely))
    first, second, overlap = overlapping_pairs(run.top_class[rows], run.boxes_xyxy[rows], 0.1)
    return np.asarray(rows[np.union1d(first[overlap < 0.45], second[overlap < 0.45])])


def kept_by(search: Search, runs: dict[str, Run]) -> dict[str, Run]:
    """What a pass is there to find, of all that it did."""
    first = next(iter(runs.values()))
    sought = ~np.isin(first.classes, search.without)
    runs = {
        name: replace(run, class_scores=run.class_scores * sought) for name, run in runs.items()
    }
    keep = extents(first.boxes_xyxy) >= search.smallest
    if not search.unknowns:
        keep &= next(iter(runs.values())).top_score > first.rules.faint
        # A row that the radius makes an unknown is not this pass's to report.
        runs = {name: replace(run, objectness=0 * run.objectness) for name, run in runs.items()}
    return {name: run.take(keep) for name, run in runs.items()}
