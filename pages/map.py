"""One image at a time on a map, with its boxes as layers."""

from functools import partial

import numpy as np
import streamlit as st

from hyrs import export
from hyrs.analysis.table import proposal_table, ranked_detections, to_csv
from hyrs.data import synthetic
from ui import gallery, leaflet, navigation, picker, workspace

navigation.heading("map")
space = picker.with_pixels(workspace.current())
run, decision = space.run, space.decision
unknowns = np.bincount(run.image[decision.unknown], minlength=len(run.images))
names = [image.name for image in run.images]
order = [
    i for i in np.argsort(-unknowns, kind="stable").tolist() if names[i] in space.imagery.files
]

left, right = st.columns([3, 1])
with right:
    # A threshold changes the counts and their order, which must not move the map to another image.
    entries = {names[i]: f"{names[i]} · {unknowns[i]} unknown" for i in order}
    state = st.session_state
    if state.get("mapped") not in entries:
        state["mapped"] = names[order[0]]
    state["entry"] = entries[state["mapped"]]
    st.selectbox(
        "Images, most unknowns first",
        entries.values(),
        key="entry",
        on_change=lambda: state.update(mapped=state["entry"].rpartition(" · ")[0]),
    )
    index = names.index(state["mapped"])
    place = space.imagery.scene(names[index]).georeference
    basemap = st.toggle(
        "Basemap",
        disabled=place is None,
        help="Loads tiles from OpenStreetMap, which tells its servers where you are looking.",
    )
with left:
    row = leaflet.show(space, index, basemap)
    where = "At its true position." if place else "Not georeferenced: in pixel space."
    if names[index] == synthetic.NAME:
        where = "Drawn by code, and placed in open sea. Choose real imagery on Home."
    st.caption(f"{space.caption} {where}")
with right:
    if row is None:
        st.info("Click a box for its crop and scores.")
    else:
        gallery.show_rows(space, np.array([row]), width=160)
        st.markdown(
            f"Class score **{run.top_score[row]:.2f}**  \n"
            f"Objectness **{run.objectness[row]:.2f}**  \n"
            f"Radius **{run.radius[row]:.2f}**"
        )
    rows = ranked_detections(decision)
    table = proposal_table(run, decision, rows)
    st.download_button(
        "All images as CSV", partial(to_csv, table), "detections.csv", on_click="ignore"
    )
    if place:
        here = partial(export.encode, [(table[run.image[rows] == index], place)], ".geojson")
        st.download_button("This image as GeoJSON", here, "detections.geojson", on_click="ignore")
