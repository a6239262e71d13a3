"""Show a chart or a table, with its exports."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.metrics import describe
from hyrs.analysis.table import to_csv, to_latex
from hyrs.figures.chart import Chart
from hyrs.figures.interactive import to_plotly
from ui.workspace import Workspace

METRIC_HELP = {
    "mAP": "Mean average precision of the known classes, at IoU above 0.5.",
    "U-Recall@100": "The share of unknown objects found, with at most 100 unknown boxes an image.",
    "U-Recall@20": "The share of unknown objects found, with at most 20 unknown boxes an image.",
    "Unknown AP": "Average precision of the unknowns. Unlike recall, it punishes false alarms.",
}


def show(
    chart: Chart, space: Workspace, key: str, height: int = 340, **settings: object
) -> np.ndarray:
    """Return the ids of the selected points, which outlive a redraw of the chart.

    `settings` are the page's own, to be recorded in exports beside the sidebar's.
    """
    kept = f"{key}: selection"
    owner, ids = st.session_state.get(kept, (None, []))
    selected = np.unique(np.array(ids if owner is space.detected else [], int))
    chart = chart.ringing(selected)
    figure, config = to_plotly(chart, height), {"displaylogo": False}

    def remember() -> None:
        selection = st.session_state[key]["selection"]
        if chart.whole and (lassos := [s for s in selection["lasso"] if len(s["x"]) > 2]):
            ids = [row for lasso in lassos for row in chart.enclosed(lasso["x"], lasso["y"])]
        else:
            ids = [_first(p["customdata"]) for p in selection["points"] if "customdata" in p]
        st.session_state[kept] = space.detected, ids

    if any(series.ids is not None for series in chart.series):
        modes: Any = ("points", "lasso")
        st.plotly_chart(figure, key=key, on_select=remember, selection_mode=modes, config=config)
    else:
        st.plotly_chart(figure, key=key, config=config | {"displayModeBar": False})
    menu = st.popover("Export", type="tertiary", key=f"{key}: export", on_change="rerun")
    for suffix in ("pdf", "svg", "png", "csv") if menu.open else ():
        data, file = partial(_export, chart, suffix, space.settings | settings), f"{key}.{suffix}"
        menu.download_button(
            suffix.upper(), data, file, key=file, on_click="ignore", width="stretch"
        )
    return selected


def view_switch(views: Sequence[str], key: str) -> str:
    """Only the chosen view is computed."""
    hidden: Any = {"label_visibility": "collapsed", "bind": "query-params"}
    return str(
        st.segmented_control("View", views, default=views[0], required=True, key=key, **hidden)
    )


def table_downloads(table: pd.DataFrame, name: str) -> None:
    with st.container(horizontal=True):
        for label, suffix, encode in (("CSV", "csv", to_csv), ("LaTeX", "tex", to_latex)):
            file = f"{name}.{suffix}"
            st.download_button(label, partial(encode, table), file, key=file, on_click="ignore")


def metrics_row(
    values: Mapping[str, float], names: Sequence[str], against: Mapping[str, float] | None = None
) -> None:
    """Those of the named metrics that are defined, with their change from `against`."""
    with st.container(horizontal=True):
        for name in names:
            if not np.isnan(value := values.get(name, np.nan)):
                change = value - against[name] if against else 0
                st.metric(
                    name,
                    describe(name, value),
                    f"{change:+.1f}" if abs(change) >= 0.05 else None,
                    "normal" if name in METRIC_HELP else "off",
                    help=METRIC_HELP.get(name),
                )


def _first(customdata: Mapping[str, int] | Sequence[int]) -> int:
    """plotly.js reports a row of a typed array as an object."""
    return customdata["0"] if isinstance(customdata, Mapping) else customdata[0]


def _export(chart: Chart, suffix: str, settings: Mapping[str, object]) -> bytes:
    from hyrs.figures.static import export_charts  # matplotlib is slow to import.

    return export_charts([chart], suffix, settings)
