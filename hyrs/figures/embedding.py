"""Charts of how far out proposals lie in the ball, and of how its classes cluster."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hyrs.analysis.decide import Decision
from hyrs.analysis.run import Run
from hyrs.analysis.separation import Neighbourhood
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.figures import colours
from hyrs.figures.chart import Chart, Series, circle, guide, ring
from hyrs.geometry.projection import Method, layout

BINS = np.linspace(0, 1, 41)


def radius_charts(panels: Sequence[tuple[str, Run, Decision]], tau: float) -> list[Chart]:
    """A titled histogram for each run, all on one scale.

    Groups are what each proposal truly is where there are labels, and else its prediction.
    """
    bars = [_histograms(run, decision) for _, run, decision in panels]
    top = 1.05 * max((float(series.y.max()) for own in bars for series in own), default=1)
    charts = []
    for (title, run, _), series in zip(panels, bars, strict=True):
        groups = "the label that they lie on" if run.labelled else "the model's own prediction"
        chart = Chart(title, series, "Normalised radius", "% of the group", (0, 1), (0, top))
        if run.uses_radius:
            line = guide("τρ", [tau, tau], [0, top], colours.GUIDE)
            beside = tau + (0.1 if tau < 0.75 else -0.1), 0.95 * top, f"τρ = {tau:g}"
            chart = replace(chart, series=[*series, line], notes=[beside])
        charts.append(replace(chart, footnote=f"All proposals, grouped by {groups}."))
    return charts


def _histograms(run: Run, decision: Decision) -> list[Series]:
    unknown_id = len(run.classes)
    true_ids = np.append(run.truth.class_id, unknown_id + 1)[run.truth.best]
    ids = true_ids if run.labelled else decision.label
    groups = {
        BACKGROUND: (ids > unknown_id, colours.NEUTRAL),
        "known": (ids < unknown_id, colours.KNOWN),
        UNKNOWN: (ids == unknown_id, colours.NOVEL),
    }
    series = []
    for name, (members, colour) in groups.items():
        if members.any():
            shares = 100 * np.histogram(run.radius[members], BINS)[0] / members.sum()
            series.append(Series(name, (BINS[1:] + BINS[:-1]) / 2, shares, colour, "histogram"))
    return series


def layout_chart(
    run: Run, objects: Neighbourhood, method: Method, neighbours: int, title: str
) -> Chart:
    x, y = layout(objects.distances, method, neighbours).T
    series = points_by_class(x, y, objects.names, objects.rows, run)
    if method == "UMAP on a hyperboloid":
        series.append(ring("boundary", circle(1), colours.NEUTRAL))
    size = f"perplexity {neighbours}" if method == "t-SNE" else f"{neighbours} neighbours"
    footnote = (
        f"{method} ({size}, one seed) of Poincaré distances, with one proposal for "
        f"each of {len(x):,} labelled objects. The silhouette is measured in the ball."
    )
    title = f"{title}: silhouette {objects.silhouette:z.2f}"
    return Chart(title, series, is_layout=True, footnote=footnote)


def points_by_class(
    x: np.ndarray, y: np.ndarray, names: np.ndarray, rows: np.ndarray, run: Run
) -> list[Series]:
    present = set(names)
    classes = [*run.classes, *sorted(set(run.truth.names) - set(run.classes))]
    series = []
    for name in dict.fromkeys([BACKGROUND, *classes, UNKNOWN]):
        if name in present:
            mine = names == name
            colour, marker = colours.class_style(name, classes)
            size, opacity = (3, 0.3) if name == BACKGROUND else (5, 0.8)
            series.append(
                Series(name, x[mine], y[mine], colour, "points", marker, size, opacity, rows[mine])
            )
    return series
