"""Draw a chart with plotly."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import get_colorscale

from hyrs.figures.chart import SELECTED, Chart, Series
from hyrs.figures.colours import KNOWN
from hyrs.figures.pictures import data_url

MARKERS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "x")
GLYPHS = "●■◆▲✚▼✖"  # The same shapes, as text.
ROOMY = 480  # From this height, the legend is at the side and a layout has its notes.
WEBGL_FROM = 1500  # Browsers allow few WebGL canvases, so small charts stay SVG.
CENTRED = {"xref": "x", "yref": "y", "xanchor": "center", "yanchor": "middle"}


def to_plotly(chart: Chart, height: int, legend: bool = True) -> go.Figure:
    webgl = _needs_webgl(chart)
    in_legend = {series.name for series in chart.legend if legend}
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
            if roomy or not chart.is_layout or text.startswith("τρ")
        ],
        "images": [
            {"source": data_url(inset.pixels), "x": inset.x, "y": inset.y, **CENTRED}
            | {"sizex": inset.side, "sizey": inset.side}
            for inset in chart.insets
        ],
        "dragmode": "lasso" if chart.is_layout else False,
        "hovermode": "closest",
    }
    for cells in (series for series in chart.series if series.mark == "cells"):
        layout["annotations"] += _counts(cells)
    if len(chart.x_ticks or ()) > 5:
        layout["xaxis"]["tickangle"] = -45
    if chart.is_layout:
        layout["yaxis"]["scaleanchor"] = "x"
    if chart.whole:  # A lasso takes undrawn points too, so none may seem to be filtered out.
        layout["legend"] |= {"itemclick": False, "itemdoubleclick": False}
    return go.Figure(traces, layout, _validate=False)


def legend_html(charts: Sequence[Chart]) -> str:
    """One legend for several charts of points. It wraps, where plotly's would be cut off."""
    entries = {
        series.name: f'<span style="color: {series.colour}">{GLYPHS[_shape(series, webgl)]}</span>'
        for chart in charts
        for webgl in [_needs_webgl(chart)]
        for series in chart.legend
    }
    items = "".join(f"<span>{mark} {escape(name)}</span>" for name, mark in entries.items())
    return f'<div style="display: flex; flex-wrap: wrap; gap: 0 1em; font-size: 13px">{items}</div>'


def _needs_webgl(chart: Chart) -> bool:
    return sum(len(s.x) for s in chart.series if s.mark == "points") >= WEBGL_FROM


def _shape(series: Series, webgl: bool) -> int:
    """WebGL redraws circles much faster than other shapes."""
    return 0 if webgl else series.marker % len(MARKERS)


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
    if series.name == SELECTED:  # A new selection hides the marks of the last.
        trace |= {"unselected": {"marker": {"opacity": 0}}, "showlegend": False}
    line = {"color": series.colour, "width": 2, "dash": "dash" if series.dashed else "solid"}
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
            return trace | {
                "mode": "markers",
                "marker": marker | {"cmin": -0.1, "cmax": 1},
                "text": series.text,
                "selected": {"marker": {"color": KNOWN}},
                "unselected": {"marker": {"opacity": 1}},
                "hoverinfo": "x+y+text",
            }
    marker = {
        "color": series.colour,
        "size": series.size,
        "opacity": series.opacity,
        "symbol": MARKERS[_shape(series, webgl)],
    }
    if not isinstance(series.colour, str):
        bar = {"title": {"text": chart.colour_label}, "thickness": 12, "len": 0.6}
        marker |= {"colorscale": get_colorscale("Viridis"), "cmin": 0, "cmax": 1, "colorbar": bar}
    if series.x_interval is not None:
        below, above = np.abs(series.x_interval - series.x)
        trace["error_x"] = {"array": above, "arrayminus": below, "color": series.colour}
    return trace | {"mode": "markers", "marker": marker}


def _counts(cells: Series) -> list[dict[str, Any]]:
    """As annotations, since plotly fades the text of the points that are not selected."""
    assert cells.text is not None
    inks = np.where(np.asarray(cells.colour) > 0.5, "white", "black")
    columns = (column.tolist() for column in (cells.x, cells.y, cells.text, inks))
    return [
        {"x": x, "y": y, "text": text, "showarrow": False, "font": {"color": ink}}
        for x, y, text, ink in zip(*columns, strict=True)
    ]


def _axis(
    label: str, limits: tuple[float, float] | None, ticks: list[str] | None, hidden: bool
) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": label}, "visible": not hidden}
    if limits:
        axis["range"] = list(limits)
    if ticks:
        axis |= {"tickvals": list(range(len(ticks))), "ticktext": [escape(t) for t in ticks]}
    return axis | {"zeroline": False, "ticklabeloverflow": "allow", "automargin": True}
