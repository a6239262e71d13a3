"""The radius histograms, and what the threshold on them does."""

import streamlit as st

from hyrs.analysis import tuning
from hyrs.analysis.decide import Thresholds
from hyrs.figures.embedding import radius_chart
from hyrs.figures.scores import tradeoff_charts
from ui import charts, navigation, workspace

navigation.heading("radius")
space = workspace.current()
run, thresholds = space.run, space.thresholds

now = tuning.operating_point(run, thresholds)
default = tuning.operating_point(run, Thresholds())
charts.metrics_row(now, ["U-Recall@100", "mAP", "Unknown AP", tuning.BOXES], against=default)
st.caption(
    f"{space.caption} All three thresholds apply here, and changes are from their defaults. "
    "Home reports the ranked output, with no objectness or score cut."
)

left, right = st.columns([3, 1], gap="large")
with left:
    charts.show(
        radius_chart(run, space.decision, run.rules.under(thresholds).radius, "Radius"),
        space,
        "radius-histogram",
        300,
    )
    if not run.labelled:
        st.caption("This imagery has no labels, so the groups are the model's own predictions.")
with right:
    budget = st.number_input(
        "Budget: unknown boxes an image",
        0.0,
        value=5.0,
        step=1.0,
        format="%g",
        key="budget",
        bind="query-params",
    )

    def suggest() -> None:
        st.session_state["radius"] = tuning.suggest_radius(run, thresholds, budget)

    st.button("Suggest τρ", on_click=suggest, type="primary", disabled=not run.uses_radius)
    st.caption(
        "Sets the largest τρ that stays within the budget and keeps 99% of the known detections. "
        "It reads no labels. If the budget is not used up, lower the objectness threshold."
    )

if run.uses_radius:
    panels = tradeoff_charts(tuning.sweep(run, thresholds), run.rules.under(thresholds).radius)
    for number, (column, chart) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
        with column:
            charts.show(chart, space, f"tradeoff-{number + 1}", 260)
