"""Questions about single objects: what became of each, and which variant found it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hyrs.analysis.decide import BACKGROUND, Decision, label_names
from hyrs.analysis.detections import proposal_table
from hyrs.analysis.metrics import Scoring, matched_run
from hyrs.analysis.run import MATCH_IOU, NO_MATCH, Run
from hyrs.geometry.overlap import overlapping_pairs


def outcomes(run: Run, decision: Decision) -> pd.DataFrame:
    """The entries of a confusion matrix: one for each label, and one for each false alarm.

    A label is predicted as whatever its best-scoring detection is. `row` and `label` are indices
    into the run and its `truth`, or NO_MATCH.
    """
    truth, names = run.truth, label_names(run)
    rows = decision.best_first
    on_label = truth.best[rows] != NO_MATCH
    found, first = np.unique(truth.best[rows[on_label]], return_index=True)
    row_of_label = np.full(len(truth.names), NO_MATCH)
    row_of_label[found] = rows[on_label][first]
    predicted = np.append(names[decision.label], BACKGROUND)

    labels = np.flatnonzero(~truth.difficult)
    true = [*names[truth.class_id[labels]], *[BACKGROUND] * (~on_label).sum()]
    entries = np.concatenate([row_of_label[labels], rows[~on_label]])
    label = np.pad(labels, (0, len(entries) - len(labels)), constant_values=NO_MATCH)
    return pd.DataFrame(
        {"true": true, "predicted": predicted[entries], "row": entries, "label": label}
    )


def statuses(run: Run, decision: Decision, rows: np.ndarray) -> np.ndarray:
    """Whether each row is a detection, or why not."""
    fates = decision.detected[rows], decision.label[rows] <= len(run.classes)
    return np.select(fates, ["detection", "duplicate"], "below the threshold")


def inspection_table(run: Run, decision: Decision, rows: np.ndarray) -> pd.DataFrame:
    """Any rows of a run, with the status that tells detections from the rest."""
    table = proposal_table(run, decision, rows)
    table.insert(3, "status", statuses(run, decision, rows))
    return table


def found_only_by(first: tuple[Run, Decision], second: tuple[Run, Decision]) -> np.ndarray:
    """The first's rows, best first, that find an object which the second misses.

    With no labels, those are its detections that the second has no counterpart of.
    """
    (run, decision), (other_run, other_decision) = first, second
    if run.labelled:
        mine, theirs = Scoring(matched_run(*first)), Scoring(matched_run(*second))
        return mine.rows[mine.hit & ~np.isin(mine.match, theirs.match[theirs.hit])]
    rows, others = decision.best_first, other_decision.best_first
    group = np.concatenate([run.image[rows], other_run.image[others]]) * len(label_names(run))
    group += np.concatenate([decision.label[rows], other_decision.label[others]]).astype(
        group.dtype
    )
    boxes = np.concatenate([run.boxes_xyxy[rows], other_run.boxes_xyxy[others]])
    one, other, _ = overlapping_pairs(group, boxes, MATCH_IOU)
    return rows[~np.isin(np.arange(len(rows)), [one, other])]


def one_row_per_object(runs: Sequence[Run]) -> np.ndarray:
    """For each label, one proposal that lies on it in every run.

    It is picked by objectness alone, and copies of an object would flatter any neighbour score.
    """
    best = np.stack([run.truth.best for run in runs])
    rows = np.flatnonzero((best == best[0]).all(axis=0) & (best[0] != NO_MATCH))
    rows = rows[np.argsort(-sum(run.objectness[rows] for run in runs), kind="stable")]
    return rows[np.unique(best[0, rows], return_index=True)[1]]
