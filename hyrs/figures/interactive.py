"""Draw a chart with plotly."""

from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import get_colorscale

from hyrs.figures.chart import Chart, Series

MARKERS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x")
ROOMY = 480  # From this height, the legend is at the side and a layout has its notes.
WEBGL_FROM = 1500  # Browsers allow few WebGL canvases, so small charts stay SVG.


def to_plotly(chart: Chart, height: int) -> go.Figure:
    webgl = sum(len(s.x) for s in chart.series if s.mark == "points") >= WEBGL_FROM
    in_legend = {series.name for series in chart.legend}
    traces = [
        {"showlegend": series.name in in_legend, **_trace(series, chart, height, webgl)}
        for series in chart.series
    ]
    above = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0}
    roomy = height >= ROOMY
    layout: dict[str, Any] = {
        "height": height,
        "margin": {"l": 0, "r": 0, "t": 24, "b": 0},
        "legend": {"itemsizing": "constant", "font": {"size": 11}, **({} if roomy else above)},
        "xaxis": _axis(chart.x_label, chart.x_range, chart.x_ticks, chart.is_layout),
        "yaxis": _axis(chart.y_label, chart.y_range, chart.y_ticks, chart.is_layout),
        "annotations": [
            {
                "x": x,
                "y": y,
                "text": escape(text).replace("\n", "<br>"),
                "showarrow": False,
                "font": {"size": 11},
            }
            for x, y, text in chart.notes
            if roomy or not chart.is_layout
        ],
        "dragmode": "lasso" if chart.is_layout else False,
        "hovermode": "closest",
    }
    if len(chart.x_ticks or ()) > 5:
        layout["xaxis"]["tickangle"] = -45
    if chart.is_layout:
        layout["yaxis"]["scaleanchor"] = "x"
    if chart.whole:  # A lasso takes undrawn points too, so none may seem to be filtered out.
        layout["legend"] |= {"itemclick": False, "itemdoubleclick": False}
    return go.Figure(traces, layout, _validate=False)


def _trace(series: Series, chart: Chart, height: int, webgl: bool) -> dict[str, Any]:
    trace: dict[str, Any] = {
        "type": "scattergl" if webgl and series.mark == "points" else "scatter",
        "name": escape(series.name),
        "x": series.x.astype(np.float32),
        "y": series.y.astype(np.float32),
        "hoverinfo": "name" if chart.is_layout else "x+y+name",
        "hoverlabel": {"namelength": -1},
    }
    if series.ids is not None:
        trace["customdata"] = series.ids.astype(np.int32)[:, None]
    line = {"color": series.colour, "width": 2}
    match series.mark:
        case "line":
            return trace | {"mode": "lines+markers" if len(series.x) < 8 else "lines", "line": line}
        case "histogram":
            return trace | {"mode": "lines", "line": line | {"shape": "hvh"}, "fill": "tozeroy"}
        case "guide":
            dashed = line | {"dash": "dash", "width": 1.5}
            return trace | {"mode": "lines", "line": dashed, "hoverinfo": "skip"}
        case "cells":
            side = 0.72 * height / len(chart.y_ticks or [0])
            marker = {
                "symbol": "square",
                "size": side,
                "color": series.colour,
                "colorscale": get_colorscale("Blues"),
            }
            ink = np.where(np.asarray(series.colour) > 0.5, "white", "black")
            return trace | {
                "mode": "markers+text",
                "marker": marker | {"cmin": -0.1, "cmax": 1},
                "text": series.text,
                "textfont": {"color": ink},
                "hoverinfo": "x+y+text",
            }
    marker = {
        "color": series.colour,
        "size": series.size,
        "opacity": series.opacity,
        # WebGL redraws circles much faster than other shapes.
        "symbol": MARKERS[0 if webgl else series.marker % len(MARKERS)],
    }
    if not isinstance(series.colour, str):
        bar = {"title": {"text": chart.colour_label}, "thickness": 12, "len": 0.6}
        marker |= {"colorscale": get_colorscale("Viridis"), "cmin": 0, "cmax": 1, "colorbar": bar}
    if series.x_interval is not None:
        below, above = np.abs(series.x_interval - series.x)
        trace["error_x"] = {"array": above, "arrayminus": below, "color": series.colour}
    return trace | {"mode": "markers", "marker": marker}


def _axis(
    label: str, limits: tuple[float, float] | None, ticks: list[str] | None, hidden: bool
) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": label}, "visible": not hidden}
    if limits:
        axis["range"] = list(limits)
    if ticks:
        axis |= {"tickvals": list(range(len(ticks))), "ticktext": [escape(t) for t in ticks]}
    return axis | {"zeroline": False, "ticklabeloverflow": "allow", "automargin": True}
