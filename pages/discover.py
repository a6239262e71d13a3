"""The unknowns, grouped by how they look, to be named."""

import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS
from hyrs.analysis.groups import MAX_GROUPED
from hyrs.project import discovery, verdicts
from ui import charts, crops, editor, labelling, navigation, session, status, workspace
from ui.text import counted

LISTED = 6
TOOLS = {"like": ("search", "More like this"), "correct": ("edit", "Correct its box")}

project, state = session.project(), st.session_state
navigation.heading("discover", project)
progress, labels = status.require(project), project.labels()
with st.container(horizontal=True, vertical_alignment="center"):
    view = charts.view_switch(["Groups", editor.VIEW], "discover")
    beside = st.container(horizontal=True, vertical_alignment="center")
    navigation.link("teach", f"{counted(len(labels), 'label')} so far. **Teach the model**")

if view == editor.VIEW:
    names = [part.name for part in progress.results.parts]
    if state.get("drawn on") not in names:
        state["drawn on"] = names[0]
    image = beside.selectbox(
        "Image",
        names,
        key="drawn on",
        label_visibility="collapsed",
        width=340,
        persist_state="session",
    )
    editor.show(project, image, "editor")
    st.stop()


def unnamed(table: pd.DataFrame) -> pd.DataFrame:
    return table[verdicts.verdicts_on(table, labels) < 0]


with beside:
    groups = status.frozen("groups", project, progress, lambda: discovery.Groups.of(project))
remaining = groups.remaining(labels)
visit = groups.visit(state.get("group"), remaining)
state["group"] = visit
if not remaining and visit.like is None:
    if len(groups.table) >= MAX_GROUPED:  # There are more than were grouped.
        del state["groups"]
        st.rerun()
    st.info("No unknowns are left to name. Lower the strictness in the sidebar, or draw boxes.")
    st.stop()

left, right = st.columns([1, 4], gap="medium")
with left:
    numbers = list(remaining)
    first = numbers.index(visit.number) // LISTED * LISTED if remaining else 0
    with st.container(key="groups listed", gap="xsmall"):
        for number in numbers[first : first + LISTED]:
            with st.container(gap=None):
                st.image(crops.strip(project, remaining[number]), width="stretch")
                st.button(
                    f"Group {number + 1} · {len(remaining[number])}",
                    f"group {number}",
                    on_click=state.update,
                    args=({"group": visit.to(number)},),
                    type="primary"
                    if number == visit.number and visit.like is None
                    else "secondary",
                    width="stretch",
                )
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, to in (("Back", first - LISTED), ("More groups", first + LISTED)):
            if 0 <= to < len(numbers):
                turn = {"group": visit.to(numbers[to])}
                st.button(label, on_click=state.update, args=(turn,), type="tertiary")
with right:
    table = remaining[visit.number] if visit.like is None else unnamed(visit.like)
    title = f"Group {visit.number + 1}" if visit.like is None else "More like this"
    with st.container(horizontal=True, vertical_alignment="center"):
        places = counted(table["image"].nunique(), "image")
        st.markdown(f"**{title}** · {len(table)} in {places}", width="content")
        if st.button("On the map", type="tertiary", icon=":material/map:", disabled=table.empty):
            state["spotlight"] = project.id, table[["image", *CORNERS]]
            navigation.go("map")
        if st.button(
            "On the disk", type="tertiary", icon=":material/adjust:", disabled=table.empty
        ):
            session.open_project(project)
            state["disk: selection"] = workspace.rows_of(project, table)
            navigation.go("disk")
    if used := labelling.name_table(project, table, "ticks", TOOLS):
        if used["tool"] == "like":
            like = discovery.more_like(project, used["image"], used["box"])
            state["group"] = visit.to(visit.number, like)
        else:
            editor.look_at(used["image"], used["box"])
        st.rerun()
    best = "The best " * (len(groups.table) >= MAX_GROUPED)
    st.caption(
        f"{best}{counted(len(groups.table), 'unknown')}, grouped by appearance, the most promising "
        "group first. Click the odd ones to untick them, then name the rest."
    )
