"""Show a chart or a table, with its exports."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.comparison import subject_of
from hyrs.analysis.formatting import format_metric, to_csv, to_latex
from hyrs.figures.chart import Chart
from hyrs.figures.interactive import legend_html, to_plotly
from ui.text import plain
from ui.workspace import Workspace

METRIC_HELP = {
    "mAP": "Mean average precision of the known classes, at IoU above 0.5.",
    "Unknown AP": "Average precision of the unknowns. Unlike recall, it punishes false alarms.",
    "Known recall": "The share of objects of known classes that are found, under the right name.",
} | {
    f"U-Recall@{k}": f"The share of unknown objects found, with at most {k} unknown boxes an image."
    for k in (10, 20, 100)
}
CONFIG = {"displaylogo": False}


def draw(chart: Chart, key: str, height: int = 340, legend: bool = True) -> None:
    figure = to_plotly(chart, height, legend)
    st.plotly_chart(figure, key=key, config=CONFIG | {"displayModeBar": False})


def pick(chart: Chart, space: Workspace, key: str, height: int, legend: bool = True) -> np.ndarray:
    """Draw a chart, and return the ids of the selected points, which outlive a redraw."""
    state, selected = st.session_state, selection(space, key)
    # Any change to a figure draws it anew and loses its zoom. The browser shows a selection that
    # was made in the figure, so marks are added only when the figure has changed anyway.
    look = _digest(chart), state.get(f"{key}: cleared", 0)
    drawn, marked, picked = state.get(f"{key}: drawn", (None, selected, selected))
    if look != drawn or not np.array_equal(picked, selected):
        marked = selected
    state[f"{key}: drawn"] = look, marked, selected
    figure = to_plotly(chart.ringing(marked), height, legend).update_layout(meta=look[1])

    def remember() -> None:
        chosen = state[key]["selection"]
        if chart.whole and (lassos := [s for s in chosen["lasso"] if len(s["x"]) > 2]):
            ids = [row for lasso in lassos for row in chart.enclosed(lasso["x"], lasso["y"])]
        else:
            ids = [_first(p["customdata"]) for p in chosen["points"] if "customdata" in p]
        state[f"{key}: selection"] = space.detected, ids
        state[f"{key}: drawn"] = look, marked, selection(space, key)

    modes: Any = ("points", "lasso")
    st.plotly_chart(figure, key=key, on_select=remember, selection_mode=modes, config=CONFIG)
    return selected


def selection(space: Workspace, key: str) -> np.ndarray:
    owner, ids = st.session_state.get(f"{key}: selection", (None, []))
    return np.unique(np.array(ids if owner is space.detected else [], int))


def clear(key: str) -> None:
    st.session_state.pop(f"{key}: selection", None)
    st.session_state[f"{key}: cleared"] = st.session_state.get(f"{key}: cleared", 0) + 1


def figure_footer(
    panels: Sequence[Chart], name: str, settings: Mapping[str, object], subject: str = ""
) -> None:
    """The footnote of these charts, and their export as one figure. `subject` says of what."""
    panels = [replace(chart, footnote=f"{subject}\n{chart.footnote}".strip()) for chart in panels]
    sentences = dict.fromkeys(line for chart in panels for line in chart.footnote.splitlines())
    if sentences:
        st.caption(plain(" ".join(sentences)))
    export_menu(partial(_export, panels, settings), name, ("pdf", "svg", "png", "csv"))


def export_menu(render: Callable[[str], bytes], name: str, suffixes: Sequence[str]) -> None:
    menu = st.popover("Export", type="tertiary", key=f"{name}: export", on_change="rerun")
    for suffix in suffixes if menu.open else ():
        data, file = partial(render, suffix), f"{name}.{suffix}"
        menu.download_button(
            suffix.upper(), data, file, key=file, on_click="ignore", width="stretch"
        )


def shared_legend(panels: Sequence[Chart]) -> None:
    """One legend for charts that are drawn without theirs."""
    st.html(legend_html(panels))


def subject(space: Workspace) -> str:
    total = 0 if space.imagery.stored_run else len(space.imagery.files)
    return subject_of(space.model, space.imagery.title, space.run, total)


def view_switch(views: Sequence[str], key: str) -> str:
    """Only the chosen view is computed."""
    hidden: Any = {"label_visibility": "collapsed", "bind": "query-params"}
    return str(
        st.segmented_control("View", views, default=views[0], required=True, key=key, **hidden)
    )


def show_table(printable: pd.DataFrame) -> None:
    """A table of text. Its first column names the rows."""
    shown = printable.astype(str).map(plain).rename(columns=plain)
    st.table(shown.set_index(shown.columns[0]))


def table_downloads(numbers: pd.DataFrame, printable: pd.DataFrame, note: str, name: str) -> None:
    files = {"CSV": partial(to_csv, numbers), "LaTeX": partial(to_latex, printable, note)}
    with st.container(horizontal=True):
        for (label, data), file in zip(files.items(), (f"{name}.csv", f"{name}.tex"), strict=True):
            st.download_button(label, data, file, key=file, on_click="ignore")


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
                    format_metric(name, value),
                    f"{change:+.1f}" if abs(change) >= 0.05 else None,
                    "normal" if name in METRIC_HELP else "off",
                    help=METRIC_HELP.get(name),
                )


def _digest(chart: Chart) -> bytes:
    digest = hashlib.sha256(repr((chart.notes, [(i.x, i.y) for i in chart.insets])).encode())
    for series in chart.series:
        digest.update(series.name.encode() + series.x.tobytes() + series.y.tobytes())
    return digest.digest()


def _first(customdata: Mapping[str, int] | Sequence[int]) -> int:
    """plotly.js reports a row of a typed array as an object."""
    return customdata["0"] if isinstance(customdata, Mapping) else customdata[0]


def _export(panels: Sequence[Chart], settings: Mapping[str, object], suffix: str) -> bytes:
    from hyrs.figures.static import export_charts  # matplotlib is slow to import.

    return export_charts(panels, suffix, settings)
