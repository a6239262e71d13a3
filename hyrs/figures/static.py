"""Draw charts with matplotlib, for print: journal widths, embedded fonts, settings inside."""

import io
import json
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patheffects import withStroke
from PIL import Image

from hyrs.analysis.formatting import to_csv
from hyrs.data.imagery.folders import PICTURE_MARK
from hyrs.figures import fonts
from hyrs.figures.chart import Chart, Series

ONE_COLUMN, TWO_COLUMNS = 3.5, 7.16  # Inches, as in IEEE journals.
MARKERS = "osD^PvX"
RASTER_FROM = 3000  # Points in a series. More would make a PDF slow to open.
SMALL = 6  # Points: the least size of type that journals take.
LETTERS_AN_INCH = 22  # At that size.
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
    longest = max(map(len, entries), default=0)
    columns = int(np.clip(width // (0.45 + 0.048 * longest), 1, 6))
    height = max(_height(chart, min(width / len(charts), ONE_COLUMN)) for chart in charts)
    footnote = " ".join(dict.fromkeys(part for c in charts for part in c.footnote.splitlines()))
    words = [text for c in charts for text in (c.title, *(c.x_ticks or ()), *(c.y_ticks or ()))]
    with _style(footnote, *entries, *words):
        figure, top = _sheet(width, height + 0.16 * -(-len(entries) // columns), footnote)
        shared = len({(c.y_label, c.y_range, *(c.y_ticks or ())) for c in charts}) == 1
        shared &= not charts[0].is_layout and bool(charts[0].y_range)
        panels = top.subplots(1, len(charts), squeeze=False, sharey=shared)[0]
        handles: dict[str, Any] = {}
        for letter, axes, chart in zip("abcdefgh", panels, charts, strict=False):
            _draw(axes, chart)
            if len(charts) > 1:
                axes.set_title(f"({letter}) {axes.get_title()}")
            if shared:
                axes.label_outer()
            artists, names = axes.get_legend_handles_labels()
            handles |= {n: a for n, a in zip(names, artists, strict=True) if n in entries}
        if handles:
            place: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
            top.legend(handles.values(), handles.keys(), columnspacing=1, markerscale=1.4, **place)
        return _save(figure, suffix, settings)


def export_pictures(
    rows: Mapping[str, Sequence[Image.Image]],
    footnote: str,
    suffix: str,
    settings: Mapping[str, object],
) -> bytes:
    """A grid of pictures, two columns wide, with a name beside each row."""
    shapes = [picture.width / picture.height for picture in next(iter(rows.values()))]
    width = min(TWO_COLUMNS, ONE_COLUMN * len(shapes))
    with _style(footnote, *rows):
        figure, top = _sheet(width, len(rows) * (width - 0.3) / sum(shapes), footnote)
        grid = top.subplots(len(rows), len(shapes), squeeze=False, width_ratios=shapes)
        for line, (name, pictures) in zip(grid, rows.items(), strict=True):
            for axes, picture in zip(line, pictures, strict=True):
                axes.imshow(picture)
                axes.set(xticks=[], yticks=[], frame_on=False)
            line[0].set_ylabel(name)
        return _save(figure, suffix, settings)


def _style(*texts: str) -> AbstractContextManager[None]:
    return mpl.rc_context(STYLE | {"font.family": fonts.families_for("".join(texts))})


def _height(chart: Chart, width: float) -> float:
    if chart.is_layout or (chart.x_ticks and chart.y_ticks):
        return 0.92 * width + 0.2
    return 0.7 + 0.22 * len(chart.y_ticks) if chart.y_ticks else 0.66 * width + 0.2


def _sheet(width: float, height: float, footnote: str) -> tuple[Figure, Figure | SubFigure]:
    """A figure, and its part of this height, which is above the footnote."""
    lines = textwrap.wrap(footnote, int(LETTERS_AN_INCH * width))
    below = 0.105 * len(lines) + 0.06 if lines else 0
    figure = Figure((width, height + below), layout="constrained")
    if not lines:
        return figure, figure
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(height, below))[:, 0]
    bottom.text(0.01, 0.5, "\n".join(lines), size=SMALL, va="center")
    return figure, top


def _draw(axes: Axes, chart: Chart) -> None:
    for series in chart.series:
        _draw_series(axes, series, chart)
    for inset in chart.insets:
        x, y, half = inset.x, inset.y, inset.side / 2
        axes.imshow(inset.pixels, extent=(x - half, x + half, y - half, y + half), zorder=2.5)
    for x, y, text in chart.notes:
        halo = [withStroke(linewidth=2, foreground="white")] if chart.is_layout else []
        axes.text(x, y, text, ha="center", va="center", fontsize=SMALL, path_effects=halo)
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
            style["linestyle"] = "--" if series.dashed else "-"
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
        axes.text(
            x, y, text, ha="center", va="center", size=SMALL, color="w" if value > 0.5 else "k"
        )


def _save(figure: Figure, suffix: str, settings: Mapping[str, object]) -> bytes:
    buffer = io.BytesIO()
    metadata = {"Subject" if suffix == "pdf" else "Description": json.dumps(dict(settings))}
    if suffix == "png":  # So that a search for imagery skips it.
        metadata = {"Software": PICTURE_MARK, **metadata}
    figure.savefig(buffer, format=suffix, dpi=300, metadata=metadata)
    return buffer.getvalue()
