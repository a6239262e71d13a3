"""A total, a precision and a recall, each with its interval, from a random sample of cells.

Cells are drawn by priority sampling, so a user may stop after any of them, and the total is a
regression estimator. The detector's counts steer both, and must be fixed before the draw.
Wrong counts widen an interval, but do not move it. docs/counting.md has the rest.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, gammaincinv

TAIL = 0.025  # On each side of an interval.
FEWEST_CELLS = 30
FEWEST_HOLDING = 3  # Checked cells that hold the class.
EVEN_SHARE = 0.7  # Of the draws, spread by area alone, since misses may be anywhere.
# Errors come in rare clumps, so a limit allows for this many more cells of them than were seen.
UNSEEN_MISSES, UNSEEN_ALARMS = 0.7, 1.0


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Draw:
    """All cells, in the order in which they are to be checked."""

    cells: np.ndarray  # Indices into the cells as they were given.
    area: np.ndarray  # As a share of the largest.
    appeal: np.ndarray  # A cell's chance of being drawn is in proportion to this.
    key: np.ndarray  # Ascending: a uniform random number over the appeal.

    def __len__(self) -> int:
        return len(self.cells)

    def weights(self, checked: int) -> np.ndarray:
        """For every cell, one over its chance of being among the first `checked`."""
        if checked >= len(self):
            return np.ones(len(self))
        return np.asarray(1 / np.minimum(1, self.appeal * self.key[checked]))


def draw(detected: np.ndarray, area: np.ndarray, rng: np.random.Generator) -> Draw:
    """`detected` is [cells, classes]. Each class that has detections gets an equal say."""
    area = area / area.max()
    even = np.sqrt(area) / np.sqrt(area).sum()
    roots = np.sqrt(detected[:, detected.any(axis=0)])
    guided = (roots / roots.sum(axis=0)).mean(axis=1) if roots.size else even
    appeal = EVEN_SHARE * even + (1 - EVEN_SHARE) * guided
    key = rng.random(len(area)) / appeal
    order = np.argsort(key)
    return Draw(order, area[order], appeal[order], key[order])


@dataclass(frozen=True)
class Tally:
    """One class. `detected` has every cell, in the drawn order, and the others the checked ones."""

    drawn: Draw
    detected: np.ndarray
    actual: np.ndarray
    right: np.ndarray  # Detections that lie on an object.
    found: np.ndarray  # Objects that a detection lies on. At a border, the two cells may differ.

    @classmethod
    def of(cls, drawn: Draw, counts: np.ndarray, checked: int) -> "Tally":
        """`counts` is [4, cells]: the last four fields, for the cells as they were given."""
        return cls(drawn, counts[0, drawn.cells], *counts[1:, drawn.cells[:checked]])

    @property
    def checked(self) -> int:
        return len(self.actual)

    @property
    def complete(self) -> bool:
        return self.checked == len(self.drawn)

    @property
    def enough(self) -> bool:
        return self._shows(self.actual)

    def total(self) -> Interval | None:
        """Limits are rounded outward to whole objects. None with too few cells."""
        if not self.enough:
            return None
        low, high = self._limits(self.checked)
        return Interval(round(self._value), math.floor(low + 1e-6), math.ceil(high - 1e-6))

    def precision(self) -> Interval | None:
        detected = self.detected[: self.checked]
        if detected.any() and not self.detected[self.checked :].any():
            return Interval(*[float(self.right.sum() / detected.sum())] * 3)
        if not (detected.any() and self._shows(detected)):
            return None
        alarms = self._cell_of_detections(self.checked)
        return self._share(self.right, detected, (UNSEEN_ALARMS, alarms))

    def recall(self) -> Interval | None:
        if not (self.actual.any() and self.enough):
            return None
        misses = self._cell_of_misses(self.checked, _clump(self.actual - self.found, self._weights))
        return self._share(self.found, self.actual, (UNSEEN_MISSES, misses))

    def cells_to_halve(self) -> int | None:
        """About how many more would halve the total's interval, if they are like these."""
        if not self.enough or self.complete:
            return None
        more, half = range(1, len(self.drawn) - self.checked + 1), self._width(self.checked) / 2
        return more[bisect_left(more, True, key=lambda n: self._width(self.checked + n) <= half)]

    def _shows(self, counts: np.ndarray) -> bool:
        holding = np.count_nonzero(counts)
        return self.complete or bool(self.checked >= FEWEST_CELLS and holding >= FEWEST_HOLDING)

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.drawn.weights(self.checked)[: self.checked]

    @cached_property
    def _fit(self) -> "_Fit":
        """Objects as a line in a cell's area and detections, for the cells that are not checked."""
        cues, others = np.column_stack([self.drawn.area, self.detected]), self._weights - 1
        seen, unseen = cues[: self.checked], cues[self.checked :].sum(axis=0)
        say = others / seen.sum(axis=1)  # A count's variance grows with its mean.
        say = say / (say.mean() or 1)
        # The ridge is worth about one cell that says "the detector is right".
        inverse = np.linalg.inv(seen.T * say @ seen + np.eye(2))
        line = inverse @ (seen.T * say @ (self.actual - seen[:, 1])) + (0, 1)
        errors = self.actual - seen @ line
        leverage = say * (seen @ inverse * seen).sum(axis=1)
        through_line = say * (seen @ inverse @ (unseen - others @ seen))
        return _Fit(
            float(unseen @ line + others @ errors),
            float(line[1]),
            errors / (1 - leverage),
            others + through_line.clip(0),
        )

    @property
    def _value(self) -> float:
        return float(self.actual.sum() + (0 if self.complete else max(0, self._fit.unchecked)))

    def _width(self, checked: int) -> float:
        low, high = self._limits(checked)
        return high - low

    def _limits(self, checked: int) -> tuple[float, float]:
        """As they are, or as they would be with more cells checked that are like these.

        Errors that raise the total and those that lower it are two skewed sums. Each gets a gamma
        interval, and the two are joined in quadrature (the MOVER method).
        """
        if checked == len(self.drawn):
            return self._value, self._value
        fit, weights = self._fit, self.drawn.weights(checked)[: self.checked]
        copies = self._weights / weights
        reach = fit.reach * (weights - 1) / np.maximum(self._weights - 1, 1e-12)
        more, fewer = (
            _Sum(copies * reach @ errors, copies * reach * (reach + 1) @ errors**2)
            for errors in (fit.errors.clip(0), -fit.errors.clip(max=0))
        )
        misses = self._cell_of_misses(checked, _clump(fit.errors.clip(0), fit.reach))
        alarms = self._cell_of_detections(checked) * np.clip(fit.slope, 0, 1)
        above = math.hypot(more.above(UNSEEN_MISSES, misses), fewer.below())
        below = math.hypot(fewer.above(UNSEEN_ALARMS, alarms), more.below())
        return max(self._value - below, min(self._value, copies @ self.actual)), self._value + above

    def _cell_of_misses(self, checked: int, seen_together: float) -> float:
        """What a clump of missed objects would add, in a cell that is least likely to be drawn."""
        crowd = max(_clump(self.detected), _clump(self.actual, self._weights))
        average = self._value / self.drawn.area.sum()
        # The less of the objects a detector finds, the less it vouches for the crowds.
        missed = self._weights @ (self.actual - self.found) / max(1, self._weights @ self.actual)
        size = max(crowd, average, 2 * seen_together - 1) * (1 + 2 * missed**2)
        stands_for = (self.drawn.weights(checked) - 0.5) * self.drawn.area
        return float(size * stands_for[checked:].max(initial=0))

    def _cell_of_detections(self, checked: int) -> float:
        """What a clump of the detections would weigh, in a cell that is not checked."""
        detected, stands_for = self.detected[checked:], self.drawn.weights(checked)[checked:] - 0.5
        return float(detected**1.5 @ stands_for / max(1, detected.sum()))

    def _share(self, part: np.ndarray, whole: np.ndarray, against: tuple[float, float]) -> Interval:
        """A beta interval: with equal weights and single objects, about Clopper and Pearson's."""
        weights = self._weights
        value = float(weights @ part / (weights @ whole))

        def limit(quantile: float, cells: float, size: float, outcome: int) -> float:
            """With unseen cells of this size, wholly in the part or wholly outside it."""
            total = weights @ whole + cells * size
            mean = (weights @ part + outcome * cells * size) / total
            spread = weights * (weights - 1) @ (part - mean * whole) ** 2
            variance = (spread + cells * (size * (outcome - mean)) ** 2) / total**2
            if variance < 1e-12:
                return float(mean)
            trials = mean * (1 - mean) / variance
            return float(betaincinv(trials * mean, trials * (1 - mean), quantile))

        low = limit(TAIL, *against, 0)
        high = limit(1 - TAIL, 1, self._cell_of_detections(self.checked), 1)
        return Interval(value, min(low, value), max(high, value))


@dataclass(frozen=True)
class _Fit:
    unchecked: float  # Objects in the cells that are not checked.
    slope: float  # Objects for each detection.
    errors: np.ndarray  # Of each checked cell, from the line through the others.
    reach: np.ndarray  # How many times each error counts in `unchecked`.


@dataclass(frozen=True)
class _Sum:
    """Of weighted counts, taken to have a gamma distribution."""

    mean: float
    variance: float

    def below(self) -> float:
        return self.mean - self._quantile(TAIL)

    def above(self, cells: float, size: float) -> float:
        wider = _Sum(self.mean + cells * size, self.variance + cells * size**2)
        return wider._quantile(1 - TAIL) - self.mean

    def _quantile(self, share: float) -> float:
        if self.mean < 1e-9:
            return 0.0
        scale = self.variance / self.mean
        return float(gammaincinv(self.mean / scale, share) * scale)


def _clump(counts: np.ndarray, weights: np.ndarray | float = 1) -> float:
    """How many share a cell with the average object, itself included."""
    return max(1, float((weights * counts**2).sum() / max(1e-9, (weights * counts).sum())))
