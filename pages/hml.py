"""The same objects before an increment, and after one without and one with HML (Fig. 6)."""

from dataclasses import replace
from typing import get_args

import streamlit as st

from hyrs.analysis.separation import neighbourhoods
from hyrs.analysis.tables import variant_title
from hyrs.config import BEFORE, FULL, read_config
from hyrs.figures.embedding import layout_chart
from hyrs.geometry.projection import Method
from hyrs.paths import DEFAULT_MODEL, VAL_RUN, model_dir
from ui import ablation, charts, gallery, navigation, sidebar, workspace
from ui.text import plain

STAGES = (BEFORE, "no-hml", FULL)

navigation.heading("hml")
has_stages = set(STAGES) <= set(read_config(model_dir(sidebar.model())).variants)
imagery, found = workspace.chosen_imagery(), []
if imagery.labels or imagery.stored_run == VAL_RUN:
    if not has_stages:
        st.caption(
            f"{plain(sidebar.model())} has no increments with and without HML, "
            f"so this is {DEFAULT_MODEL}."
        )
    space = workspace.current(sidebar.model() if has_stages else DEFAULT_MODEL)
    runs = tuple(space.detected.runs[name] for name in STAGES)
    found = neighbourhoods(runs)
if not found:
    st.info("This needs ten labelled objects of two classes or more. Choose NWPU on Home.")
    st.stop()

if charts.view_switch(["Layouts", "Table V"], "hml") == "Table V":
    ablation.table_five(space, ["Currently known mAP", "Previously known mAP", "mAP"])
    st.stop()

first, second = st.columns(2, gap="large")
method = first.selectbox("Layout", get_args(Method), key="layout", bind="query-params")
size_name = "Perplexity" if method == "t-SNE" else "Neighbours"
size = second.slider(size_name, 5, 100, 30, 5, key="perplexity", bind="query-params")

for column, name, run, objects in zip(st.columns(3), STAGES, runs, found, strict=True):
    with column:
        title = variant_title(name, run)
        st.markdown(f"##### {title}")
        st.caption(
            f"Silhouette **{objects.silhouette:.2f}**, nearest neighbour right "
            f"**{objects.nearest_neighbour_accuracy:.1f}%**"
        )
        with st.spinner("Laying out. UMAP's first use takes about a minute."):
            chart = layout_chart(run, objects, method, size, title)
        stage = replace(space, variant=name)
        rows = charts.show(chart, stage, f"layout-{name}", 440, layout=method, neighbours=size)
        gallery.show_rows(stage, rows, 6, 92)
st.caption(
    f"{space.caption} One proposal for each of {len(found[0].rows):,} objects, laid out from "
    "Poincaré distances with one seed. Both scores are measured in the ball, not in the picture."
)
