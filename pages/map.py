"""The layer on a map: detections with the user's verdicts applied."""

from dataclasses import replace

import numpy as np
import streamlit as st

from hyrs.analysis.detections import CORNERS
from hyrs.data.imagery import synthetic
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.errors import HyrsError
from hyrs.export.counts import Counts
from hyrs.figures import maps, pictures, viewport
from hyrs.project.verdicts import ADDED, CHECKED, UNREVIEWED, pairs
from ui import ground, layer, leaflet, navigation, outlines, session, status
from ui.text import plain

project, state = session.project(), st.session_state
navigation.heading("map", project)
progress = status.require(project, live=True)
whole = project.detections()
table, palette = whole.table, pictures.palette_order(whole)

owner, group = state.get("spotlight", (None, None))  # A group that Discover sent here.
if lit := owner == project.id:
    table = table.iloc[np.unique(pairs(table, group, 0.9)[0])]
    words = f"Showing a group of {len(table):,}. Show everything"
    st.button(words, on_click=state.pop, args=("spotlight", None))

first, second, third, fourth = st.columns([2, 1.6, 1.2, 1.2])
classes = second.multiselect(
    "Classes", [*palette, UNKNOWN], placeholder="All", key="shown", bind="query-params"
)
statuses = third.multiselect(
    "Status", [CHECKED, ADDED, UNREVIEWED], placeholder="Any", key="status", bind="query-params"
)
least = fourth.slider("Hide scores below", 0.0, 1.0, 0.0, 0.01, key="least", bind="query-params")
for column, wanted in (("label", classes), ("status", statuses)):
    table = table[table[column].isin(wanted)] if wanted else table
filters = {"classes": classes, "status": statuses, "least score": least, "group": lit}
filters = {name: value for name, value in filters.items() if value}
about = whole.about | ({"filters": filters} if filters else {})
found = replace(whole, table=table[table["score"] >= least], classes=palette, about=about)

# A filter changes the counts and their order, which must not move the map to another image.
counts = found.table["image"].value_counts().to_dict()
images = {i.name: i for i in sorted(whole.images, key=lambda image: -counts.get(image.name, 0))}
placed = [image for image in whole.images if image.georeference]
layers, unsearched = ground.layers(project, placed)
together = viewport.uncovered(layers)
entries = {name: f"{name} · {counts.get(name, 0):,}" for name in images}
if len(together) > 1:
    entries = {"": f"All {len(placed) + len(unsearched):,} georeferenced images", **entries}
if lit and state.get("lit") is not group:
    state["lit"], state["mapped"] = group, "" if len(counts) > 1 else next(iter(counts), "")
if state.setdefault("mapped", st.query_params.get("image")) not in entries:
    state["mapped"] = next(iter(entries))
state["entry"], st.query_params["image"] = entries[state["mapped"]], state["mapped"]
first.selectbox(
    "Images, most detections first",
    entries.values(),
    key="entry",
    on_change=lambda: state.update(mapped=state["entry"].rpartition(" · ")[0]),
)

left, right = st.columns([3, 1])
with right:
    found = outlines.switch(project, found, state["mapped"])

picked = chosen = [images[state["mapped"]]] if state["mapped"] else together
if state["mapped"]:  # A joined file is shown with the rest of its mosaic.
    chosen = next((some for some in layers if picked[0] in some), picked)
here = found.table[found.table["image"].isin([image.name for image in chosen])]
mapped, image = replace(found, table=here, images=tuple(chosen)), picked[0]
holding = [image for image in picked if lit and image.name in counts]
start = viewport.bounds_of(viewport.footprints(holding or picked))
if lit and len(chosen) == 1 and len(here):
    start = viewport.around(image, np.r_[here[CORNERS[:2]].min(), here[CORNERS[2:]].max()])
# While images are still coming in, the map stays where the user has moved it.
extent = start if progress.finished else None
area = project.imagery.area
searched = replace(mapped, images=tuple(i for i in chosen if i.name not in unsearched))
tally = (
    Counts(searched, area, tuple(classes))
    if area and len(area) > 1 and image.georeference
    else None
)
scope = leaflet.Scope(
    project, mapped, start, repr((project.id, state["mapped"], extent)), unsearched
)

where = "At its true position."
if image.georeference is None:
    cause = project.imagery.scene(image.name).unplaced
    where = f"Not georeferenced{f' ({plain(cause)})' * bool(cause)}: in pixel space."
elif image.name == synthetic.NAME:
    where = "Drawn by code, and placed in open sea. Choose real imagery on Home."
elif len(chosen) > 1:
    where = "Footprints go from blue, with no detection, to yellow, with the most."
    if hidden := len(placed) + len(unsearched) - len(together):
        where += f" Images that lie under another ({hidden:,}) are left off: pick one in the list."
has_labels = any(source.split for source in project.imagery.sources)
legend = layer.legend(found, mapped)
with right:
    layer.show_exports(project, found, progress.finished)
    if placed:
        ground.show_menus(project)
    st.html(legend)
    basemap = image.georeference is not None and st.toggle(
        "Basemap",
        help=f"Loads tiles from {plain(maps.own_tile_server() or 'OpenStreetMap')}, which tells "
        "its servers where you are looking.",
    )
    if tally and st.toggle("Shade by count", True, help="The counts are listed under the map."):
        scope = replace(scope, counts=tally.table)
        st.html(ground.shades_key(tally))
    with_labels = has_labels and st.toggle("The data set's labels, in green", True)


@st.fragment  # A pan reruns only this.
def show_map() -> None:
    with left:
        try:
            clicked, left_out = leaflet.show(scope, basemap, with_labels)
        except HyrsError as error:  # A fragment's errors do not reach the entry script.
            st.error(plain(error))
            return
        st.caption(f"{where} {left_out}")
    name = clicked["image"]
    if name in images and "x1" not in clicked and name != state["mapped"]:
        state["mapped"] = name
        st.rerun()
    with right:
        if "x1" not in clicked or not layer.show_box(project, mapped, name, clicked):
            st.caption("Click a box for its crop. Filled boxes are those that you have checked.")


show_map()
if tally:
    ground.show_counts(tally)
