"""The proposals in a disk. A point's distance from the centre is its normalised radius."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from hyrs.analysis.decide import Decision, label_names
from hyrs.analysis.detections import true_names
from hyrs.analysis.run import NO_MATCH, Run
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.figures import colours
from hyrs.figures.chart import Chart, Inset, Series, circle, ring
from hyrs.figures.embedding import points_by_class
from hyrs.geometry.projection import recentred, sector_angles, tour_angles

Colouring = Literal["Prediction", "True class", "Uncertainty"]
Angles = Literal["From the embedding", "Class sectors"]
ANGLES_MEAN = {
    "From the embedding": "Angles come from the embeddings' directions alone, along one tour "
    "through them: near angles mean similar directions, and far ones say little.",
    "Class sectors": "Angles are imposed: each class has a sector, and a point goes to the one "
    "whose mean direction is nearest.",
}
FURTHEST_CENTRE = 0.95  # Radii end at 1, where a Möbius map would fold the disk into one point.
INSET_SIDE = 0.17
MAX_INSETS = 40
MAX_NAMED_SECTORS = 12


@dataclass(frozen=True)
class DiskView:
    colouring: Colouring = "Prediction"
    angles: Angles = "From the embedding"
    centre: complex = 0  # The point of the disk that a Möbius map moves to its middle.
    limit: int = 6000  # Of the points that are drawn.

    def positions(self, run: Run) -> np.ndarray:
        """Of each row, as a complex number."""
        return recentred(_positions(run, self.angles)[0], self.centre)

    def centre_of(self, run: Run, rows: np.ndarray) -> complex:
        middle = complex(_positions(run, self.angles)[0][rows].mean())
        return middle * min(1, FURTHEST_CENTRE / max(abs(middle), 1e-9))

    def rows_of(self, run: Run, decision: Decision, classes: list[str]) -> np.ndarray:
        """Which rows belong to these classes, by the colouring."""
        if self.colouring != "True class":
            return np.isin(label_names(run)[decision.label], classes)
        on_unknown = np.append(run.truth.class_id == len(run.classes), False)[run.truth.best]
        return np.asarray(np.isin(true_names(run), classes) | (on_unknown & (UNKNOWN in classes)))


def disk_chart(
    run: Run, decision: Decision, tau: float, rows: np.ndarray, title: str, view: DiskView
) -> Chart:
    """Where rows are too many to draw, those on a label or detected go first, by the colouring."""
    at, by_truth = view.positions(run), view.colouring == "True class"
    important = run.truth.best != NO_MATCH if by_truth else decision.detected
    drawn = _thinned(rows, important, view.limit)
    x, y = at[drawn].real, at[drawn].imag
    if view.colouring == "Uncertainty":
        points = [Series("proposals", x, y, 1 - run.radius[drawn], size=4, ids=drawn)]
    else:
        names = true_names(run)[drawn] if by_truth else label_names(run)[decision.label[drawn]]
        points = points_by_class(x, y, names, drawn, run)

    rings, notes = [ring("boundary", circle(1), colours.NEUTRAL)], _sector_names(run, view)
    if run.uses_radius:
        threshold = recentred(circle(tau), view.centre)
        rings.append(ring("τρ", threshold, colours.NOVEL))
        top = threshold[threshold.imag.argmax()]
        notes.append((top.real, top.imag + 0.05, f"τρ = {tau:g}"))
    return Chart(
        title,
        points + rings,
        x_range=(-1.4, 1.4) if len(notes) > 1 else (-1.1, 1.1),
        y_range=(-1.2, 1.2) if len(notes) > 1 else (-1.1, 1.1),
        notes=notes,
        is_layout=True,
        colour_label="Uncertainty",
        whole=Series("", at[rows].real, at[rows].imag, "", ids=rows),
        footnote=_footnote(run, view, len(drawn), len(rows)),
    )


def with_crops(
    chart: Chart, rows: np.ndarray, crops: Callable[[np.ndarray], list[np.ndarray]]
) -> Chart:
    """With the crops of as many of these rows as fit side by side, each on its point.

    The first row is shown, and then always the one that is furthest from those before it.
    """
    assert chart.whole and chart.whole.ids is not None
    place = np.searchsorted(chart.whole.ids, rows)
    x, y = chart.whole.x[place], chart.whole.y[place]
    room, chosen = np.full(len(rows), np.inf), list[int]()
    while len(chosen) < MAX_INSETS and room.max(initial=0) > INSET_SIDE:
        chosen.append(last := int(room.argmax()))
        room = np.minimum(room, np.maximum(abs(x - x[last]), abs(y - y[last])))
    placed = zip(x[chosen].tolist(), y[chosen].tolist(), crops(rows[chosen]), strict=True)
    return replace(chart, insets=[Inset(x, y, INSET_SIDE, pixels) for x, y, pixels in placed])


def _footnote(run: Run, view: DiskView, drawn: int, total: int) -> str:
    """A sentence a line, so that a figure of several disks can say each once."""
    by_truth = view.colouring == "True class"
    lines = [f"Proposals are coloured by {view.colouring.lower()}."]
    if by_truth and 0 < len(unknown := sorted(set(run.truth.names) - set(run.classes))) <= 6:
        lines.append(f"The model does not know: {', '.join(unknown)}.")
    if view.centre:
        lines.append(
            f"A Möbius map has moved the point at normalised radius {abs(view.centre):.2f} to the "
            "centre, so distance from the centre is not the radius."
        )
    else:
        lines.append("Distance from the centre is the normalised radius.")
    lines.append(ANGLES_MEAN[view.angles])
    if drawn < total:
        first = "on a label" if by_truth else "detected"
        lines.append(f"{drawn:,} of {total:,} are drawn at random, favouring those {first}.")
    if not run.uses_radius:
        lines.append("Without HUL, the radius decides nothing, so there is no τρ circle.")
    return "\n".join(lines)


def _sector_names(run: Run, view: DiskView) -> list[tuple[float, float, str]]:
    middles = _positions(run, view.angles)[1]
    if view.centre or not 0 < len(middles) <= MAX_NAMED_SECTORS + 1:
        return []
    return [
        (1.2 * np.cos(angle), 1.11 * np.sin(angle), name.replace(" ", "\n", 1))
        for angle, name in zip(middles, [*run.classes, "other"], strict=True)
    ]


def _thinned(rows: np.ndarray, important: np.ndarray, limit: int) -> np.ndarray:
    """A fixed random draw, of which important rows fill up to two thirds first."""
    if len(rows) <= limit:
        return rows
    lottery = np.random.default_rng(0).random(len(important))
    share = (2 * limit / 3) / max(1, important[rows].sum())
    lottery = np.where(important, np.where(lottery < share, -1, 1), lottery)
    return np.sort(rows[np.argpartition(lottery[rows], limit)[:limit]])


@lru_cache(8)
def _positions(run: Run, by: Angles) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on the disk, and the middle angle of each sector, if there are any."""
    if by == "Class sectors":
        exemplars = np.where(run.top_score >= run.rules.confident, run.top_class, len(run.classes))
        angles, middles = sector_angles(run.embedding, exemplars, len(run.classes))
    else:
        angles, middles = tour_angles(run.embedding), np.zeros(0)
    return run.radius * np.exp(1j * angles), middles
