"""Apply a user's labels to a model's detections.

Labels are matched by where they lie, so they hold under any threshold and any model.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.labels.boxes import BACKGROUND, CROWD, UNKNOWN
from hyrs.geometry.overlap import overlapping_pairs, suppress
from hyrs.project.editing import SAME_OBJECT
from hyrs.project.mosaics import Layout

CHECKED, ADDED, UNREVIEWED = "checked", "added", "unreviewed"
NEARLY = 0.3  # The IoU above which a label that has no detection claims one that has no label.
SEEN = ["seen_x1", "seen_y1", "seen_x2", "seen_y2"]


def pairs(
    first: pd.DataFrame, second: pd.DataFrame, above: float, corners: list[str] = CORNERS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of each two rows in one image that overlap, the closest first, and the IoU.

    `corners` name the second table's box.
    """
    near = np.flatnonzero(first["image"].isin(second["image"].unique()))
    images = pd.factorize(pd.concat([first["image"].iloc[near], second["image"]]))[0]
    boxes = np.r_[first[CORNERS].to_numpy(float)[near], second[corners].to_numpy(float)]
    one, other, overlap = overlapping_pairs(images, boxes, above)
    low, high = np.minimum(one, other), np.maximum(one, other) - len(near)
    across = np.flatnonzero((low < len(near)) & (high >= 0))
    across = across[np.argsort(-overlap[across], kind="stable")]
    return near[low[across]], high[across], overlap[across]


def distinct(table: pd.DataFrame, by: list[str], above: float = SAME_OBJECT) -> pd.DataFrame:
    """Without the rows that lie on an earlier one with the same values of `by`."""
    groups = table.groupby(by, sort=False).ngroup().to_numpy()
    first, second, _ = overlapping_pairs(groups, table[CORNERS].to_numpy(float), above)
    return table[suppress(-np.arange(len(table)), first, second)]


def verdicts_on(table: pd.DataFrame, labels: pd.DataFrame) -> np.ndarray:
    """For each detection, the position of the label that decides it, or -1."""
    name, was = labels["label"].to_numpy(object), labels["was"].to_numpy(object)
    called = table["label"].to_numpy(object)
    row, label, overlap = (
        np.r_[parts]
        for parts in zip(
            pairs(table, labels, NEARLY), pairs(table, labels, SAME_OBJECT, SEEN), strict=True
        )
    )
    # "Not a pool" leaves a ship in that place to be reviewed. "Not an object" leaves nothing.
    rejects = name[label] == BACKGROUND
    about_it = (was[label] == called[row]) | (called[row] == UNKNOWN)
    about_it |= pd.isna(was[label]) | (was[label] == UNKNOWN)
    close = (overlap > SAME_OBJECT) & (~rejects | about_it)
    verdict = np.full(len(table), -1)
    order = np.flatnonzero(close)[np.lexsort((overlap[close], ~rejects[close]))]
    verdict[row[order]] = label[order]  # The last write wins: an object, then the closest.

    # Another model's box of a small object can be a few pixels off, and must not count twice.
    taken = set(verdict.tolist())
    alike = ~rejects & ((name[label] == called[row]) | (called[row] == UNKNOWN))
    for one, other in zip(row[alike & ~close], label[alike & ~close], strict=True):
        if verdict[one] < 0 and other not in taken:
            verdict[one] = other
            taken.add(other)
    return verdict


def applied(found: Detections, labels: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The user's objects, then the detections that they have not ruled on."""
    table = found.table.assign(model_score=found.table["score"])
    places = {image.name: image.georeference for image in found.images}
    labels = labels[labels["image"].isin(list(places)) & (labels["kind"] != CROWD)]
    placed = layout.on_ground(labels, SEEN)
    if layout.groups:  # Of one object's labels in two files of a mosaic, the later stands.
        first, second, _ = pairs(placed, placed, SAME_OBJECT)
        files = labels["image"].to_numpy(object)
        earlier = first[(first < second) & (files[first] != files[second])]
        labels, placed = (t[~np.isin(np.arange(len(t)), earlier)] for t in (labels, placed))
    verdict = verdicts_on(layout.on_ground(table) if len(labels) else table, placed)

    ruled = np.flatnonzero(verdict >= 0)
    matched, best = np.unique(verdict[ruled], return_index=True)
    mine = table.iloc[ruled[best]].set_axis(matched).reindex(range(len(labels)))
    for column in ("image", "label", *CORNERS):
        mine[column] = labels[column].array
    mine["score"] = 1.0
    is_added = labels["drawn"].to_numpy(bool) & mine["model_score"].isna().to_numpy()
    mine["status"] = pd.array(np.where(is_added, ADDED, CHECKED), "str")
    if "width_m" in mine:
        pixel = [places[i].resolution if places[i] else (np.nan,) * 2 for i in mine["image"]]  # type: ignore[union-attr]
        sides = mine[CORNERS[2:]].to_numpy(float) - mine[CORNERS[:2]].to_numpy(float)
        mine[["width_m", "height_m"]] = (sides * np.reshape(pixel, (-1, 2))).round(1)
    rest = table[verdict < 0].assign(status=UNREVIEWED)
    layer = pd.concat([mine[mine["label"] != BACKGROUND], rest], ignore_index=True)
    return layer.astype({"status": "str"})


def renamed(table: pd.DataFrame, names: Mapping[str, str | None]) -> pd.DataFrame:
    """Under the classes' present names. Where two were merged, an object is reported once."""
    changed = {old: new for old, new in names.items() if old != new}
    if not changed:
        return table
    table = table[~table["label"].isin([old for old, new in changed.items() if new is None])]
    table = table.assign(label=table["label"].replace({o: n for o, n in changed.items() if n}))
    return distinct(table, ["image", "label"]).reset_index(drop=True)
