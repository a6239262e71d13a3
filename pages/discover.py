"""The unknowns, grouped by how they look, to be named."""

import numpy as np
import streamlit as st

from hyrs.analysis.groups import MAX_GROUPED, groups, more_like
from ui import charts, drawing, gallery, labelling, navigation, picker, workspace

LISTED = 8

navigation.heading("discover")
space = picker.with_pixels(workspace.current())
run, state = space.run, st.session_state
views = ["Groups", "Draw boxes"]
with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
    view = charts.view_switch(views, "discover")
    count = sum(map(len, labelling.saved(space).values()))
    navigation.link("teach", f"{count:,} labels on these images. **Teach them**")
if view == views[1]:
    drawing.show(space)
    st.stop()


def remember(**choice: int) -> None:
    state["opened"] = space.detected, space.variant, choice


def correct(row: int) -> None:
    drawing.look_at(space, row)
    state["discover"] = views[1]


free = labelling.unlabelled(space)
found = groups(run, space.thresholds)
remaining = {number: rows[free[rows]] for number, rows in enumerate(found) if free[rows].any()}
detected, variant, opened = state.get("opened", (None, None, {}))
opened = opened if detected is space.detected and variant == space.variant else {}
if not remaining and "like" not in opened:
    st.info("No unknowns are left to name. Lower the objectness threshold, or draw boxes.")
    labelling.undo_button()
    st.stop()

number = opened.get("group") if opened.get("group") in remaining else next(iter(remaining), None)
left, right = st.columns([1, 3.4], gap="medium")
with left:
    pages = -(-len(remaining) // LISTED)
    listing, page = st.container(height=520, border=False), 1
    if pages > 1:
        page = st.number_input(f"Page of {pages}", 1, pages, key=f"groups of {pages}")
    with listing:
        for listed, rows in list(remaining.items())[(page - 1) * LISTED :][:LISTED]:
            with st.container(gap="xxsmall"):
                gallery.show_strip(space, rows[:4])
                st.button(
                    f"Group {listed + 1} · {len(rows)}",
                    f"group {listed}",
                    on_click=remember,
                    kwargs={"group": listed},
                    type="primary" if listed == number and "like" not in opened else "secondary",
                    width="stretch",
                )
with right:
    if "like" in opened:
        rows, title = more_like(run, np.array([opened["like"]]), free), "More like this"
    else:
        assert number is not None
        rows, title = remaining[number], f"Group {number + 1}"
    with st.container(horizontal=True, vertical_alignment="center"):
        images = len(set(run.image[rows]))
        st.markdown(
            f"**{title}** · {len(rows)} in {images} image{'s' * (images != 1)}", width="content"
        )
        if st.button("On the map", type="tertiary", icon=":material/map:", disabled=not len(rows)):
            state.update(spotlight=(space.detected, rows), mapped=None)
            navigation.go("map")
        if st.button(
            "On the disk", type="tertiary", icon=":material/adjust:", disabled=not len(rows)
        ):
            state["disk: selection"] = space.detected, rows
            navigation.go("disk")
    tools: gallery.Tools = {
        "search": ("More like this", lambda row: remember(like=row)),
        "edit": ("Correct its box", correct),
    }
    labelling.name_rows(space, rows, "tick", tools)
    unknowns = int(space.decision.unknown.sum())
    best = f"The best {MAX_GROUPED:,} of " * (unknowns > MAX_GROUPED)
    st.caption(
        f"{space.caption} {best}{unknowns:,} unknowns are grouped by appearance, the most "
        "promising group first. Untick the odd ones, then name the rest. Labels are saved at once."
    )
