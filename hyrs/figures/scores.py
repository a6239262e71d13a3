"""Charts of how well a model does."""

import numpy as np
import pandas as pd

from hyrs.analysis.decide import label_names
from hyrs.analysis.metrics import Scoring
from hyrs.analysis.run import Run
from hyrs.analysis.separation import Roc
from hyrs.analysis.tuning import BOXES
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.figures import colours
from hyrs.figures.chart import Chart, Series, guide


def tradeoff_charts(points: pd.DataFrame, tau: float) -> list[Chart]:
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
            charts.append(Chart(title, series, "τρ", unit, (0, 1), (0, top)))
    return charts


def precision_recall_chart(scoring: Scoring) -> Chart:
    series = []
    for label, name in enumerate([*scoring.classes, UNKNOWN]):
        recall, precision = (values[0] for values in scoring.curve(label))
        if len(recall) and not np.isnan(recall[0]):
            hits = np.diff(recall, prepend=0) > 0
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            colour, marker = colours.class_style(name, scoring.classes)
            series.append(
                Series(name, 100 * recall[hits], 100 * envelope[hits], colour, "line", marker)
            )
    return Chart("Precision and recall", series, "Recall (%)", "Precision (%)", (0, 101), (0, 102))


def confusion_chart(run: Run, outcomes: pd.DataFrame) -> Chart:
    """A cell's id is its index in the flattened matrix, whose rows are the true labels."""
    names = list(label_names(run))
    counts = pd.crosstab(outcomes["true"], outcomes["predicted"])
    matrix = counts.reindex(index=names, columns=names, fill_value=0).to_numpy()
    y, x = np.nonzero(matrix)
    shares = matrix[y, x] / matrix.sum(axis=1)[y]
    cells = Series("", x, y, shares, "cells", ids=y * len(names) + x, text=matrix[y, x].astype(str))
    span = -0.6, len(names) - 0.4
    return Chart("Confusion", [cells], "Predicted", "True", span, span[::-1], names, names)


def forgetting_chart(ap: pd.DataFrame) -> Chart:
    series = []
    for name, row in ap.iterrows():
        tasks = np.flatnonzero(row.notna())
        colour, marker = colours.class_style(str(name), list(ap.index))
        series.append(Series(str(name), tasks, row.to_numpy()[tasks], colour, "line", marker))
    ticks = [f"Task {task}" for task in ap.columns]
    return Chart("AP after each task", series, y_label="AP (%)", x_ticks=ticks)


def roc_chart(curves: dict[str, Roc]) -> Chart:
    series = [
        Series(name, 100 * roc.known_flagged, 100 * roc.unknown_flagged, colour, "line", marker)
        for marker, ((name, roc), colour) in enumerate(
            zip(curves.items(), colours.PALETTE[::2], strict=False)
        )
    ]
    return Chart(
        "Unknown or known?", series, "Known objects flagged (%)", "Unknown objects flagged (%)"
    )


def interval_chart(title: str, names: list[str], values: np.ndarray, low_high: np.ndarray) -> Chart:
    """One dot and its interval for each name."""
    dots = Series(
        title, values, np.arange(len(names)), colours.PALETTE[0], size=10, x_interval=low_high
    )
    return Chart(title, [dots], title, y_range=(len(names) - 0.5, -0.5), y_ticks=names)


def ablation_chart(table: pd.DataFrame, metric: str) -> Chart:
    rows = table[table["Metric"] == metric]
    intervals = rows[["Low", "High"]].to_numpy().T
    return interval_chart(metric, list(rows["Variant"]), rows["Value"].to_numpy(), intervals)


def hyperbolicity_chart(table: pd.DataFrame, column: str) -> Chart:
    """The mean of the samples, between their least and greatest."""
    spread = table.groupby("Points", sort=False)[column].agg(["mean", "min", "max"])
    mean, *low_high = spread.to_numpy().T
    return interval_chart(column, list(spread.index), mean, np.array(low_high))
