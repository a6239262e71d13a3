"""What to review, and in which order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hyrs.analysis.detections import COLUMNS
from hyrs.data.labels.boxes import BACKGROUND, CROWD, UNKNOWN
from hyrs.project import verdicts
from hyrs.project.project import Project
from hyrs.rules import Thresholds

LOWER_SCORE = 1 / 3  # Likely misses reach down to these shares of the thresholds.
LOWER_OBJECTNESS = 2 / 3


def doubtful(project: Project, name: str) -> pd.DataFrame:
    """A class's unreviewed detections, the lowest score first."""
    table = project.detections().table
    waiting = table[(table["label"] == name) & (table["status"] == verdicts.UNREVIEWED)]
    return waiting[COLUMNS][::-1].reset_index(drop=True)


def likely_misses(project: Project, name: str) -> pd.DataFrame:
    """Proposals of a class that the thresholds hide and that lie on nothing, the best first.

    For a known class, they include those that only their radius has made unknown.
    """
    results, found = project.progress().results, project.detections(verdicts=False)
    if not found.images:
        return found.table[COLUMNS]
    cuts = found.about["thresholds"]
    if name == UNKNOWN:
        lower = replace(project.thresholds, objectness=LOWER_OBJECTNESS * cuts["objectness"])
    else:
        least = min([cuts["score"], *cuts.get("class_scores", {}).values()])
        lower = Thresholds(radius=0, objectness=1, score=LOWER_SCORE * least)
    table = project.detections_at(results, lower)
    table, layer = table[table["label"] == name], project.detections().table
    on_ground = project.imagery.layout.on_ground
    placed, labels = on_ground(table), on_ground(project.labels(), verdicts.SEEN)
    hidden = verdicts.verdicts_on(placed, labels) < 0
    same = on_ground(layer if name == UNKNOWN else layer[layer["label"] == name])
    hidden[verdicts.pairs(placed, same, verdicts.NEARLY)[0]] = False
    return verdicts.distinct(table[hidden][COLUMNS], ["image"], verdicts.NEARLY).reset_index(
        drop=True
    )


def decided(project: Project, name: str) -> pd.DataFrame:
    """A class's labels and its rejected detections, the latest first, for a second look."""
    labels = project.labels()
    rejected = (labels["label"] == BACKGROUND) & (labels["was"].fillna(UNKNOWN) == name)
    mine = labels[((labels["label"] == name) | rejected) & (labels["kind"] != CROWD)]
    return mine.assign(label=name, score=np.nan)[COLUMNS][::-1].reset_index(drop=True)


def tally(project: Project) -> pd.DataFrame:
    """For each class, and for the unknowns: how many rows of the layer have each status."""
    table, labels = project.detections().table, project.labels()
    statuses = [verdicts.CHECKED, verdicts.ADDED, verdicts.UNREVIEWED]
    counts = table.groupby(["label", "status"]).size().unstack(fill_value=0)
    counts = counts.reindex([*project.classes(), UNKNOWN], columns=statuses, fill_value=0)
    rejected = labels.loc[labels["label"] == BACKGROUND, "was"].fillna(UNKNOWN).value_counts()
    return counts.assign(rejected=rejected.reindex(counts.index, fill_value=0)).astype(int)


def first_class(counts: pd.DataFrame) -> str:
    """Of a `tally`: a class that the user has worked on, and else the one with most to review."""
    waiting = counts[verdicts.UNREVIEWED]
    mine = counts[[verdicts.CHECKED, verdicts.ADDED]].any(axis=1)
    return str(max(counts.index, key=lambda n: (waiting[n] > 0, n != UNKNOWN, mine[n], waiting[n])))
