"""Crops and pictures of the imagery."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import streamlit as st
from PIL import Image

from hyrs.analysis.decide import BACKGROUND
from hyrs.analysis.table import true_names
from hyrs.figures import pictures
from hyrs.figures.pictures import Box
from ui.imagery import Imagery, Source, read
from ui.text import plain
from ui.workspace import Workspace

LIMIT = 18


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


def show_image(space: Workspace, index: int) -> None:
    scene = space.imagery.scene(space.run.images[index].name)
    st.image(_jpeg(pictures.detections(scene, space.run, space.decision, index)), width="stretch")


def viewable(space: Workspace) -> list[int]:
    """The images whose pixels are at hand, the most telling first."""
    order = pictures.most_telling(space.run, space.decision)
    return [index for index in order if space.run.images[index].name in space.imagery.files]


@lru_cache(512)
def _crop(source: Source, xyxy: tuple[float, ...], colour: str) -> bytes:
    return _jpeg(pictures.crop(read(source), Box(np.array(xyxy), colour)))


def _jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()
