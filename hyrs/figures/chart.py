"""A chart as plain arrays. plotly draws it in the app, and matplotlib for export."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from hyrs.figures.colours import LABELLED

MAX_RINGED = 100
SELECTED = "selected"


@dataclass(frozen=True)
class Series:
    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str | np.ndarray  # Or a value from 0 to 1 for each point.
    mark: Literal["points", "line", "histogram", "guide", "cells"] = "points"
    marker: int = 0
    size: float = 6
    opacity: float = 0.85
    ids: np.ndarray | None = None  # What a selected point reports.
    text: np.ndarray | None = None  # Written in each cell.
    x_interval: np.ndarray | None = None  # [2, points]: low and high.
    dashed: bool = False


@dataclass(frozen=True)
class Inset:
    """A square picture, centred on a point."""

    x: float
    y: float
    side: float
    pixels: np.ndarray


@dataclass(frozen=True)
class Chart:
    title: str
    series: list[Series]
    x_label: str = ""
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_ticks: list[str] | None = None  # Names for x = 0, 1, 2...
    y_ticks: list[str] | None = None
    notes: list[tuple[float, float, str]] = field(default_factory=list)
    is_layout: bool = False  # Equal scales and no axes.
    colour_label: str = ""  # For series that are coloured by value.
    whole: Series | None = None  # All the points, where the series hold only some of them.
    insets: list[Inset] = field(default_factory=list)
    footnote: str = ""  # What a reader must know who sees the chart alone.

    @property
    def legend(self) -> list[Series]:
        named = [s for s in self.series if isinstance(s.colour, str) and s.mark != "guide"]
        tells_more = any(s.mark != "points" and s.name != self.y_label for s in named)
        return named if len(named) > 1 or tells_more or self.is_layout else []

    def ringing(self, ids: np.ndarray) -> "Chart":
        """With these points marked, if they are few enough for that to show anything."""
        if not (self.is_layout and 0 < len(ids) <= MAX_RINGED):
            return self
        pools = [self.whole] if self.whole else self.series
        hits = [(s, np.isin(s.ids, ids)) for s in pools if s.ids is not None]
        x, y = (np.concatenate([getattr(s, axis)[hit] for s, hit in hits] or [[]]) for axis in "xy")
        return replace(self, series=[*self.series, Series(SELECTED, x, y, LABELLED, size=10)])

    def enclosed(self, outline_x: list[float], outline_y: list[float]) -> np.ndarray:
        """The ids of all points inside a polygon, drawn or not."""
        import shapely

        assert self.whole and self.whole.ids is not None
        outline = shapely.Polygon(zip(outline_x, outline_y, strict=True))
        shapely.prepare(outline)
        return np.asarray(self.whole.ids[shapely.contains_xy(outline, self.whole.x, self.whole.y)])

    def table(self) -> pd.DataFrame:
        """The plotted numbers."""
        parts = []
        for series in self.series:
            columns: dict[str, object] = {"panel": self.title, "series": series.name}
            for axis, values, ticks in (
                ("x", series.x, self.x_ticks),
                ("y", series.y, self.y_ticks),
            ):
                columns[axis] = np.array(ticks)[values] if ticks else values
            if series.text is not None or not isinstance(series.colour, str):
                columns["value"] = series.colour if series.text is None else series.text
            if series.x_interval is not None:
                columns["x_low"], columns["x_high"] = series.x_interval
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def guide(
    name: str, x: list[float] | np.ndarray, y: list[float] | np.ndarray, colour: str
) -> Series:
    return Series(name, np.asarray(x), np.asarray(y), colour, "guide")


def circle(radius: float) -> np.ndarray:
    """Its points, as complex numbers."""
    return np.asarray(radius * np.exp(1j * np.linspace(0, 2 * np.pi, 361)))


def ring(name: str, points: np.ndarray, colour: str) -> Series:
    return guide(name, points.real, points.imag, colour)
