"""A lesson's check of itself: learn from half of the images, and be scored on the rest."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.run import merge
from hyrs.config import FULL, ModelConfig
from hyrs.data.labels.boxes import PLAIN
from hyrs.data.labels.dataset import Sample
from hyrs.model.backbones import Memo
from hyrs.model.network import Network
from hyrs.model.scan import plan, scan
from hyrs.model.searches import searches
from hyrs.rules import Thresholds

TILE = 1008  # The most pixels a side of one test, at the scale of its search.
PIXELS = 3_000_000  # The most that are searched in each half.


@dataclass(frozen=True)
class Found:
    """One class's detections in labelled images that the model had not learned from."""

    scores: np.ndarray
    hits: np.ndarray
    labels: int = 0

    def __add__(self, other: "Found") -> "Found":
        scores, hits = np.r_[self.scores, other.scores], np.r_[self.hits, other.hits]
        return Found(scores, hits, self.labels + other.labels)

    def f1(self, cut: float) -> float:
        reported = self.scores >= cut
        return float(2 * self.hits[reported].sum() / max(1, reported.sum() + self.labels))

    @property
    def average_precision(self) -> float:
        hits = self.hits[np.argsort(-self.scores, kind="stable")]
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / max(1, self.labels))


NOTHING = Found(np.zeros(0), np.zeros(0, bool))


@dataclass(frozen=True)
class Checked:
    parent: Found
    student: Found


def in_two(samples: Sequence[Sample], names: Sequence[str]) -> list[Sample]:
    """As they are, unless one image has all the labels: that is then cut between them."""
    labelled = [sample for sample in samples if len(sample.labels.only(names))]
    if len(labelled) != 1 or len(boxes := labelled[0].labels.only(names).boxes_xyxy) < 4:
        return list(samples)
    (whole,), centres = labelled, (boxes[:, :2] + boxes[:, 2:]) / 2
    axis = int(np.ptp(centres, axis=0).argmax())
    first, second = [0, 0, *whole.size], [0, 0, *whole.size]
    first[2 + axis] = second[axis] = int(np.median(centres[:, axis]).clip(1))
    parts = [whole.part((x1, y1, x2, y2)) for x1, y1, x2, y2 in (first, second)]
    if not all(_counts(part, names).sum() for part in parts):
        return list(samples)
    return [*parts, *(sample for sample in samples if sample is not whole)]


def halves(samples: Sequence[Sample], names: Sequence[str]) -> np.ndarray:
    """0 or 1 for each sample, so that each class has about as many labels on either side."""
    counts = np.array([_counts(sample, names) for sample in samples], float)
    shares = counts / counts.sum(axis=0).clip(1)
    sides, held = np.zeros(len(samples), int), np.zeros((2, len(names)))
    for index in np.argsort(-shares.max(axis=1, initial=0), kind="stable"):
        sides[index] = (held @ shares[index]).argmin()
        held[sides[index]] += shares[index]
    return sides


def cross_check(
    parent: Network,
    config: ModelConfig,
    samples: Sequence[Sample],
    names: Sequence[str],
    learn_from: Callable[[np.ndarray, tuple[str, ...]], Network],
) -> dict[str, Checked]:
    """`learn_from` gets the indices of some samples, and the classes to learn from them.

    A class whose labels are all on one side cannot be checked, and is left out.
    """
    sides = halves(samples, names)
    counts = np.array([_counts(sample, names) for sample in samples])
    fewer = np.minimum(counts[sides == 0].sum(axis=0), counts[sides == 1].sum(axis=0))
    both = tuple(compress(names, fewer > 0))
    before, after = dict.fromkeys(both, NOTHING), dict.fromkeys(both, NOTHING)
    for side in (0, 1) if both else ():
        student = learn_from(np.flatnonzero(sides != side), both)
        held_out = list(compress(samples, sides == side))
        for tile in _tests(held_out, both, config):
            memos = defaultdict[float, Memo](dict)
            for network, total in ((parent, before), (student, after)):
                for name, found in _found(network, tile, both, memos).items():
                    total[name] += found
    return {name: Checked(before[name], after[name]) for name in both}


def _counts(sample: Sample, names: Sequence[str]) -> np.ndarray:
    whole = sample.labels.where(sample.labels.kinds == PLAIN).names
    return np.array([whole.count(name) for name in names], int)


def _tests(samples: Sequence[Sample], names: Sequence[str], config: ModelConfig) -> list[Sample]:
    """Labelled tiles, with the classes taking turns to pick one until the pixels are spent."""
    tiles = []
    for sample in samples[:: 1 + len(samples) // 40]:
        passes = searches(sample.open(), config, sample.scales)
        scale = max(search.scale for search in passes if any(map(search.suits, names)))
        tiles += [(tile, np.prod(tile.size) * scale**2) for tile in sample.tiles(TILE / scale)]
    chosen, seen, spent = [], np.zeros(len(names)), 0.0
    while tiles and spent < PIXELS:
        worth = [np.sqrt(_counts(tile, names)) @ (1 / (1 + seen)) for tile, _ in tiles]
        if max(worth) == 0:
            break
        tile, pixels = tiles.pop(int(np.argmax(worth)))
        chosen.append(tile)
        seen, spent = seen + _counts(tile, names), spent + pixels
    return chosen


def _found(
    network: Network, sample: Sample, names: Sequence[str], memos: dict[float, Memo]
) -> dict[str, Found]:
    classes, scene = network.config.classes, sample.open()
    image, regions = plan(scene, network.config, sample.scales)
    known = [name for name in names if name in classes]
    parts = [
        scan(network, scene, region, [FULL], memo=memos[region.scale])
        for region in regions
        if any(
            region.search.suits(name) or name not in network.config.new_classes for name in known
        )
    ]
    if not parts:
        return {}
    run = merge(parts, image)[FULL].with_labels(sample.labels)
    scoring, found = scoring_of(run, Thresholds().ranked()), {}
    for name, labels in zip(known, _counts(sample, known), strict=True):
        mine = scoring.label == classes.index(name)
        found[name] = Found(scoring.score[mine], scoring.hit[mine], int(labels))
    return found
