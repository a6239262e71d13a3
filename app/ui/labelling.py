"""Name objects from their crops."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS, Detections, proposal_table
from hyrs.analysis.groups import GROUP_SIZE, on_labels
from hyrs.project import Project
from ui import crops, history, widgets, workspace
from ui.workspace import Workspace

Tools = Mapping[str, tuple[str, str]]  # A Material icon and a tip, by the tool's name.


def name_table(
    project: Project, table: pd.DataFrame, key: str, tools: Tools | None = None, tags: bool = False
) -> dict[str, Any] | None:
    """Crops, under the buttons that name the ticked ones. The browser says which those are, so
    nothing is named that was not shown. Return the `tool`, `image` and `box` of a click on a tool.
    """
    shown = crops.for_widget(project, table)
    for crop, label, score in zip(shown, table["label"], table["score"], strict=True):
        crop["caption"] = f"{label} {score:.2f}" * tags
    data = {
        "project": project.id,
        "crops": shown,
        "classes": offered(project),
        "tools": tools or {},
    }
    used: dict[str, Any] | None = widgets.mount("ticks", key, data, "tool")
    return used


def offered(project: Project) -> list[str]:
    """The classes that the user has labelled, then the others, the most often detected first."""
    used, found = set(project.labels()["label"].unique()), _found(project.detections(False))
    return sorted(project.classes(), key=lambda name: (name not in used, -found.get(name, 0)))


@lru_cache(1)
def _found(detections: Detections) -> dict[str, int]:
    return dict(detections.table["label"].value_counts())


def unlabelled(space: Workspace) -> np.ndarray:
    """The rows of a run that have pixels to show, and lie on no label."""
    run, project = space.run, space.imagery.project
    at_hand = np.array([image.name in space.imagery.files for image in run.images])[run.image]
    if project is None:
        return np.asarray(at_hand)
    boxes = {name: rows[CORNERS].to_numpy() for name, rows in project.labels().groupby("image")}
    taken = {n: boxes[image.name] for n, image in enumerate(run.images) if image.name in boxes}
    return np.asarray(at_hand & ~on_labels(run, taken))


def name_rows(space: Workspace, rows: np.ndarray, key: str) -> None:
    """Rows of a run, a page at a time."""
    if (project := space.imagery.project) is None:
        return
    pages, page = -(-len(rows) // GROUP_SIZE), 1
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if pages > 1:
            page = st.number_input(f"Page of {pages}", 1, pages, key=f"{key} of {pages}", width=130)
        history.buttons(project)
    shown = rows[(page - 1) * GROUP_SIZE :][:GROUP_SIZE]
    name_table(project, proposal_table(space.run, space.decision, shown), key, tags=True)


def undo_button() -> None:
    if project := workspace.chosen_imagery().project:
        with st.container(horizontal=True):
            history.buttons(project)
