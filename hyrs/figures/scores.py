"""Charts of how well a model does."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hyrs.analysis.decide import label_names
from hyrs.analysis.metrics import Scoring
from hyrs.analysis.run import Run
from hyrs.analysis.separation import Roc
from hyrs.analysis.trainings import Training
from hyrs.analysis.tuning import BOXES
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.figures import colours
from hyrs.figures.chart import Chart, Series, guide

METHOD_COLOURS = [colours.PALETTE[index] for index in (0, 4, 2, 5, 3, 7)]


def tradeoff_charts(points: pd.DataFrame, tau: float, footnote: str) -> list[Chart]:
    """From a sweep of τρ: accuracy if there are labels, and the number of boxes."""
    panels = [
        ("Accuracy", "%", {"mAP": colours.KNOWN, "U-Recall@100": colours.NOVEL}),
        ("Boxes to review", BOXES, {BOXES: colours.PALETTE[0]}),
    ]
    charts = []
    for title, unit, lines in panels:
        series = [
            Series(name, points.index.to_numpy(), points[name].to_numpy(), colour, "line", marker)
            for marker, (name, colour) in enumerate(lines.items())
            if name in points and points[name].notna().any()
        ]
        if series:
            top = 1.05 * max(1, *(series.y.max() for series in series))
            series.append(guide("τρ", [tau, tau], [0, top], colours.GUIDE))
            charts.append(Chart(title, series, "τρ", unit, (0, 1), (0, top), footnote=footnote))
    return charts


def precision_recall_chart(scoring: Scoring, footnote: str) -> Chart:
    series = []
    for label, name in enumerate([*scoring.classes, UNKNOWN]):
        if curve := _envelope(scoring, label):
            colour, marker = colours.class_style(name, scoring.classes)
            title = f"{name} ({scoring.average_precision(label)[0]:.1f})"
            series.append(Series(title, *curve, colour, "line", marker))
    return _curves("Precision and recall", series, f"{footnote} Each class's AP is in brackets.")


def methods_chart(scorings: Mapping[str, Scoring], name: str | None, footnote: str) -> Chart:
    """A curve for each method: of one class, or with no name the mean of the known classes."""
    series, recalls = [], np.linspace(0, 100, 201)
    for number, (method, scoring) in enumerate(scorings.items()):
        names = [*scoring.classes, UNKNOWN]
        labels = range(scoring.unknown_id) if name is None else [names.index(name)]
        precisions = [
            np.append(precision, 0)[np.searchsorted(recall, recalls - 1e-9)]
            for recall, precision in filter(None, (_envelope(scoring, k) for k in labels))
        ]
        if precisions:
            colour, mean = METHOD_COLOURS[number % len(METHOD_COLOURS)], np.mean(precisions, axis=0)
            series.append(Series(method, recalls, mean, colour, "line", number, dashed=number > 0))
    return _curves(name or "Mean of the known classes", series, footnote)


def _envelope(scoring: Scoring, label: int) -> tuple[np.ndarray, np.ndarray] | None:
    """In percent, the steps under which the area is the AP. None for a class with no labels."""
    if np.isnan(scoring.objects(label)[0]):
        return None
    recall, precision = (100 * values[0] for values in scoring.curve(label))
    hits = np.diff(recall, prepend=0) > 0
    envelope = np.maximum.accumulate(precision[::-1])[::-1][hits]
    return np.r_[0, recall[hits]].repeat(2)[1:], np.r_[envelope.repeat(2), 0]


def _curves(title: str, series: list[Series], footnote: str) -> Chart:
    axes = "Recall (%)", "Precision (%)", (0, 101), (0, 102)
    return Chart(title, series, *axes, footnote=footnote)


def confusion_chart(run: Run, outcomes: pd.DataFrame, footnote: str) -> Chart:
    """A cell's id is its index in the flattened matrix, whose rows are the true labels."""
    names = list(label_names(run))
    counts = pd.crosstab(outcomes["true"], outcomes["predicted"])
    matrix = counts.reindex(index=names, columns=names, fill_value=0).to_numpy()
    y, x = np.nonzero(matrix)
    shares = matrix[y, x] / matrix.sum(axis=1)[y]
    cells = Series("", x, y, shares, "cells", ids=y * len(names) + x, text=matrix[y, x].astype(str))
    span = -0.6, len(names) - 0.4
    chart = Chart("Confusion", [cells], "Predicted", "True", span, span[::-1], names, names)
    return replace(chart, footnote=f"{footnote} Shading is by share of the row.")


def forgetting_chart(training: Training) -> Chart:
    series, ap = [], training.forgetting()
    for name, row in ap.iterrows():
        tasks = np.flatnonzero(row.notna())
        colour, marker = colours.class_style(str(name), list(ap.index))
        series.append(Series(str(name), tasks, row.to_numpy()[tasks], colour, "line", marker))
    ticks = [f"Task {task}" for task in ap.columns]
    seeds = f"the mean of {training.seeds} seeds" if training.seeds > 1 else "one seed"
    footnote = f"{training.name} on val, {seeds}. Ranked output, at each model's own τρ."
    return Chart("AP after each task", series, y_label="AP (%)", x_ticks=ticks, footnote=footnote)


def roc_chart(curves: dict[str, Roc]) -> Chart:
    series = []
    for number, (name, roc) in enumerate(curves.items()):
        x, y, title = 100 * roc.known_flagged, 100 * roc.unknown_flagged, f"{name} ({roc.area:.3f})"
        series.append(Series(title, x, y, METHOD_COLOURS[number], "line", number))
    # Good cues differ only in the corner, so the axis ends once all have flagged every unknown.
    done = max(series.x[series.y.argmax()] for series in series)
    return Chart(
        "Unknown or known?",
        series,
        "Known objects flagged (%)",
        "Unknown objects flagged (%)",
        (-0.01 * max(5, done), min(100, 1.1 * max(5, done))),
        (0, 102),
        footnote="One proposal for each labelled object. Each cue's AUROC is in brackets, and "
        "covers the whole curve, of which this is the part that rises.",
    )


def interval_chart(title: str, names: list[str], values: np.ndarray, low_high: np.ndarray) -> Chart:
    """One dot and its interval for each name."""
    dots = Series(
        title, values, np.arange(len(names)), colours.PALETTE[0], size=10, x_interval=low_high
    )
    return Chart(title, [dots], title, y_range=(len(names) - 0.5, -0.5), y_ticks=names)


def ablation_chart(table: pd.DataFrame, metric: str, footnote: str) -> Chart:
    rows = table[table["Metric"] == metric]
    intervals = rows[["Low", "High"]].to_numpy().T
    chart = interval_chart(metric, list(rows["Variant"]), rows["Value"].to_numpy(), intervals)
    unit = "" if metric in ("WI", "A-OSE") else " (%)"
    return replace(chart, title=metric + unit, x_label=metric + unit, footnote=footnote)


def hyperbolicity_chart(table: pd.DataFrame, column: str) -> Chart:
    """The mean of the samples, between their least and greatest."""
    spread = table.groupby("Points", sort=False)[column].agg(["mean", "min", "max"])
    mean, *low_high = spread.to_numpy().T
    return interval_chart(column, list(spread.index), mean, np.array(low_high))
