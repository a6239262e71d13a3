"""Home: what this is, how well it does, and the choice of imagery."""

import streamlit as st

from hyrs.data.imagery import synthetic
from ui import charts, gallery, navigation, picker, workspace
from ui.text import plain

st.title("HyRS", anchor=False)
st.write(
    "HyRS finds the classes it knows in aerial and satellite imagery, and flags objects it has "
    "never been taught. It places every candidate in a hyperbolic ball, where the unfamiliar ones "
    "fall toward the centre."
)
results, controls = st.columns([4, 3], gap="large")
with controls:
    picker.show()
    st.markdown("##### Where next")
    for name in list(navigation.PAGES)[1:]:
        navigation.link(name)

with results:
    space = workspace.current()
    if space.run.labelled:
        charts.metrics_row(space.metrics, ["mAP", "U-Recall@100", "U-Recall@20", "Unknown AP"])
    else:
        known, unknown = st.columns(2)
        known.metric("Known objects", int(space.decision.known.sum()))
        unknown.metric("Unknown objects", int(space.decision.unknown.sum()))
    st.caption(f"{space.caption} {space.detected.origin}")
    for problem in [*space.imagery.notes, *space.detected.failures[:10]]:
        st.warning(plain(problem))
    if len(space.detected.failures) > 10:
        st.warning(f"In all, {len(space.detected.failures)} files could not be read.")

    pictured = picker.with_pixels(space)
    index = gallery.viewable(pictured)[0]
    gallery.show_image(pictured, index)
    name = pictured.run.images[index].name
    drawn = ", drawn by code and part of no accuracy figure" * (name == synthetic.NAME)
    st.caption(f"{plain(name)}{drawn}. Known objects are outlined in orange, unknowns in magenta.")
