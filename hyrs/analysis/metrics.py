"""Open-world detection metrics, at IoU above 0.5, in percent unless said otherwise.

Images carry weights, [resamples, images], so one code path gives both a value and its bootstrap.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hyrs.analysis.decide import Decision, decide
from hyrs.analysis.detections import CORNERS, Detections
from hyrs.analysis.matching import NO_MATCH, Truth, class_ids, gathered, match, scored_labels
from hyrs.analysis.run import Run
from hyrs.data.labels.boxes import Labels
from hyrs.rules import Rules, Thresholds

BUDGETS = (10, 20, 100)  # Unknown boxes allowed per image.
WI_RECALL = 0.8
A_OSE_SCORE = 0.3
RESAMPLES = 300


@dataclass(frozen=True, kw_only=True)
class Matched:
    """Any method's boxes as columns, with the labels that they lie on. All that scoring reads."""

    classes: tuple[str, ...]
    new_classes: tuple[str, ...]
    images: int
    image: np.ndarray
    label: np.ndarray  # An index into `classes`, or len(classes) for unknown.
    score: np.ndarray
    best_first: np.ndarray  # The rows that are detections.
    truth: Truth


def matched_detections(detections: Detections, labels: Mapping[str, Labels]) -> Matched:
    """`labels` are by the name of each image. A label that is no known class means unknown."""
    table, classes = detections.table, detections.classes
    image = class_ids(table["image"].tolist(), [image.name for image in detections.images])
    label, score = class_ids(table["label"].tolist(), classes), table["score"].to_numpy(float)
    boxes, matches = table[CORNERS].to_numpy(np.float32), np.zeros((len(table), 3), np.int32)
    scored = [
        scored_labels(labels[i.name], (i.width, i.height), classes) for i in detections.images
    ]
    for index, rows in table.groupby(image).indices.items():
        place = detections.images[index].georeference
        matches[rows] = match(boxes[rows], label[rows], scored[index], classes, place)
    names, difficult = [own.names for own in scored], [own.difficult.tolist() for own in scored]
    return Matched(
        classes=classes,
        new_classes=detections.new_classes,
        images=len(scored),
        image=image,
        label=label,
        score=score,
        best_first=np.lexsort((image, -score)),  # Ties go by image, as in a run.
        truth=gathered(names, difficult, classes, image, matches),
    )


def matched_run(run: Run, decision: Decision) -> Matched:
    """A run keeps its matches, so that it is scored without its labels' boxes, and at once."""
    return Matched(
        classes=run.classes,
        new_classes=run.new_classes,
        images=len(run.images),
        image=run.image,
        label=decision.label,
        score=decision.score,
        best_first=decision.best_first,
        truth=run.truth,
    )


class Scoring:
    """Detections, best first, judged against labels as in PASCAL VOC."""

    def __init__(self, matched: Matched, weights: np.ndarray | None = None) -> None:
        self.matched, self.classes, truth = matched, matched.classes, matched.truth
        self.unknown_id, rows = len(self.classes), matched.best_first
        label = matched.label[rows]
        unknown, on_unknown = label == self.unknown_id, truth.unknown[rows]
        match, rank = np.where(unknown, on_unknown, truth.known[rows]), np.zeros(len(rows), int)
        rank[unknown] = rank_within(matched.image[rows[unknown]])
        # A detection of a difficult object is neither right nor wrong.
        counted = ~np.append(truth.difficult, False)[match] & (rank < max(BUDGETS))

        self.rows, self.rank, self.match = rows[counted], rank[counted], match[counted]
        self.label, self.score = label[counted], matched.score[self.rows]
        self.hit = self.match != NO_MATCH
        self.hit[self.hit] = rank_within(self.match[self.hit]) == 0
        self.on_unknown = (~unknown & (on_unknown != NO_MATCH))[counted]
        self.weights = np.ones((1, matched.images)) if weights is None else weights

    def objects(self, label: int) -> np.ndarray:
        """How many labels a class has. NaN if none, so that its metrics are undefined."""
        truth = self.matched.truth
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
        classes = self.classes
        ap = np.array([self.average_precision(k, eleven_point) for k in range(len(classes))])
        ap = ap.reshape(len(classes), len(self.weights))
        is_new = np.array([name in self.matched.new_classes for name in classes], bool)
        summary = {"mAP": _mean_of_defined(ap)}
        if is_new.any():
            summary["Previously known mAP"] = _mean_of_defined(ap[~is_new])
            summary["Currently known mAP"] = _mean_of_defined(ap[is_new])
        summary |= {f"U-Recall@{budget}": self.unknown_recall(budget) for budget in BUDGETS}
        summary["Unknown AP"] = self.average_precision(self.unknown_id, eleven_point)
        summary |= {"WI": self.wilderness_impact(), "A-OSE": self.open_set_errors()}
        return summary | {f"AP {name}": values for name, values in zip(classes, ap, strict=True)}

    def metrics(self, eleven_point: bool = False) -> dict[str, float]:
        """Every metric by name. One that the labels cannot give is NaN."""
        return {name: float(values[0]) for name, values in self.summary(eleven_point).items()}

    def precision_and_recall(self, rules: Rules | None = None) -> dict[str, float]:
        """Of the known detections that pass the rules' scores, in the classes that have labels."""
        objects = np.array([self.objects(label)[0] for label in range(self.unknown_id)])
        if np.isnan(objects).all():
            return dict.fromkeys(["Precision", "Recall", "F1"], np.nan)
        least = [rules.least_score(name) if rules else -np.inf for name in self.classes]
        cuts = np.append(np.where(np.isnan(objects), np.inf, least), np.inf).astype(np.float32)
        passes = self.score.astype(np.float32) >= cuts[self.label]
        right, found, total = (self.hit & passes).sum(), passes.sum(), np.nansum(objects)
        return {
            "Precision": float(100 * right / found) if found else np.nan,
            "Recall": float(100 * right / total),
            "F1": float(200 * right / (found + total)),
        }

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
        return self.weights[:, self.matched.image[self.rows[detections]]]


def scoring_of(run: Run, thresholds: Thresholds, weights: np.ndarray | None = None) -> Scoring:
    return Scoring(matched_run(run, decide(run, thresholds)), weights)


def measure(run: Run, thresholds: Thresholds, eleven_point: bool = False) -> dict[str, float]:
    return scoring_of(run, thresholds).metrics(eleven_point)


def bootstrap(run: Run, thresholds: Thresholds) -> dict[str, np.ndarray]:
    """Each metric on resampled images. Runs on the same images get the same resamples."""
    count = len(run.images)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return scoring_of(run, thresholds, weights.astype(np.float32)).summary()


def rank_within(groups: np.ndarray) -> np.ndarray:
    """How many earlier entries have the same value."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    counts, ranks = np.bincount(groups), np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return ranks


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    defined = (~np.isnan(values)).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(defined > 0, defined, np.nan))
