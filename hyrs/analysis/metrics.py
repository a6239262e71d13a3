"""Open-world detection metrics, at IoU above 0.5, in percent unless said otherwise.

Images carry weights, [resamples, images], so one code path gives both a value and its bootstrap.
"""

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
        rows = np.flatnonzero(decision.detected)
        rows = rows[np.argsort(-decision.score[rows], kind="stable")]
        unknown = decision.unknown[rows]
        rank = np.zeros(len(rows), int)
        rank[unknown] = _rank_within(run.image[rows[unknown]])
        match = np.where(unknown, truth.unknown[rows], truth.known[rows])
        # A detection of a difficult object is neither right nor wrong.
        counted = ~np.append(truth.difficult, False)[match] & (rank < max(BUDGETS))

        self.rows, self.rank, self.match = rows[counted], rank[counted], match[counted]
        self.label, self.score = decision.label[self.rows], decision.score[self.rows]
        self.hit = (self.match != NO_MATCH) & (_rank_within(self.match) == 0)
        self.on_unknown = (self.label != self.unknown_id) & (truth.unknown[self.rows] != NO_MATCH)
        self.weights = np.ones((1, len(run.images))) if weights is None else weights

    def objects(self, label: int) -> np.ndarray:
        """How many labels a class has. NaN if none, so that its metrics are undefined."""
        truth = self.run.truth
        count = self.weights[:, truth.image[(truth.class_id == label) & ~truth.difficult]].sum(1)
        return np.where(count > 0, count, np.nan)

    def curve(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision after each detection of a class, from 0 to 1."""
        mine = self.label == label
        weights = self._weights(mine)
        hits = (weights * self.hit[mine]).cumsum(axis=1)
        return hits / self.objects(label)[:, None], hits / weights.cumsum(axis=1).clip(1e-9)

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
        for label in np.unique(self.label[self.label != self.unknown_id]):
            mine = self.label == label
            recall = self.curve(label)[0]
            nearest = np.abs(np.nan_to_num(recall) - WI_RECALL).argmin(axis=1)
            read = (np.arange(mine.sum()) <= nearest[:, None]) & ~np.isnan(recall)
            total += (read * self._weights(mine)).sum(axis=1)
            stray += (read * self._weights(mine) * self.on_unknown[mine]).sum(axis=1)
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
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
