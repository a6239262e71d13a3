"""The proposals in the Poincaré disk."""

from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import streamlit as st

from hyrs.analysis.decide import label_names
from hyrs.analysis.formatting import to_csv
from hyrs.analysis.groups import distinct
from hyrs.analysis.objects import inspection_table
from hyrs.figures.disk import Angles, Colouring, DiskView, disk_chart, with_crops
from ui import charts, gallery, labelling, navigation, workspace

MAX_POINTS = 3000

navigation.heading("disk")
space, state = workspace.current(), st.session_state
run, decision = space.run, space.decision

first, second, third, fourth = st.columns(4)
choices = [name for name in get_args(Colouring) if run.labelled or name != "True class"]
colouring = first.selectbox("Colour by", choices, key="colour", bind="query-params")
angles = second.selectbox("Angles", get_args(Angles), key="angles", bind="query-params")
everything = dict.fromkeys(
    [*label_names(run), *(run.truth.names if colouring == "True class" else ())]
)
classes = third.multiselect(
    "Classes", everything, placeholder="All classes", key="classes", bind="query-params"
)
image_names = [image.name for image in run.images]
images = fourth.multiselect(
    "Images", image_names, placeholder="All images", key="images", bind="query-params"
)

# The centre is kept as the rows that it was set on, so it follows them to another head or layout.
view, focus = DiskView(colouring, angles, limit=MAX_POINTS), charts.selection(space, "centre")
if len(focus):
    view = replace(view, centre=view.centre_of(run, focus))
passes = np.isin(image_names, images or image_names)[run.image]
if classes:
    passes &= view.rows_of(run, decision, classes)
rows = np.flatnonzero(passes)

left, right = st.columns([2, 1])
with left:
    with st.container(horizontal=True, vertical_alignment="center"):
        at_hand = gallery.at_hand(space)
        crops = st.toggle(
            "Show crops",
            key="crops",
            bind="query-params",
            disabled=not at_hand.any(),
            help=None if at_hand.any() else gallery.NO_PIXELS,
        )
        if len(focus):
            st.button(
                "Back to the origin", on_click=charts.clear, args=("centre",), type="tertiary"
            )
    tau = run.rules.under(space.thresholds).radius
    chart = disk_chart(run, decision, tau, rows, "Poincaré disk", view)
    if crops:
        shown = decision.order[(passes & at_hand)[decision.order]]
        objects = shown[decision.detected[shown]]
        chart = with_crops(
            chart, objects if len(objects) else shown, partial(gallery.pixels, space)
        )
    charts.shared_legend([chart])
    selected = charts.pick(chart, space, "disk", 580, legend=False)
    own = {"colour": colouring, "angles": angles, "classes": classes, "images": images}
    own["centre"] = [view.centre.real, view.centre.imag]
    charts.figure_footer([chart], "disk", space.settings | own, charts.subject(space))
with right:
    if len(selected) == 0:
        st.info(
            "Draw a lasso around points to see what they are, to name them, or to move them to the "
            "centre. It also takes the points that are not drawn."
        )
        st.stop()
    hidden, selected = (~passes[selected]).sum(), selected[passes[selected]]
    selected = selected[np.lexsort((-decision.score[selected], ~decision.detected[selected]))]
    st.markdown(f"**{len(selected):,} selected**")
    if hidden:
        st.caption(f"The filters hide {hidden:,} more that the lasso took.")
    with st.container(horizontal=True, gap="small"):
        st.button("Clear", on_click=charts.clear, args=("disk",))
        st.button(
            "Move to the centre",
            on_click=state.update,
            args=({"centre: selection": (space.detected, selected)},),
            disabled=len(selected) == 0,
            help="A Möbius map of the disk, which spreads out what lies near these points.",
        )
        st.download_button(
            "Export the selection",
            lambda: to_csv(inspection_table(run, decision, selected)),
            "selection.csv",
            on_click="ignore",
        )
    if len(objects := distinct(run, selected[labelling.unlabelled(space)[selected]])):
        labelling.name_rows(space, objects, "lasso")
    elif len(selected):
        gallery.show_pages(space, selected, "lasso", size=9)
        labelling.undo_button()
