"""Open-world detection metrics, at IoU above 0.5, in percent unless said otherwise.

Images carry weights, [resamples, images], so one code path gives both a value and its bootstrap.
"""

from functools import cached_property

import numpy as np

from hyrs.analysis.decide import Decision, Thresholds, decide
from hyrs.analysis.run import NO_MATCH, Run

BUDGETS = (10, 20, 100)  # Unknown boxes allowed per image.
WI_RECALL = 0.8
A_OSE_SCORE = 0.3


class Scoring:
    """A decision's detections, best first, judged against the run's labels as in PASCAL VOC."""

    def __init__(self, run: Run, decision: Decision, weights: np.ndarray | None = None) -> None:
        self.run, truth = run, run.truth
        self.unknown_id = len(run.classes)
        # A detection of a difficult object is neither right nor wrong.
        match = np.where(decision.unknown, truth.unknown, truth.known)
        counted = ~np.append(truth.difficult, False)[match]
        rows, rank = decision.best_first, np.zeros(len(run), np.int32)
        unknowns = rows[decision.unknown[rows]]
        rank[unknowns] = _rank_within(run.image[unknowns])

        self.rows = rows[(counted & (rank < max(BUDGETS)))[rows]]
        self.rank, self.match = rank[self.rows], match[self.rows]
        self.label, self.score = decision.label[self.rows], decision.score[self.rows]
        self.hit = self.match != NO_MATCH
        self.hit[self.hit] = _rank_within(self.match[self.hit]) == 0
        self.on_unknown = (~decision.unknown & (truth.unknown != NO_MATCH))[self.rows]
        self.weights = np.ones((1, len(run.images))) if weights is None else weights

    def objects(self, label: int) -> np.ndarray:
        """How many labels a class has. NaN if none, so that its metrics are undefined."""
        truth = self.run.truth
        count = self.weights[:, truth.image[(truth.class_id == label) & ~truth.difficult]].sum(1)
        return np.where(count > 0, count, np.nan)

    def curve(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision, from 0 to 1, after a class's first detection and each right one."""
        hits = self._running(label, self.hit)
        return hits / self.objects(label)[:, None], hits / self._running(label).clip(1e-9)

    def average_precision(self, label: int, eleven_point: bool = False) -> np.ndarray:
        recall, precision = self.curve(label)
        if eleven_point:
            reached = recall[:, None] >= np.arange(11)[:, None] / 10
            area = (reached * precision[:, None]).max(axis=2, initial=0).mean(axis=1)
        else:
            envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            area = (np.diff(recall, prepend=0) * envelope).sum(axis=1)
        return np.where(np.isnan(self.objects(label)), np.nan, 100 * area)

    def unknown_recall(self, budget: int) -> np.ndarray:
        found = (self.label == self.unknown_id) & self.hit & (self.rank < budget)
        return np.asarray(100 * self._weights(found).sum(axis=1) / self.objects(self.unknown_id))

    def wilderness_impact(self) -> np.ndarray:
        """The share, from 0 to 1, of known-class detections that lie on unknown objects.

        Each class is read down to the first rank whose recall is nearest WI_RECALL.
        """
        stray, total = np.zeros((2, len(self.weights)))
        for label in range(self.unknown_id):
            recall = self.curve(label)[0]
            if recall.size:
                nearest = np.abs(np.nan_to_num(recall) - WI_RECALL).argmin(axis=1)
                read, defined = (np.arange(len(recall)), nearest), ~np.isnan(recall[:, 0])
                total += defined * self._running(label)[read]
                stray += defined * self._running(label, self.on_unknown)[read]
        return np.where(np.isnan(self.objects(self.unknown_id)), np.nan, stray / total.clip(1))

    def open_set_errors(self) -> np.ndarray:
        """A-OSE: how many known-class detections of at least A_OSE_SCORE lie on unknown objects."""
        count = self._weights(self.on_unknown & (self.score >= A_OSE_SCORE)).sum(axis=1)
        return np.where(np.isnan(self.objects(self.unknown_id)), np.nan, count)

    def summary(self, eleven_point: bool = False) -> dict[str, np.ndarray]:
        classes = self.run.classes
        ap = np.stack([self.average_precision(k, eleven_point) for k in range(len(classes))])
        is_new = np.isin(classes, self.run.new_classes)
        summary = {"mAP": _mean_of_defined(ap)}
        if is_new.any():
            summary["Previously known mAP"] = _mean_of_defined(ap[~is_new])
            summary["Currently known mAP"] = _mean_of_defined(ap[is_new])
        summary |= {f"U-Recall@{budget}": self.unknown_recall(budget) for budget in BUDGETS}
        summary["Unknown AP"] = self.average_precision(self.unknown_id, eleven_point)
        summary |= {"WI": self.wilderness_impact(), "A-OSE": self.open_set_errors()}
        return summary | {f"AP {name}": values for name, values in zip(classes, ap, strict=True)}

    def _running(self, label: int, flags: np.ndarray | None = None) -> np.ndarray:
        """How many of a class's detections, or of its flagged ones, lead up to each curve point."""
        mine, points = self._by_label[label]
        counted = np.arange(len(mine)) if flags is None else np.flatnonzero(flags[mine])
        sums = np.pad(self._weights(mine[counted]), ((0, 0), (1, 0))).cumsum(axis=1)
        return np.asarray(sums[:, np.searchsorted(counted, points, "right")])

    @cached_property
    def _by_label(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each class's detections down to its last curve point, and the points among them."""
        found = []
        for label in range(self.unknown_id + 1):
            mine = np.flatnonzero(self.label == label)
            points = np.flatnonzero(self.hit[mine] | (mine == mine[:1]))
            found.append((mine[: points.max(initial=-1) + 1], points))
        return found

    def _weights(self, detections: np.ndarray) -> np.ndarray:
        return self.weights[:, self.run.image[self.rows[detections]]]


def measure(run: Run, thresholds: Thresholds, eleven_point: bool = False) -> dict[str, float]:
    """Every metric by name. One that the labels cannot give is NaN."""
    summary = Scoring(run, decide(run, thresholds)).summary(eleven_point)
    return {name: float(values[0]) for name, values in summary.items()}


def bootstrap(run: Run, thresholds: Thresholds, resamples: int = 300) -> dict[str, np.ndarray]:
    """Each metric on resampled images. Runs on the same images get the same resamples."""
    count = len(run.images)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    return Scoring(run, decide(run, thresholds), weights.astype(np.float32)).summary()


def describe(name: str, value: float, decimals: int = 1) -> str:
    """A metric with as many decimals as mean something."""
    decimals = {"WI": decimals + 3, "A-OSE": 0}.get(name, decimals)
    return "n/a" if np.isnan(value) else f"{value:.{decimals}f}"


def _rank_within(groups: np.ndarray) -> np.ndarray:
    """How many earlier entries have the same value."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    counts, ranks = np.bincount(groups), np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
