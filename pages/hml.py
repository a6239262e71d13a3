"""The same objects before an increment, and after one without and one with HML (Fig. 6)."""

from dataclasses import replace
from typing import get_args

import streamlit as st

from hyrs.analysis.separation import neighbourhoods
from hyrs.analysis.tables import INCREMENT_METRICS, variant_title
from hyrs.config import BEFORE, FULL, read_config
from hyrs.figures.embedding import layout_chart
from hyrs.geometry.projection import Method
from hyrs.paths import VAL_RUN, model_dir
from hyrs.rules import Thresholds
from ui import ablation, charts, gallery, heldout, navigation, sidebar, workspace
from ui.text import plain

STAGES = (BEFORE, "no-hml", FULL)
INCREMENT = "nwpu-10"  # The shipped model that has them all.

navigation.heading("hml")
imagery, model = workspace.chosen_imagery(), sidebar.model()
if not (imagery.labels or imagery.stored_run == VAL_RUN):
    st.info(ablation.NEEDS_LABELS)
    st.stop()
if not set(STAGES) <= set(read_config(model_dir(model)).variants):
    st.caption(f"{plain(model)} has no increments with and without HML, so this is {INCREMENT}.")
    model = INCREMENT
space = replace(heldout.current(model), thresholds=Thresholds())  # The page has no sliders.

if charts.view_switch(["Layouts", "Table V"], "hml") == "Table V":
    ablation.table_five(space, INCREMENT_METRICS)
    st.stop()

runs = tuple(space.detected.runs[name] for name in STAGES)
if not (found := neighbourhoods(runs)):
    st.info("This needs ten labelled objects, of two classes or more, such as NWPU has.")
    st.stop()

first, second = st.columns(2, gap="large")
method = first.selectbox("Layout", get_args(Method), key="layout", bind="query-params")
size_name = "Perplexity" if method == "t-SNE" else "Neighbours"
size = second.slider(size_name, 5, 100, 30, 5, key="perplexity", bind="query-params")

with st.spinner("Laying out. UMAP's first use takes about a minute."):
    panels = [
        layout_chart(run, objects, method, size, variant_title(name, run))
        for name, run, objects in zip(STAGES, runs, found, strict=True)
    ]
charts.shared_legend(panels)
for column, name, chart, objects in zip(st.columns(3), STAGES, panels, found, strict=True):
    with column:
        stage = replace(space, variant=name)
        st.markdown(f"##### {variant_title(name, stage.run)}")
        st.caption(
            f"Silhouette **{objects.silhouette:z.2f}**, nearest neighbour right "
            f"**{objects.nearest_neighbour_accuracy:.1f}%**"
        )
        rows = charts.pick(chart, stage, f"layout-{name}", 360, legend=False)
        gallery.show_pages(stage, rows, f"selection-{name}", size=4)
settings = space.settings | {"variant": STAGES, "layout": method, "neighbours": size}
charts.figure_footer(panels, "fig6", settings, charts.subject(space))
