"""The scenes on a map, with their boxes."""

import numpy as np
import streamlit as st

from hyrs.analysis.decide import label_names
from hyrs.analysis.table import sizes_in_metres
from hyrs.data.imagery import synthetic
from hyrs.data.imagery.scales import describe_scales
from hyrs.figures import viewport
from ui import exports, gallery, leaflet, navigation, picker, workspace

navigation.heading("map")
space = picker.with_pixels(workspace.current())
run, decision, state = space.run, space.decision, st.session_state
unknowns = np.bincount(run.image[decision.unknown], minlength=len(run.images))
names = [image.name for image in run.images]
order = [
    i for i in np.argsort(-unknowns, kind="stable").tolist() if names[i] in space.imagery.files
]
owner, lit = state.get("spotlight", (None, []))  # A group that Discover sent here.
lit = np.array(lit if owner is space.detected else [], int)
if len(lit):
    unknowns = np.bincount(run.image[lit], minlength=len(run.images))
    order = [i for i in np.argsort(-unknowns, kind="stable").tolist() if unknowns[i]]
    st.button(
        f"Showing a group of {len(lit)}. Show everything", on_click=state.pop, args=("spotlight",)
    )
placed = sorted(i for i in order if run.images[i].georeference)

# A threshold changes the counts and their order, which must not move the map to another image.
entries = {names[i]: f"{names[i]} · {unknowns[i]} unknown" for i in order}
if len(placed) > 1:
    entries = {"": f"All {len(placed)} georeferenced scenes", **entries}
if state.setdefault("mapped", st.query_params.get("image")) not in entries:
    state["mapped"] = next(iter(entries))
state["entry"], st.query_params["image"] = entries[state["mapped"]], state["mapped"]

first, second, third = st.columns([2, 2, 1.35])
first.selectbox(
    "Images, most unknowns first",
    entries.values(),
    key="entry",
    on_change=lambda: state.update(mapped=state["entry"].rpartition(" · ")[0]),
)
labels = label_names(run)
classes = second.multiselect(
    "Classes", labels[:-1], placeholder="All classes", key="shown", bind="query-params"
)
least = third.slider("Hide scores below", 0.0, 1.0, 0.0, 0.01, key="least", bind="query-params")
rows = lit if len(lit) else decision.best_first
rows = rows[
    np.isin(labels, classes or labels)[decision.label[rows]] & (decision.score[rows] >= least)
]

chosen = [names.index(state["mapped"])] if state["mapped"] else placed
image = run.images[chosen[0]]
start = viewport.bounds_of(viewport.footprints(run.images)[chosen])
if len(lit) and (here := lit[run.image[lit] == chosen[0]]).size and len(chosen) == 1:
    boxes = run.boxes_xyxy[here]
    start = viewport.around(image, np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)])
where = "At its true position." if image.georeference else "Not georeferenced: in pixel space."
if image.name == synthetic.NAME:
    where = "Drawn by code, and placed in open sea. Choose real imagery on Home."
elif len(chosen) > 1:
    where = "Footprints go from blue, with no unknowns, to magenta, with the most."


@st.fragment  # A pan reruns only this.
def show_map() -> None:
    left, right = st.columns([3, 1])
    with right:
        exports.show(space, rows)
        basemap = st.toggle(
            "Basemap",
            disabled=image.georeference is None,
            help="Loads tiles from OpenStreetMap, which tells its servers where you are looking.",
        )
        with_labels = bool(space.imagery.labels) and st.toggle("Labels, in green", True)
    with left:
        images = placed if image.georeference else chosen
        clicked = leaflet.show(space, leaflet.Scope(images, start, rows, with_labels, basemap))
        st.caption(f"{space.caption} {where} Searched at scale {describe_scales(image.scales)}.")
    if "image" in clicked and names[clicked["image"]] != state["mapped"]:
        state["mapped"] = names[clicked["image"]]
        st.rerun()
    with right:
        if (row := clicked.get("row")) is None:
            st.info("Orange outlines are known, and magenta unknown. Click one for its crop.")
            return
        gallery.show_rows(space, np.array([row]), width=160)
        ((wide, tall),) = sizes_in_metres(run, np.array([row]))
        st.markdown(
            f"Size **{wide:.1f} × {tall:.1f} m**  \n"
            * bool(image.georeference)
            + f"Class score **{run.top_score[row]:.2f}**  \n"
            f"Objectness **{run.objectness[row]:.2f}**  \n"
            f"Radius **{run.radius[row]:.2f}**"
        )


show_map()
