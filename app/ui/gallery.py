"""Crops and pictures of the imagery."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st
from PIL import Image

from hyrs.analysis.decide import Decision
from hyrs.analysis.detections import detections_of, true_names
from hyrs.analysis.formatting import to_csv
from hyrs.analysis.objects import inspection_table, statuses
from hyrs.data.labels.boxes import BACKGROUND
from hyrs.figures import pictures
from hyrs.figures.decisions import boxes_of
from hyrs.figures.pictures import Box
from hyrs.project.imagery import File, read
from ui.imagery import Imagery
from ui.text import plain
from ui.workspace import Workspace

PAGE = 12
NO_PIXELS = "Crops need the images. Download or choose them on Home."


def show_pages(
    space: Workspace, rows: np.ndarray, key: str, decision: Decision | None = None, size: int = PAGE
) -> None:
    """The crops of all these rows, a page at a time, and their table as CSV."""
    decided = decision or space.decision
    if len(rows):
        page = page_of(rows, key, lambda: inspection_table(space.run, decided, rows), size)
        show_rows(space, rows[page], decided)


def page_of(
    ids: np.ndarray, key: str, table: Callable[[], pd.DataFrame], size: int = PAGE
) -> slice:
    """The controls that turn the pages of a list. Another list starts at its first page."""
    state, identity, pages = st.session_state, hash(ids.tobytes()), -(-len(ids) // size)
    owner, page = state.get(f"{key}: page", (identity, 0))
    page = page if owner == identity else 0
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        for label, to in (("Previous", page - 1), ("Next", page + 1)) if pages > 1 else ():
            turned = ({f"{key}: page": (identity, to)},)
            off = not 0 <= to < pages
            st.button(label, f"{key}: {label}", on_click=state.update, args=turned, disabled=off)
        st.download_button(
            "CSV", lambda: to_csv(table()), f"{key}.csv", key=f"{key}.csv", on_click="ignore"
        )
        last = min(len(ids), (page + 1) * size)
        st.caption(f"{page * size + 1:,} to {last:,} of {len(ids):,}", width="content")
    return slice(page * size, last)


def show_rows(
    space: Workspace, rows: np.ndarray, decision: Decision | None = None, width: int = 104
) -> None:
    names = [space.run.images[image].name for image in space.run.image[rows]]
    boxes = _captioned(space, rows, decision or space.decision)
    show_boxes(space.imagery, list(zip(names, boxes, strict=True)), width)


def _captioned(space: Workspace, rows: np.ndarray, decision: Decision) -> list[Box]:
    """Each row's box, with its prediction and score, and its true class if it has one."""
    run, boxes = space.run, []
    facts = boxes_of(run, decision, rows), statuses(run, decision, rows), true_names(run)[rows]
    for box, status, truth in zip(*facts, strict=True):
        details = [box.detail, *["a duplicate"] * (status == "duplicate")]
        details += [f"on a labelled {truth}"] * (truth != BACKGROUND)
        boxes.append(replace(box, detail=", ".join(details)))
    return boxes


def show_boxes(imagery: Imagery, boxes: Sequence[tuple[str, Box]], width: int = 104) -> None:
    present = [(name, box) for name, box in boxes if name in imagery.files]
    if len(present) < len(boxes):
        st.info(NO_PIXELS)
    with st.container(horizontal=True, gap="xsmall"):
        for name, box in present:
            crop = _crop(imagery.source(name), tuple(box.xyxy), box.colour)
            st.image(crop, plain(f"{box.name} {box.detail}"), width)


def pixels(space: Workspace, rows: np.ndarray) -> list[np.ndarray]:
    """The crop of each row, with its box in the colour of its prediction."""
    names = (space.run.images[image].name for image in space.run.image[rows])
    crops = (
        _crop(space.imagery.source(name), tuple(box.xyxy), box.colour)
        for name, box in zip(names, boxes_of(space.run, space.decision, rows), strict=True)
    )
    return [np.asarray(Image.open(io.BytesIO(crop))) for crop in crops]


def at_hand(space: Workspace) -> np.ndarray:
    """Which rows have pixels to show."""
    present = np.array([image.name in space.imagery.files for image in space.run.images], bool)
    return np.asarray(present[space.run.image])


def viewable(space: Workspace) -> list[int]:
    """The images whose pixels are at hand, the most telling first."""
    order = pictures.telling_images(detections_of(space.run, space.thresholds))
    return [index for index in order if space.run.images[index].name in space.imagery.files]


@lru_cache(2048)
def _crop(source: File, xyxy: tuple[float, ...], colour: str) -> bytes:
    return jpeg(pictures.crop(read(source), Box(np.array(xyxy), colour)))


def jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()
