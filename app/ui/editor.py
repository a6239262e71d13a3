"""Draw, correct, reject and delete boxes on one image."""

import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from PIL import Image

from hyrs.analysis.detections import CORNERS
from hyrs.data.imagery.scene import Window
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.figures import colours
from hyrs.project import Project
from hyrs.project.disk import File, read
from hyrs.project.editing import NOT_AN_OBJECT
from ui import clicks, crops, widgets

VIEW = "Draw boxes"  # Its name on Discover.
SIDE = 1600  # The most pixels a side that are sent.
FIRST_SPAN = 4000  # A larger image opens on its middle, since all of it takes seconds to read.
BEYOND = 128  # Pixels that are shown of a neighbouring file, for the boxes on a seam.
SHOWN = 1500  # Boxes.
MARGIN = 0.12  # Around a cell, as a share of its side.


def look_at(image: str, box: Sequence[float]) -> None:
    """Make Discover open the editor on this box."""
    looked_at = image, list(map(float, box)), uuid.uuid4().hex
    st.session_state.update(
        {"looked at": looked_at, "next run": {"drawn on": image, "discover": VIEW}}
    )


def show(
    project: Project,
    image: str,
    key: str,
    cell: Sequence[float] | None = None,
    classes: Sequence[str] | None = None,
    margin: float = 0,
) -> None:
    """With `cell`, only that window and at least `margin` pixels around it. With `classes`, only
    their boxes."""
    clicks.prepared(project.device)
    file = project.imagery.file(image)
    scene = read(file)
    frame = _grown([-BEYOND, -BEYOND, *np.add(scene.size, BEYOND)], 0, scene.bounds)
    if cell is not None:
        margin = max(margin, MARGIN * float(np.ptp(np.reshape(cell, (2, 2)), axis=0).max()))
        frame = _grown(np.add(cell, (-margin, -margin, margin, margin)).tolist(), 0, frame)
    looked_at, box, visit = st.session_state.get("looked at", (None, None, ""))
    if looked_at == image and cell is None:
        reach = max(150, 3 * float(np.ptp(np.reshape(box, (2, 2)), axis=0).max()))
    else:
        box, visit, reach = None, "", FIRST_SPAN / 2
    middle = np.reshape(box or frame, (2, 2)).mean(axis=0)
    view = _grown(np.r_[middle - reach, middle + reach].tolist(), 0, frame)

    start = f"{project.id} {image} {frame} {visit}"
    detail = max(frame[2] - frame[0], frame[3] - frame[1]) > SIDE
    asked = widgets.sent(key, "view") or {}
    window = _grown(asked["window"] if asked.get("start") == start else view, 0.15, frame)
    boxes = _boxes(project, image, window if detail else frame, classes)
    names = project.classes()
    shades = {name: colours.box_colour(name, names) for name in [*names, UNKNOWN]}
    data = {
        **{
            "project": project.id,
            "image": image,
            "bounds": scene.bounds,
            "start": start,
            "detail": detail,
        },
        **{"frame": frame, "view": view, "window": window if detail else frame, "pick": box},
        "picture": _picture(file, window if detail else frame),
        "cell": None if cell is None else list(map(float, cell)),
        "boxes": boxes[:SHOWN],
        "note": f"The best {SHOWN:,} boxes are shown: zoom in for the rest." * (len(boxes) > SHOWN),
        "clicked": st.session_state.get("clicked"),
        "classes": list(classes or names),
        "name": classes[0] if classes else None,
        "colours": {**shades, NOT_AN_OBJECT: colours.NEUTRAL, "": colours.LABELLED},
    }
    widgets.mount("editor", key, data, "view")


def _boxes(
    project: Project, image: str, window: Window, classes: Sequence[str] | None
) -> list[dict[str, Any]]:
    layer, labels = project.detections().table, project.labels(image)
    found = layer[(layer["image"] == image) & (layer["status"] == "unreviewed")]
    rejected = labels["label"] == BACKGROUND
    mine = labels.assign(
        label=labels["label"].mask(rejected, NOT_AN_OBJECT),
        status=np.where(rejected, "rejected", "checked"),
        was=labels["was"].where(rejected),
    )
    table = pd.concat([mine, found])
    corners = table[CORNERS].to_numpy(float)
    shown = (corners[:, :2] < window[2:]).all(axis=1) & (corners[:, 2:] > window[:2]).all(axis=1)
    if classes:
        shown &= (table["label"].isin(classes) | table["was"].isin(classes)).to_numpy()
    facts = table.loc[shown, ["label", "status", "was"]][: SHOWN + 1].to_numpy(
        object, na_value=None
    )
    return [
        {"box": box, "label": label, "status": status, "was": None if was == UNKNOWN else was}
        for box, (label, status, was) in zip(corners[shown].tolist(), facts, strict=False)
    ]


def _grown(box: Sequence[float], share: float, limits: Sequence[int]) -> Window:
    corners = np.reshape(box, (2, 2)).astype(float)
    corners += np.outer((-share, share), np.ptp(corners, axis=0))
    low = np.clip(np.floor(corners[0]), limits[:2], np.subtract(limits[2:], 1))
    x1, y1, x2, y2 = (
        np.r_[low, np.clip(np.ceil(corners[1]), low + 1, limits[2:])].astype(int).tolist()
    )
    return x1, y1, x2, y2


@lru_cache(8)
def _picture(file: File, window: Window) -> str:
    span = np.subtract(window[2:], window[:2])
    width, height = (span * min(1, SIDE / span.max())).round().clip(1).astype(int).tolist()
    return crops.data_url(Image.fromarray(read(file).read(window, (width, height)).pixels))
