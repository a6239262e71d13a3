"""A project's unknowns in groups, and more that look like one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hyrs.analysis import groups
from hyrs.analysis.decide import decide
from hyrs.analysis.detections import COLUMNS, CORNERS, proposal_table
from hyrs.analysis.run import Run
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.geometry.overlap import iou
from hyrs.project import verdicts
from hyrs.project.project import Project
from hyrs.project.results import stacked


@dataclass(frozen=True, eq=False)
class Groups:
    table: pd.DataFrame  # With each row's `group`: 0 is the most promising.

    @classmethod
    def of(cls, project: Project) -> "Groups":
        """The best unknowns that have no verdict."""
        results, thresholds = project.progress().results, project.thresholds
        table = results.detections(thresholds).table
        ruled = table.index[verdicts.verdicts_on(table, project.labels()) >= 0]
        run = results.best_unknowns(thresholds, groups.MAX_GROUPED, ruled)
        if not run or not (found := groups.groups(run, thresholds)):
            return cls(table[COLUMNS][:0].assign(group=0))
        numbers = np.repeat(np.arange(len(found)), list(map(len, found)))
        return cls(_table(project, run, np.concatenate(found)).assign(group=numbers))

    def remaining(self, labels: pd.DataFrame) -> dict[int, pd.DataFrame]:
        """Each group's rows that these labels leave."""
        return dict(iter(self.table[verdicts.verdicts_on(self.table, labels) < 0].groupby("group")))

    def visit(self, last: "Visit | None", remaining: dict[int, pd.DataFrame]) -> "Visit":
        """Move on from a group once some of it is named, and go back to one that Undo refills."""
        sizes = {number: len(rows) for number, rows in remaining.items()}
        if last is None or last.groups is not self:
            return Visit(self, min(sizes, default=0), sizes)
        if sizes == last.sizes:
            return last
        if refilled := [number for number in sizes if sizes[number] > last.sizes.get(number, 0)]:
            return Visit(self, refilled[0], sizes)
        stays = last.number in sizes and sizes[last.number] == last.sizes[last.number]
        later = [number for number in sizes if number >= last.number + (not stays)]
        return Visit(self, min(later or sizes, default=0), sizes, last.like)


@dataclass(frozen=True, eq=False)
class Visit:
    """Where a user is among the groups."""

    groups: Groups
    number: int
    sizes: dict[int, int]  # What was left of each group.
    like: pd.DataFrame | None = None  # Shown in place of the group: the result of `more_like`.

    def to(self, number: int, like: pd.DataFrame | None = None) -> "Visit":
        return replace(self, number=number, like=like)


def more_like(project: Project, image: str, box: Sequence[float]) -> pd.DataFrame:
    """The unlabelled proposals most like the one with this box, whatever the thresholds."""
    results, labels = project.progress().results, project.labels()
    example = next(filter(None, (_row(run, image, box) for run in results.batches())), None)
    if example is None:
        return pd.DataFrame(columns=COLUMNS)

    def best_of(run: Run, allowed: np.ndarray) -> Run:
        both = stacked([run, example])
        return run.take(groups.more_like(both, np.array([len(run)]), np.r_[allowed, False]))

    boxes = {name: rows[CORNERS].to_numpy() for name, rows in labels.groupby("image")}
    found = []
    for run in results.batches():
        taken = {n: boxes[i.name] for n, i in enumerate(run.images) if i.name in boxes}
        found.append(best_of(run, ~groups.on_labels(run, taken)))
    finalists = stacked(found)
    run = best_of(finalists, np.ones(len(finalists), bool))
    return _table(project, run, np.arange(len(run)))


def _row(run: Run, image: str, box: Sequence[float]) -> Run | None:
    rows = np.flatnonzero(np.array([i.name == image for i in run.images])[run.image])
    return (
        run.take(rows[[iou(run.boxes_xyxy[rows], np.array(box)).argmax()]]) if len(rows) else None
    )


def _table(project: Project, run: Run, rows: np.ndarray) -> pd.DataFrame:
    """All as unknowns, so that to reject one is to say that it is no object of any class."""
    table = proposal_table(run, decide(run, project.thresholds), rows)
    return table[COLUMNS].assign(label=UNKNOWN)
