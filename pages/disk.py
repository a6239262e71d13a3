"""The proposals in the Poincaré disk."""

from typing import get_args

import numpy as np
import streamlit as st

from hyrs.analysis.decide import label_names
from hyrs.analysis.groups import GROUP_SIZE, distinct
from hyrs.analysis.table import proposal_table, to_csv, true_names
from hyrs.figures.embedding import Colouring, disk_chart
from ui import charts, gallery, labelling, navigation, workspace

MAX_POINTS = 3000

navigation.heading("disk")
space = workspace.current()
run, decision = space.run, space.decision

first, second, third = st.columns(3)
choices = [name for name in get_args(Colouring) if run.labelled or name != "True class"]
colouring = first.selectbox("Colour by", choices, key="colour", bind="query-params")
everything = dict.fromkeys([*label_names(run), *run.truth.names])
classes = second.multiselect(
    "Classes", everything, placeholder="All classes", key="classes", bind="query-params"
)
image_names = [image.name for image in run.images]
images = third.multiselect(
    "Images", image_names, placeholder="All images", key="images", bind="query-params"
)

rows = np.flatnonzero(np.isin(image_names, images or image_names)[run.image])
if classes:
    names = true_names(run) if colouring == "True class" else label_names(run)[decision.label]
    rows = rows[np.isin(names[rows], classes)]

left, right = st.columns([2.3, 1])
with left:
    tau = space.run.rules.under(space.thresholds).radius
    chart = disk_chart(run, decision, tau, rows, colouring, "Poincaré disk", MAX_POINTS)
    selected = charts.show(
        chart, space, "disk", 540, colour=colouring, classes=classes, images=images
    )
    st.caption(
        f"{space.caption} {min(len(rows), MAX_POINTS):,} of {len(rows):,} proposals are drawn; a "
        "lasso selects from all of them. Distance from the centre is the normalised radius, so "
        "inside the magenta circle means below τρ. The angle shows which class's direction is "
        "nearest."
    )
with right:
    if len(selected) == 0:
        st.info("Draw a lasso around points to see what they are, and to name them.")
    else:
        selected = selected[np.lexsort((-decision.score[selected], ~decision.detected[selected]))]
        st.markdown(f"**{len(selected):,} selected**")
        st.download_button(
            "Export the selection",
            lambda: to_csv(proposal_table(run, decision, selected)),
            "selection.csv",
            on_click="ignore",
        )
        free = labelling.unlabelled(space)
        objects = distinct(run, selected[free[selected]])
        # Beyond those that are shown, only detections are named: the rest are mostly background.
        objects = objects[(np.arange(len(objects)) < GROUP_SIZE) | decision.detected[objects]]
        if len(objects):
            labelling.name_rows(space, objects, "lasso")
            shown = min(GROUP_SIZE, len(objects))
            st.caption(f"The best {shown} of {len(objects):,} objects that you have not labelled.")
        else:
            gallery.show_rows(space, selected, 12, 100)
            labelling.undo_button()
