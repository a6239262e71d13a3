"""The parts of Home."""

import datetime
import json
from dataclasses import replace
from html import escape

import pandas as pd
import streamlit as st

from hyrs.config import read_config
from hyrs.data.imagery import synthetic
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError
from hyrs.figures import colours, pictures
from hyrs.paths import METRICS, model_dir
from hyrs.project import Project, examples, verdicts
from hyrs.project.project import Progress
from ui import charts, crops, navigation, picker, session, settings, status, workspace
from ui.text import counted, plain

RECENT = 5
SCORES = ["mAP", "U-Recall@100", "U-Recall@20", "Unknown AP"]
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
    if scored and (space := workspace.current(project.model)).run.labelled:
        charts.metrics_row(space.metrics, SCORES)
        st.caption(f"Scored against the data set's labels: {space.caption}")

    first = found.images[:PICTURED]
    some = replace(found, table=table[table["image"].isin([i.name for i in first])], images=first)
    image = first[pictures.telling_images(some)[0]]
    scene = project.imagery.scene(image.name)
    with st.container(key="pictured"):
        st.image(crops.jpeg(pictures.picture_of(scene, some, image.name, line=3)))
    drawn = ", drawn by code and part of no accuracy figure" * (image.name == synthetic.NAME)
    scales = " and ".join(f"{scale:g}" for scale in image.scales)
    device = f" on {progress.job.device_used}" if progress.job and progress.job.device_used else ""
    st.caption(
        plain(
            f"{image.name}{drawn}. Searched by {project.model} at scale {scales}{device}. "
            f"{scene.unplaced}"
        )
    )


def trouble(project: Project, progress: Progress) -> None:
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
