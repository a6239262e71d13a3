"""Draw, correct and delete boxes on a part of one image."""

from functools import lru_cache

import numpy as np
import streamlit as st

from hyrs.data.imagery.scene import Window
from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.errors import HyrsError
from hyrs.figures import colours, pictures
from hyrs.figures.canvas import canvas, data_url
from hyrs.figures.pictures import Box
from hyrs.project.store import LabelStore, class_name
from ui import labelling
from ui.imagery import Source, read
from ui.text import plain
from ui.workspace import Workspace

SPANS = (250, 500, 1000, 2000, 4000, 8000)
CORRECTS = 0.3  # The IoU above which a drawn box replaces a label.
SHOWN = 300


def look_at(space: Workspace, row: int) -> None:
    """Make the next `show` open on a proposal."""
    image, corners = space.run.images[space.run.image[row]], space.run.boxes_xyxy[row].reshape(2, 2)
    span = next((s for s in SPANS if s > 4 * np.ptp(corners, axis=0).max()), SPANS[-1])
    x, y = corners.mean(axis=0).astype(int).tolist()
    st.session_state.update(
        {"drawn on": image.name, "span": span, f"x {image.name}": x, f"y {image.name}": y}
    )


def show(space: Workspace) -> None:
    run, state = space.run, st.session_state
    names = [image.name for image in run.images]
    left, right = st.columns([3, 1])
    with right:
        name = st.selectbox("Image", [n for n in names if n in space.imagery.files], key="drawn on")
        image = run.images[index := names.index(name)]
        state.setdefault("span", 1000)
        span = st.select_slider("Pixels across", SPANS, key="span")
        x1, x2 = _range("Left to right", f"x {name}", image.width, span)
        y1, y2 = _range("Top to bottom", f"y {name}", image.height, round(0.65 * span))
        label = labelling.name_box(space, "class name")
        erases = st.toggle("Erase", help="Drag around labels to delete them.")
        labelling.undo_button()
    labels = labelling.saved(space).get(index, Labels.of([]))
    # A new key after each box, or the chart would keep showing the selection.
    key = f"canvas {state.setdefault('drawn', 0)}"

    def use_selection() -> None:
        for selection in state[key]["selection"]["box"][-1:]:
            state["drawn"] += 1
            box = np.sort([selection["x"], selection["y"]], axis=1).T.ravel()
            try:
                _erase(image.fingerprint, labels, box) if erases else _draw(space, index, box)
            except HyrsError as error:
                st.toast(plain(error))

    window = x1, y1, x2, y2
    rows = np.flatnonzero(
        space.decision.detected & (run.image == index) & labelling.unlabelled(space)
    )
    boxes = [
        Box(xyxy, colours.LABELLED, labelling.display_name(text))
        for xyxy, text in zip(labels.boxes_xyxy, labels.names, strict=True)
    ] + [Box(box.xyxy, box.colour) for box in pictures.detection_boxes(run, space.decision, rows)]
    boxes = [
        b for b in boxes if (b.xyxy[:2] < window[2:]).all() and (b.xyxy[2:] > window[:2]).all()
    ]
    with left:
        st.plotly_chart(
            canvas(_picture(space.imagery.source(name), window), window, boxes[:SHOWN]),
            key=key,
            on_select=use_selection,
            selection_mode="box",
            config={"displayModeBar": False},
        )
        hint = (
            "Drag a box around an object." if label or erases else "Type a class, then drag a box."
        )
        st.caption(
            f"{hint} A box over a label corrects it. Labels are green; detections are dotted."
        )


def _range(title: str, key: str, pixels: int, span: int) -> tuple[int, int]:
    if pixels <= span:
        return 0, pixels
    st.session_state.setdefault(key, span // 2)
    start = int(np.clip(st.slider(title, 0, pixels, key=key) - span // 2, 0, pixels - span))
    return start, start + span


def _draw(space: Workspace, index: int, box: np.ndarray) -> None:
    name, image = class_name(st.session_state["class name"] or ""), space.run.images[index]
    labels = Labels.of([(box.tolist(), name, PLAIN)]).clipped(image.width, image.height)
    if len(labels) == 0 or np.ptp(labels.boxes_xyxy.reshape(2, 2), axis=0).min() < 2:
        raise HyrsError("That box is too small, or outside the image.")
    labelling.save(space, f"one drawn {name}", {index: labels}, CORRECTS)


def _erase(fingerprint: str, labels: Labels, box: np.ndarray) -> None:
    centres = labels.boxes_xyxy.reshape(-1, 2, 2).mean(axis=1)
    if (inside := ((centres > box[:2]) & (centres < box[2:])).all(axis=1)).any():
        title = f"{inside.sum()} erased"
        labelling.done(LabelStore().remove(title, {fingerprint: labels.boxes_xyxy[inside]}))


@lru_cache(8)
def _picture(source: Source, window: Window) -> str:
    span = np.subtract(window[2:], window[:2])
    width, height = (span * 1000 / span.max()).round().clip(1).astype(int).tolist()
    return data_url(read(source).read(window, (width, height)).pixels)
