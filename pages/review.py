"""Accept, reject, rename or correct a class's detections, by keyboard."""

import uuid

import streamlit as st

from hyrs.data.labels.boxes import UNKNOWN
from hyrs.project import review
from ui import charts, navigation, reviewing, session, status
from ui.text import plain

LISTS = {
    "To review": (review.doubtful, "Nothing of this class is left to review."),
    "Likely misses": (review.likely_misses, "Nothing of this class lies just below the threshold."),
    "Decided": (review.decided, "You have decided nothing of this class yet."),
}

project, state = session.project(), st.session_state
navigation.heading("review", project)
progress, tally = status.require(project), review.tally(project)
if state.get("class", st.query_params.get("class")) not in tally.index:
    state["class"] = review.first_class(tally)

with st.container(horizontal=True, vertical_alignment="center"):
    name = st.selectbox(
        "Class",
        list(tally.index),
        None,
        key="class",
        bind="query-params",
        label_visibility="collapsed",
        width=220,
        required=True,
    )
    view = charts.view_switch(list(LISTS), "list")
    make, if_empty = LISTS[view]
    queue, table = status.frozen(
        "queue",
        project,
        progress,
        lambda: (uuid.uuid4().hex, make(project, name or UNKNOWN)),
        (name, view, state["visit"]),
    )
    checked, added, waiting, rejected = tally.loc[name or UNKNOWN]
    st.markdown(
        f"**{waiting:,}** to review · {checked:,} checked · {added:,} added · "
        f"{rejected:,} rejected",
        text_alignment="right",
        width="stretch",
    )
if table.empty:
    others = tally.index[(tally["unreviewed"] > 0) & (tally.index != name)]
    st.info(if_empty + f" Other classes to review: {plain(', '.join(others))}." * bool(len(others)))
else:
    reviewing.show(project, name or UNKNOWN, queue, table, make)
