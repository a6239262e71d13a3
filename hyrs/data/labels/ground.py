"""The ground that a layer labels. People label parts of a scene, and the rest is not background."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyrs.data.labels.boxes import CROWD, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.notes import some_of

TILE = 1344
NARROWEST = 56  # Pixels. No split gets a thinner strip of a tile.


def labelled_tiles(scene: Sample, others: Labels) -> list[Sample]:
    """The tiles that hold a label or lie among the labels. `others` are another split's."""
    import shapely

    corners = scene.labels.boxes_xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    hull = shapely.convex_hull(shapely.multipoints(corners))
    found = []
    for tile in scene.grid(TILE):
        x1, y1, x2, y2 = tile.area
        theirs = others.within(tile.area)
        if tile is scene or tile.has_objects:
            found.append(_apart(tile, theirs) if len(theirs) and len(tile.labels) else tile)
        elif not len(theirs) and shapely.contains_xy(hull, (x1 + x2) / 2, (y1 + y2) / 2):
            found.append(tile)
    return found


def describe(samples: Sequence[Sample], scenes: Sequence[Sample]) -> str:
    used = {sample.path for sample in samples}
    whole = sum({s.path: s.size[0] * s.size[1] for s in scenes if s.path in used}.values())
    pixels = np.array([sample.size[0] * sample.size[1] for sample in samples], float)
    hectares = pixels @ np.square([sample.resolution or 0 for sample in samples]) / 10_000
    places = [
        "{}, x {} to {}, y {} to {}".format(s.path.name, *np.take(s.area, [0, 2, 1, 3]))
        for s in samples
    ]
    return (
        f"The ground that is scored is {hectares:,.1f} ha, or {pixels.sum() / whole:.0%} of the "
        f"pixels of its images{some_of(places)}. Any detection there that lies on no label is a "
        "false alarm."
    )


def _apart(tile: Sample, theirs: Labels) -> Sample:
    """Cut the tile halfway between the two splits. If they mingle, ignore the other's objects."""
    mine, other = (
        np.r_[labels.boxes_xyxy[:, :2].min(axis=0), labels.boxes_xyxy[:, 2:].max(axis=0)]
        for labels in (tile.labels, theirs)
    )
    # How far the other split lies to the left, above, to the right and below.
    gaps = np.r_[mine[:2] - other[2:], other[:2] - mine[2:]]
    side = int(gaps.argmax())
    cut = round(float(mine[side] + other[(side + 2) % 4]) / 2)
    if gaps[side] >= 0 and NARROWEST <= cut <= tile.size[side % 2] - NARROWEST:
        x1, y1, x2, y2 = (cut if i == side else edge for i, edge in enumerate((0, 0, *tile.size)))
        return tile.part((x1, y1, x2, y2))
    return replace(tile, labels=tile.labels + theirs.ignoring(), shared=True)


def used_areas(sample: Sample) -> np.ndarray:
    """What learning from a sample uses up, in its file's pixels: [areas, 4]."""
    if not sample.shared:
        return np.array([sample.area], float)
    own = sample.labels.boxes_xyxy[sample.labels.kinds != CROWD]
    return np.asarray(own + np.tile(sample.area[:2], 2), float)
