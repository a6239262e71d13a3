"""The workspace of the pages that score: without the images that its model learned from."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import streamlit as st

from hyrs.analysis.run import Run, RunImage
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.record import unseen
from hyrs.paths import model_dir
from ui import workspace
from ui.imagery import Imagery
from ui.text import plain
from ui.workspace import Detected, Workspace


def current(model: str | None = None) -> Workspace:
    space = workspace.current(model)
    if space.imagery.stored_run or not space.run.labelled:
        return space
    runs = tuple(space.detected.runs.items())
    detected, note = _held_out(runs, space.detected.origin, space.imagery, model_dir(space.model))
    if detected is None:
        return space
    st.warning(plain(note))
    return replace(space, detected=detected)


def samples_of(imagery: Imagery, images: tuple[RunImage, ...]) -> list[Sample]:
    files = [imagery.source(image.name) for image in images]
    return [
        Sample(f.path, imagery.labels[f.name], f.name, (i.width, i.height), None, f.bands, f.window)
        for f, i in zip(files, images, strict=True)
    ]


@lru_cache(4)
def _held_out(
    runs: tuple[tuple[str, Run], ...], origin: str, imagery: Imagery, model: Path
) -> tuple[Detected | None, str]:
    """None if the model has seen none of the images."""
    images = runs[0][1].images
    names = {sample.name for sample in unseen(samples_of(imagery, images), model)[0]}
    kept = [index for index, image in enumerate(images) if image.name in names]
    if len(kept) == len(images):
        return None, ""
    if not kept:
        bare = {variant: run.without_labels() for variant, run in runs}
        return Detected(bare, origin), "The model learned from all these images, so none is scored."
    learned = f"{len(images) - len(kept):,} of {len(images):,} images"
    note = f"Left out, since the model learned from them: {learned}."
    return Detected({variant: run.of_images(kept) for variant, run in runs}, origin), note
