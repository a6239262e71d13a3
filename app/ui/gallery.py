"""Crops and pictures of the imagery."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import streamlit as st
from PIL import Image

from hyrs.analysis.decide import BACKGROUND
from hyrs.analysis.table import true_names
from hyrs.figures import colours, pictures
from hyrs.figures.canvas import data_url
from hyrs.figures.pictures import Box
from ui.imagery import Imagery, Source, read
from ui.text import plain
from ui.workspace import Workspace

LIMIT = 18
Tools = dict[str, tuple[str, Callable[[int], None]]]  # Icon -> tip, and what it does to a row.


def show_rows(space: Workspace, rows: np.ndarray, limit: int = LIMIT, width: int = 104) -> None:
    """Crops of the first proposals, captioned with their prediction and true class."""
    run, shown = space.run, rows[:limit]
    boxes = pictures.detection_boxes(run, space.decision, shown)
    if run.labelled:
        truths = true_names(run)[shown]
        boxes = [
            b if t == BACKGROUND else replace(b, detail=f"{b.detail}, on a labelled {t}")
            for b, t in zip(boxes, truths, strict=True)
        ]
    names = [run.images[image].name for image in run.image[shown]]
    show_boxes(space.imagery, list(zip(names, boxes, strict=True)), len(rows), width)


def show_boxes(
    imagery: Imagery, boxes: Sequence[tuple[str, Box]], total: int, width: int = 104
) -> None:
    present = [(name, box) for name, box in boxes if name in imagery.files]
    if total and not present:
        st.info("Crops need the images. Download or choose them on Home.")
    elif present:
        with st.container(horizontal=True, gap="xsmall"):
            for name, box in present:
                st.image(
                    _crop(imagery.source(name), tuple(box.xyxy), box.colour),
                    plain(f"{box.name} {box.detail}"),
                    width,
                )
        if total > len(present):
            st.caption(f"The first {len(present)} of {total:,}.")


def show_ticked(space: Workspace, ticks: dict[int, str], tools: Tools | None) -> None:
    """A crop of each row, over a checkbox with this key and a button for each tool."""
    crops = _crops(space, np.array(list(ticks), int))
    with st.container(horizontal=True, gap="xsmall", key="ticked"):
        for (row, key), crop in zip(ticks.items(), crops, strict=True):
            st.session_state.setdefault(key, True)
            with st.container(width=92, gap=None):
                st.image(crop, width=92)
                with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
                    st.checkbox("Include", key=key, label_visibility="collapsed")
                    for icon, (tip, act) in (tools or {}).items():
                        st.button(
                            "",
                            f"{icon} {row}",
                            tip,
                            act,
                            (row,),
                            type="tertiary",
                            icon=f":material/{icon}:",
                        )


def show_strip(space: Workspace, rows: np.ndarray, places: int = 4) -> None:
    """Crops side by side, as one picture."""
    strip = Image.new("RGBA", (places * pictures.CROP_SIDE, pictures.CROP_SIDE))
    for place, crop in enumerate(_crops(space, rows)):
        strip.paste(Image.open(io.BytesIO(crop)), (place * pictures.CROP_SIDE, 0))
    st.image(data_url(np.asarray(strip)), width="stretch")


def _crops(space: Workspace, rows: np.ndarray) -> list[bytes]:
    """Read an image at a time, since a JPEG is decoded whole."""
    run, crops = space.run, {}
    for row in np.sort(rows):
        source = space.imagery.source(run.images[run.image[row]].name)
        crops[row] = _crop(source, tuple(run.boxes_xyxy[row]), colours.NOVEL)
    return [crops[row] for row in rows]


def show_image(space: Workspace, index: int) -> None:
    scene = space.imagery.scene(space.run.images[index].name)
    st.image(_jpeg(pictures.detections(scene, space.run, space.decision, index)), width="stretch")


def viewable(space: Workspace) -> list[int]:
    """The images whose pixels are at hand, the most telling first."""
    order = pictures.most_telling(space.run, space.decision)
    return [index for index in order if space.run.images[index].name in space.imagery.files]


@lru_cache(2048)
def _crop(source: Source, xyxy: tuple[float, ...], colour: str) -> bytes:
    return _jpeg(pictures.crop(read(source), Box(np.array(xyxy), colour)))


def _jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()
