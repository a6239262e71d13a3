"""The parts of Home."""

import datetime
import json
from dataclasses import replace
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.config import read_config
from hyrs.data.imagery import synthetic
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError
from hyrs.figures import colours, pictures
from hyrs.paths import METRICS, model_dir
from hyrs.project import Project, examples, verdicts
from hyrs.project.disk import read
from hyrs.project.project import SearchProgress
from ui import charts, crops, heldout, navigation, picker, session, settings, status
from ui.text import counted, plain

RECENT = 5
SCORES = ["mAP", "U-Recall@100", "U-Recall@20", "Unknown AP"]
PART = 2100, 1400  # Pixels of a large scene that are shown.
PICTURED = 50  # The picture is of one of the first images.


def title(project: Project) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.subheader(plain(project.name), anchor=False)
        with st.popover("Rename", type="tertiary"), st.form(f"name {project.id}", border=False):
            name = st.text_input("The project's name", project.name, max_chars=100)
            if st.form_submit_button("Save"):
                project.configure(name=name)
                st.rerun()
        with st.popover("Delete", type="tertiary", key=f"delete {project.id}"):
            _, labels = project.size()
            st.write(
                f"This deletes the project for good, with its {counted(labels, 'label')} and its "
                "uploads. Your own files stay, and so do the models that you taught."
            )
            if st.button("Delete the project", type="primary"):
                project.delete()
                session.open_project(None)
                st.rerun()
        st.button("New project", on_click=session.open_project, args=(None,), icon=":material/add:")


def results(project: Project) -> None:
    progress = status.require(project, live=True)
    found = project.detections()
    table, unknown = found.table, found.table["label"] == UNKNOWN
    with st.container(horizontal=True):
        st.metric("Known objects", f"{(~unknown).sum():,}")
        st.metric("Unknown objects", f"{unknown.sum():,}")
        st.metric("Reviewed by you", f"{(table['status'] != verdicts.UNREVIEWED).sum():,}")
        st.metric("Images searched", f"{progress.searched:,} of {progress.total:,}")
    palette = pictures.palette_order(found)
    counts = table["label"].value_counts()
    _chips({f"{name} {n:,}": colours.box_colour(str(name), palette) for name, n in counts.items()})
    scored = progress.finished and all(source.split for source in project.imagery.sources)
    if scored and (space := heldout.current(project.model)).run.labelled:
        charts.metrics_row(space.metrics, SCORES)
        st.caption(f"Scored against the data set's labels: {space.caption}")

    _picture(project, found, progress)


def _picture(project: Project, found: Detections, progress: SearchProgress) -> None:
    first = found.images[:PICTURED]
    table = found.table[found.table["image"].isin([image.name for image in first])]
    image = first[pictures.telling_images(replace(found, table=table, images=first))[0]]
    table, file = table[table["image"] == image.name], project.imagery.file(image.name)
    size, part = np.array([image.width, image.height]), ""
    if size.max() > 2 * PART[0]:  # All of it would take seconds to read, and show nothing.
        best = table[CORNERS[:2]].to_numpy()[0] if len(table) else size / 2
        low = np.minimum(best // PART * PART, size - PART).clip(0).astype(int)
        window = np.r_[low, np.minimum(low + PART, size)] + np.tile((file.window or (0, 0))[:2], 2)
        file, part = replace(file, window=tuple(window.tolist())), "A part of "
        corners = table[CORNERS].to_numpy() - np.tile(low, 2)
        inside = (corners[:, 2:] > 0).all(axis=1) & (corners[:, :2] < PART).all(axis=1)
        table = table.assign(**dict(zip(CORNERS, corners.T, strict=True)))[inside]
    boxes = pictures.table_boxes(table, pictures.palette_order(found))
    with st.container(key="pictured"):
        st.image(crops.jpeg(pictures.annotate(read(file), boxes, line=3)))
    drawn = ", drawn by code and part of no accuracy figure" * (image.name == synthetic.NAME)
    scales = " and ".join(f"{scale:g}" for scale in image.scales)
    device = f" on {progress.job.device_used}" if progress.job and progress.job.device_used else ""
    st.caption(
        plain(
            f"{part}{image.name}{drawn}. Searched by {project.model} at scale {scales}{device}. "
            f"{project.imagery.scene(image.name).unplaced}"
        )
    )


def trouble(project: Project, progress: SearchProgress) -> None:
    """What can be done about files that are missing or unreadable."""
    if progress.missing:
        picker.find_moved(project)
        st.button(
            f"Remove {counted(len(progress.missing), 'missing image')} from the project",
            on_click=project.imagery.remove,
            args=(progress.missing,),
        )
    if len(progress.failed) > status.LISTED:
        with st.expander(f"Why {len(progress.failed):,} files could not be read"):
            st.dataframe(pd.Series(progress.failed, name="Cause").rename_axis("Image"))


def recent(opened: Project | None) -> None:
    problems: list[HyrsError] = []
    projects = [
        project
        for project in Project.all(problems.append)
        if project != opened and (project.history.last or not examples.is_example(project))
    ]
    if projects or not opened:
        st.markdown(f"##### {'Other' if opened else 'Recent'} projects")
    if not (projects or opened):
        st.caption("Whatever you open becomes a project. It is saved as you work, and listed here.")
    for project in projects[:RECENT]:
        _entry(project)
    if older := projects[RECENT:]:
        rest = st.expander(f"{len(older):,} more", key="older", on_change="rerun")
        for project in older if rest.open else ():
            with rest:
                _entry(project)
    for problem in problems:
        st.warning(plain(problem))


def known_classes(project: Project | None) -> None:
    model = settings.model()
    classes = project.search().classes if project else read_config(model_dir(model)).classes
    st.markdown(f"##### What {plain(model)} knows")
    _chips({name: colours.box_colour(name, classes) for name in classes})
    st.caption("It reports other objects as unknown. Name a few, and it learns them too.")


def benchmark() -> None:
    model = examples.OPEN_WORLD_MODEL
    st.markdown("##### For researchers")
    stored = json.loads((model_dir(model) / METRICS).read_text(encoding="utf-8"))
    charts.metrics_row(stored["metrics"]["full"], SCORES)
    absent = " Its crops need the download." * (not nwpu.installed_root())
    st.caption(
        "NWPU VHR-10 is a benchmark of aerial images with ten classes, by Cheng, Han, Zhou and "
        f"Guo, for research use only. These are the scores of {model}, which knows eight of them, "
        f"on val: the 130 images that were kept out of its training.{absent} The Research menu "
        "opens on that run."
    )
    navigation.link("disk")


def _entry(project: Project) -> None:
    images, labels = project.size()
    used = datetime.datetime.fromtimestamp(project.used)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button(
            f"**{plain(project.name)}**",
            f"open {project.id}",
            on_click=session.open_project,
            args=(project,),
            type="tertiary",
            icon=":material/folder_open:",
        )
        facts = f"{counted(images, 'image')} · {counted(labels, 'label')} · {used.day} {used:%b %Y}"
        st.caption(facts, text_alignment="right")


def _chips(colours_by_text: dict[str, str]) -> None:
    chips = (
        f'<span class="chip"><i style="background: {colour}"></i>{escape(text)}</span>'
        for text, colour in colours_by_text.items()
    )
    st.html(f'<div class="chips">{"".join(chips)}</div>')
