"""Draw charts with matplotlib, for print: journal widths, embedded fonts, settings inside."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from hyrs.analysis.table import to_csv
from hyrs.figures.chart import Chart, Series

ONE_COLUMN, TWO_COLUMNS = 3.5, 7.16  # Inches, as in IEEE journals.
MARKERS = "osD^PvX"
RASTER_FROM = 3000  # Points in a series. More would make a PDF slow to open.
STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "path",
    "text.parse_math": False,
}


def export_charts(charts: Sequence[Chart], suffix: str, settings: Mapping[str, object]) -> bytes:
    """Panels side by side, under one legend, as pdf, svg or png; or their numbers as csv."""
    if suffix == "csv":
        return to_csv(pd.concat([chart.table() for chart in charts])).encode()
    entries = {series.name for chart in charts for series in chart.legend}
    width = ONE_COLUMN if len(charts) == 1 else TWO_COLUMNS
    columns = 3 if len(charts) == 1 else 6
    is_square = any(chart.is_layout or (chart.x_ticks and chart.y_ticks) for chart in charts)
    height = min(width / len(charts), ONE_COLUMN) * (1 if is_square else 0.72) + 0.2
    with mpl.rc_context(STYLE):
        figure = Figure((width, height + 0.16 * -(-len(entries) // columns)), layout="constrained")
        handles: dict[str, Any] = {}
        for axes, chart in zip(
            figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True
        ):
            _draw(axes, chart)
            artists, names = axes.get_legend_handles_labels()
            handles |= {n: a for n, a in zip(names, artists, strict=True) if n in entries}
        if handles:
            place: dict[str, Any] = {
                "loc": "outside lower center",
                "ncols": columns,
                "columnspacing": 1,
            }
            figure.legend(handles.values(), handles.keys(), markerscale=1.6, **place)
        return _save(figure, suffix, settings)


def export_pictures(
    rows: Mapping[str, Sequence[Image.Image]], suffix: str, settings: Mapping[str, object]
) -> bytes:
    """A grid of pictures, two columns wide, with a name beside each row."""
    shapes = [picture.width / picture.height for picture in next(iter(rows.values()))]
    width = min(TWO_COLUMNS, ONE_COLUMN * len(shapes))
    with mpl.rc_context(STYLE):
        figure = Figure((width, len(rows) * (width - 0.3) / sum(shapes)), layout="constrained")
        grid = figure.subplots(len(rows), len(shapes), squeeze=False, width_ratios=shapes)
        for line, (name, pictures) in zip(grid, rows.items(), strict=True):
            for axes, picture in zip(line, pictures, strict=True):
                axes.imshow(picture)
                axes.set(xticks=[], yticks=[], frame_on=False)
            line[0].set_ylabel(name)
        return _save(figure, suffix, settings)


def _draw(axes: Axes, chart: Chart) -> None:
    for series in chart.series:
        _draw_series(axes, series, chart)
    for x, y, text in chart.notes:
        axes.text(x, y, text, ha="center", va="center", fontsize=5.5)
    title = "" if chart.title == chart.x_label else chart.title
    axes.set(title=title, xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.x_ticks:
        slant, anchor = (45, "right") if len(chart.x_ticks) > 5 else (0, "center")
        axes.set_xticks(range(len(chart.x_ticks)), chart.x_ticks, rotation=slant, ha=anchor)
    if chart.y_ticks:
        axes.set_yticks(range(len(chart.y_ticks)), chart.y_ticks)
    if chart.x_range:
        axes.set_xlim(chart.x_range)
    if chart.y_range:
        axes.set_ylim(chart.y_range)
    if chart.is_layout:
        axes.set_aspect("equal", "box" if chart.x_range else "datalim")
        axes.set_axis_off()


def _draw_series(axes: Axes, series: Series, chart: Chart) -> None:
    x, y = series.x, series.y
    if isinstance(series.colour, np.ndarray):
        _draw_values(axes, series, series.colour, chart)
        return
    style: dict[str, Any] = {"color": series.colour, "label": series.name, "linewidth": 1}
    marker = MARKERS[series.marker % len(MARKERS)]
    match series.mark:
        case "line":
            axes.plot(
                x, y, marker=marker, markersize=3, markevery=0.2 if len(x) > 8 else 1, **style
            )
        case "histogram":
            axes.fill_between(x, y, step="mid", color=series.colour, alpha=0.25, linewidth=0)
            axes.step(x, y, where="mid", **style)
        case "guide":
            axes.plot(x, y, "--", color=series.colour, linewidth=0.7)
        case _:
            if series.x_interval is not None:
                axes.hlines(y, *series.x_interval, color=series.colour, linewidth=1)
            style |= {"linewidth": 0, "alpha": series.opacity, "rasterized": len(x) > RASTER_FROM}
            axes.scatter(x, y, series.size**2 / 5, marker=marker, **style)


def _draw_values(axes: Axes, series: Series, values: np.ndarray, chart: Chart) -> None:
    if series.text is None:
        size, raster = series.size**2 / 5, len(values) > RASTER_FROM
        dots = axes.scatter(
            series.x, series.y, size, values, vmin=0, vmax=1, lw=0, rasterized=raster
        )
        axes.figure.colorbar(dots, ax=axes, label=chart.colour_label, shrink=0.6)
        return
    for x, y, value, text in zip(series.x, series.y, values, series.text, strict=True):
        axes.bar(x, 0.94, 0.94, y - 0.47, color=mpl.colormaps["Blues"](0.1 + 0.9 * value))
        axes.text(x, y, text, ha="center", va="center", size=5, color="w" if value > 0.5 else "k")


def _save(figure: Figure, suffix: str, settings: Mapping[str, object]) -> bytes:
    buffer = io.BytesIO()
    metadata = {"Subject" if suffix == "pdf" else "Description": json.dumps(dict(settings))}
    figure.savefig(buffer, format=suffix, dpi=300, metadata=metadata)
    return buffer.getvalue()
