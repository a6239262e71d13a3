"""Find the box of every point among some labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree
from tqdm import tqdm

from hyrs.config import FULL
from hyrs.data.imagery.scales import choose_scales
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError
from hyrs.model.device import pick_device
from hyrs.model.network import Network, load_network
from hyrs.model.sam import is_installed
from hyrs.model.scan import plan, scan
from hyrs.outlines.crops import Crop, crop_for
from hyrs.paths import model_dir
from hyrs.points.candidates import Candidates, segmented, sizes_of, square

CLOSE = 32  # Pixels. Points that lie closer than this are searched at twice the size too.
CROWDED = 0.25  # Multiplies a candidate's weight, for each other point in its middle.
MIDDLE = 0.7  # Of a box's sides. The corners of a slanted object's box hold its neighbours.
GOOD = 0.15  # The weight from which a candidate is better than a square.
SURE = 0.4  # The weight from which SAM is not asked.
SAM_CROPS, SAM_POINTS = 16, 24  # The most crops that SAM looks at, and points in each.
GUESSES = 8, 48  # Pixels. The least and the most that the spacing alone may give.


@dataclass
class _Point:
    sample: int
    row: int
    name: str
    xy: np.ndarray
    metres: float  # A pixel.
    others_xy: np.ndarray  # The nearest other points.
    found: Candidates

    def consider(self, candidates: Candidates) -> None:
        new = candidates.at(self.xy)
        low, high = new.boxes_xyxy[:, None, :2], new.boxes_xyxy[:, None, 2:]
        inside = (np.abs(self.others_xy - (low + high) / 2) < MIDDLE * (high - low) / 2).all(axis=2)
        self.found += new.times(CROWDED ** inside.sum(axis=1))

    @property
    def spacing(self) -> float:
        return float(np.linalg.norm(self.others_xy - self.xy, axis=1).min(initial=np.inf))


def fit_boxes(
    samples: Sequence[Sample], model: str | Path, device: str, tell: Callable[[str], object]
) -> list[Sample]:
    """Each point becomes the box that best fits it and the size of its class, among the model's
    proposals and, if it is installed, SAM's masks. Where none fits, it becomes a square."""
    network, points = load_network(model_dir(model), pick_device(device)), []
    for number, sample in enumerate(tqdm(samples, "Finding boxes", unit="image", disable=None)):
        points += _proposed(number, sample, network) if sample.labels.is_point.any() else []
    try:
        _ask_sam(points, samples, device)
    except HyrsError as error:
        tell(f"The points get their boxes without SAM. {error}")

    boxes = [sample.labels.boxes_xyxy.copy() for sample in samples]
    for name, count in Counter(point.name for point in points).items():
        own, squares = [point for point in points if point.name == name], 0
        typical = _typical(own, samples)
        for point in own:
            side = typical / point.metres
            found = point.found.near_size(side)
            fits = found.top_weight > GOOD
            room = np.clip(point.spacing / MIDDLE, side / 2, side)
            box = found.boxes_xyxy[found.best] if fits else square(point.xy, room)
            boxes[point.sample][point.row], squares = box, squares + (not fits)
        tell(
            f"Points of {name} that became boxes: {count:,}, typically {typical:.1f} m a side. "
            f"Those where nothing fitted, which became squares: {squares:,}."
        )
    return [
        replace(sample, labels=replace(sample.labels, boxes_xyxy=new).clipped(*sample.size))
        for sample, new in zip(samples, boxes, strict=True)
    ]


def _proposed(number: int, sample: Sample, network: Network) -> list[_Point]:
    rows = np.flatnonzero(sample.labels.is_point)
    xy = sample.labels.boxes_xyxy[rows].reshape(-1, 2, 2).mean(axis=1, dtype=float)
    nearest = KDTree(xy).query(xy, range(1, min(len(xy), 9) + 1))[1][:, 1:]
    names, metres = sample.labels.names, sample.resolution or 1
    points = [
        _Point(number, row, names[row], place, metres, xy[others], Candidates.none())
        for row, place, others in zip(rows.tolist(), xy, nearest, strict=True)
    ]
    scene, tree = sample.open(), shapely.STRtree(shapely.points(xy))
    scales = choose_scales(scene, network.config, sample.scales)
    if np.median([point.spacing for point in points]) < CLOSE:
        scales = (*scales, 2)
    for region in plan(scene, network.config, scales)[1]:
        # A layer may label a corner of a very large scene.
        extents = np.array([block.extent for block in region.blocks]) / region.scale
        if not tree.query(shapely.box(*extents.T)).size:
            continue
        found = Candidates.proposed(scan(network, scene, region, [FULL])[FULL])
        boxes, holders = tree.query(shapely.box(*found.boxes_xyxy.T))
        for index in np.unique(holders):
            mine = boxes[holders == index]
            points[index].consider(Candidates(found.boxes_xyxy[mine], found.weights[mine]))
    scene.close()
    return points


def _ask_sam(points: Sequence[_Point], samples: Sequence[Sample], device: str) -> None:
    """About the points that the model is unsure of, in the crops that hold the most of them."""
    if not is_installed():
        return
    crops: dict[tuple[int, Crop], list[_Point]] = defaultdict(list)
    bounds = {n: samples[n].open().bounds for n in {point.sample for point in points}}
    for point in points:
        if point.found.top_weight < SURE:
            room = square(point.xy, np.clip(point.spacing, *GUESSES))
            crops[point.sample, crop_for(room, bounds[point.sample])].append(point)
    for number, crop in sorted(crops, key=lambda key: -len(crops[key]))[:SAM_CROPS]:
        asked = crops[number, crop][:SAM_POINTS]
        found = segmented(samples[number].open(), crop, np.array([p.xy for p in asked]), device)
        for point, (masks, _) in zip(asked, found, strict=True):
            point.consider(masks)


def _typical(points: Sequence[_Point], samples: Sequence[Sample]) -> float:
    """The size of one class's objects, in metres: that of its polygons and of its points' best
    candidates. If there are few of those, the points' spacing is all that there is to go by."""
    sizes = [p.found.sizes[p.found.best] * p.metres for p in points if p.found.top_weight > GOOD]
    for sample in samples:
        drawn = sample.labels.where(~sample.labels.is_point).only([points[0].name])
        sizes += list(sizes_of(drawn.boxes_xyxy) * (sample.resolution or 1))
    if len(sizes) < min(5, len(points) / 4):
        sizes = [np.clip(point.spacing, *GUESSES) * point.metres for point in points]
    return float(np.median(sizes))
