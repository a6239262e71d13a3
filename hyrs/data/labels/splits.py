"""Make a split for a data set that has none, with no object on both sides."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hyrs.data.imagery.georeference import WGS84, Georeference
from hyrs.data.labels.boxes import enclosing
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.ground import used_areas
from hyrs.data.labels.notes import Notes
from hyrs.data.labels.pictures import Relatives, family, held_out
from hyrs.geometry.overlap import iou

IN_TRAIN = "train shows the same picture"


class Places:
    """Where the images under a layer lie, since those that overlap share its objects."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.places: dict[Path, Georeference] = {}
        bounds = []
        for path, sample in {sample.path: sample for sample in samples}.items():
            if place := (scene := sample.open_file()).georeference:
                self.places[path] = place
                corners = place.to_world(_corners((0, 0, *scene.size)))
                bounds.append(enclosing(corners.ravel().tolist()))
        self._paths, self._bounds = list(self.places), np.reshape(bounds, (-1, 4)) * 1e5  # Metres.
        self._rows = {path: row for row, path in enumerate(self._paths)}

    def overlapping(self, path: Path, above: float = 0) -> list[Path]:
        """Itself too, in the order of the data set."""
        if path not in self._rows:
            return [path]
        overlap = iou(self._bounds[self._rows[path]], self._bounds)
        return [self._paths[row] for row in np.flatnonzero(overlap > above)] or [path]

    def moved(self, areas: np.ndarray, source: Path, target: Path) -> np.ndarray:
        if source == target:
            return areas
        world = self.places[source].to_world(np.concatenate([_corners(a) for a in areas]), WGS84)
        corners = self.places[target].to_pixels(world, WGS84).reshape(-1, 4, 2)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def make_split(
    samples: Sequence[Sample], layered: Collection[Path], recorded: Mapping[str, str], notes: Notes
) -> tuple[dict[str, list[Sample]], dict[str, str]]:
    """Train and val, and each name's side. A hash of the source picture's name decides, so that
    adding files moves none. `layered` are the images that a GIS layer labels."""
    places = Places([sample for sample in samples if sample.path in layered])
    first = {s.path: places.overlapping(s.path, 0.5)[0] for s in samples}  # Other dates of it.
    if len({path.stem.split("__")[0] for path in first.values()}) == 1:
        samples = [tile for s in samples for tile in s.grid(max(336, max(s.size) / 3 + 1))]
    keys = {s.name: family(first[s.path].name) for s in samples}
    if len(set(keys.values())) == 1:
        keys = {s.name: s.name.replace(s.path.name, first[s.path].name) for s in samples}
    draws = {name: zlib.crc32(key.encode(errors="replace")) for name, key in keys.items()}
    labelled = {draws[sample.name] for sample in samples if sample.has_objects}
    val = {draw for draw in draws.values() if draw % 5 == 0}
    if not labelled & val or labelled <= val:  # Each side gets some objects, if two have any.
        val = (val - labelled) | set(sorted(labelled)[:-1][:1])
    made = {n: recorded.get(n, "val" if draw in val else "train") for n, draw in draws.items()}

    # A tile with no objects is scored, but it may be ground that nobody has labelled.
    train = [s for s in samples if made[s.name] == "train" and (s.has_objects or not s.window)]
    relatives, by_path = Relatives(one_set=True), defaultdict(list)
    for sample in train:
        relatives.add(sample.path.name, partial(used_areas, sample))
        by_path[sample.path].append(sample)

    def used(sample: Sample) -> list[np.ndarray]:
        return relatives.areas_in(sample.path.name) + [
            places.moved(used_areas(other), path, sample.path)
            for path in places.overlapping(sample.path)
            for other in by_path.get(path, ())
        ]

    scored = held_out((s for s in samples if made[s.name] == "val"), used, IN_TRAIN, notes)
    return {"train": train, "val": scored}, made


def _corners(area: Sequence[float]) -> np.ndarray:
    return np.asarray(area, float)[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
