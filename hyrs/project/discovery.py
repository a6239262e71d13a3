"""A project's unknowns in groups, and more that look like one of them."""

from collections.abc import Sequence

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


def unknown_groups(project: Project) -> list[pd.DataFrame]:
    """The best unknowns that have no verdict, the most promising group first."""
    results, thresholds = project.progress().results, project.thresholds
    table = results.detections(thresholds).table
    ruled = table.index[verdicts.verdicts_on(table, project.labels()) >= 0]
    if (run := results.best_unknowns(thresholds, groups.MAX_GROUPED, ruled)) is None:
        return []
    whole = _table(project, run, np.arange(len(run)))
    return [whole.iloc[rows] for rows in groups.groups(run, thresholds)]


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
