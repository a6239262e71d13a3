"""The radius histograms, and what the threshold on them does."""

import streamlit as st

from hyrs.analysis import tuning
from hyrs.analysis.comparison import at_thresholds
from hyrs.figures.embedding import radius_charts
from hyrs.figures.scores import tradeoff_charts
from hyrs.rules import Thresholds
from ui import charts, heldout, navigation
from ui.text import plain

navigation.heading("radius")
space = heldout.current()
run, thresholds = space.run, space.thresholds

now = tuning.operating_point(run, thresholds)
default = tuning.operating_point(run, Thresholds())
charts.metrics_row(now, ["U-Recall@100", "mAP", "Unknown AP", tuning.BOXES], against=default)
point, tau = at_thresholds(run, thresholds), run.rules.under(thresholds).radius
st.caption(
    f"{space.caption} {plain(point)} Changes are from the model's own thresholds. The Evaluation "
    "page reports the ranked output, with no objectness or score cut."
)

left, right = st.columns([3, 1], gap="large")
with left:
    (histogram,) = radius_charts([("Radius", run, space.decision)], tau)
    charts.draw(histogram, "radius-histogram", 300)
    charts.figure_footer([histogram], "radius", space.settings, charts.subject(space))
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
        f"With fewer than {tuning.ENOUGH_KNOWN} of those, it stays at or below the model's own. "
        "It reads no labels. If the budget is not used up, lower the objectness threshold."
    )

if run.uses_radius:
    note = f"{point} Only τρ varies; the dashed line marks this value."
    panels = tradeoff_charts(tuning.sweep(run, thresholds), tau, note)
    for column, chart in zip(st.columns(len(panels)), panels, strict=True):
        with column:
            charts.draw(chart, f"tradeoff-{chart.title}", 260)
    charts.figure_footer(panels, "tradeoff", space.settings, charts.subject(space))
