"""Charts of where proposals lie in the ball."""

from functools import lru_cache
from typing import Literal

import numpy as np

from hyrs.analysis.decide import BACKGROUND, Decision, label_names
from hyrs.analysis.run import NO_MATCH, Run
from hyrs.analysis.separation import Neighbourhood
from hyrs.analysis.table import true_names
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.figures import colours
from hyrs.figures.chart import Chart, Series, circle, guide
from hyrs.geometry.projection import Method, layout, sector_angles

Colouring = Literal["Prediction", "True class", "Uncertainty"]
BINS = np.linspace(0, 1, 41)


def disk_chart(
    run: Run,
    decision: Decision,
    tau: float,
    rows: np.ndarray,
    colouring: Colouring,
    title: str,
    limit: int = 6000,
) -> Chart:
    """A point's distance from the centre is its normalised radius. Only the angle is projected.

    At most `limit` of the rows are drawn: first those on a label, or detected, by the colouring.
    """
    x, y, middles = _positions(run)
    by_truth = colouring == "True class"
    drawn = _thinned(rows, run.truth.best != NO_MATCH if by_truth else decision.detected, limit)
    if colouring == "Uncertainty":
        points = [Series("proposals", x[drawn], y[drawn], 1 - run.radius[drawn], size=4, ids=drawn)]
    else:
        names = true_names(run)[drawn] if by_truth else label_names(run)[decision.label[drawn]]
        points = _by_class(x[drawn], y[drawn], names, drawn, run)
    names_fit = len(run.classes) <= 12
    notes = [
        (1.18 * np.cos(angle), 1.11 * np.sin(angle), name.replace(" ", "\n", 1))
        for angle, name in zip(middles, [*run.classes, "other"], strict=True)
    ]
    rings = [circle("boundary", 1, colours.NEUTRAL), circle("τρ", tau, colours.NOVEL)]
    return Chart(
        title,
        points + rings,
        x_range=(-1.36, 1.36),
        y_range=(-1.2, 1.2),
        notes=notes if names_fit else [],
        is_layout=True,
        colour_label="Uncertainty",
        whole=Series("", x[rows], y[rows], "", ids=rows) if len(rows) > limit else None,
    )


def _thinned(rows: np.ndarray, important: np.ndarray, limit: int) -> np.ndarray:
    """A fixed random draw, of which important rows fill up to two thirds first."""
    if len(rows) <= limit:
        return rows
    lottery = np.random.default_rng(0).random(len(important))
    share = (2 * limit / 3) / max(1, important[rows].sum())
    lottery = np.where(important, np.where(lottery < share, -1, 1), lottery)
    return np.sort(rows[np.argpartition(lottery[rows], limit)[:limit]])


def radius_chart(run: Run, decision: Decision, tau: float, title: str) -> Chart:
    """By what each proposal truly is where there are labels, and else by its prediction."""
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
    top = 1.05 * max((float(s.y.max()) for s in series), default=1)
    if run.uses_radius:
        series.append(guide("τρ", [tau, tau], [0, top], colours.GUIDE))
    notes = [(tau + 0.03, 0.95 * top, "τρ")] * run.uses_radius
    return Chart(
        title, series, "Normalised radius", "% of the group", (0, 1), (0, top), notes=notes
    )


def layout_chart(
    run: Run, objects: Neighbourhood, method: Method, neighbours: int, title: str
) -> Chart:
    x, y = layout(objects.distances, method, neighbours).T
    series = _by_class(x, y, objects.names, objects.rows, run)
    if method == "UMAP on a hyperboloid":
        series.append(circle("boundary", 1, colours.NEUTRAL))
    return Chart(title, series, is_layout=True)


def _by_class(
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


@lru_cache(8)
def _positions(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's x and y on the disk, and the middle angle of each class's sector."""
    exemplars = np.where(run.top_score >= run.rules.confident, run.top_class, len(run.classes))
    angles, middles = sector_angles(run.embedding, exemplars, len(run.classes))
    return run.radius * np.cos(angles), run.radius * np.sin(angles), middles
