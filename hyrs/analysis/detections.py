"""Detections: a plain table that any method can fill."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Decision, decide, label_names
from hyrs.analysis.run import Run, RunImage
from hyrs.data.labels.boxes import BACKGROUND
from hyrs.rules import Thresholds

CORNERS = ["x1", "y1", "x2", "y2"]
COLUMNS = ["image", "label", "score", *CORNERS]


@dataclass(frozen=True, eq=False)
class Detections:
    table: pd.DataFrame  # COLUMNS, best first. Further columns travel into exports.
    images: tuple[RunImage, ...]  # All that were searched. The table has their names.
    classes: tuple[str, ...]  # Those that the method knows.
    about: dict[str, Any] = field(default_factory=dict)  # For the record: model, thresholds.
    new_classes: tuple[str, ...] = ()  # Of `classes`, those that its latest increment added.


def detections_of(run: Run, thresholds: Thresholds, **about: Any) -> Detections:
    """The table's rows are the run's `decide(run, thresholds).best_first`, in that order."""
    about["thresholds"] = run.rules.under(thresholds).cuts
    table = detection_table(run, decide(run, thresholds))
    return Detections(table, run.images, run.classes, about, run.new_classes)


def true_names(run: Run) -> np.ndarray:
    """The class of the label that each row lies on, or background."""
    return np.asarray(np.append(run.truth.names, BACKGROUND)[run.truth.best])


def sizes_in_metres(run: Run, rows: np.ndarray) -> np.ndarray:
    """[rows, 2]: each box's width and height on the ground. NaN with no georeferencing."""
    pixel = [i.georeference.resolution if i.georeference else (np.nan, np.nan) for i in run.images]
    boxes = run.boxes_xyxy[rows]
    return np.asarray((boxes[:, 2:] - boxes[:, :2]) * np.array(pixel)[run.image[rows]])


def detection_table(run: Run, decision: Decision) -> pd.DataFrame:
    return proposal_table(run, decision, decision.best_first)


def proposal_table(run: Run, decision: Decision, rows: np.ndarray) -> pd.DataFrame:
    names = np.array([image.name for image in run.images], dtype=object)
    columns = {
        "image": pd.array(names[run.image[rows]], "str"),
        "label": pd.array(label_names(run)[decision.label[rows]], "str"),
        "score": decision.score[rows].astype(float).round(6),
        **dict(zip(CORNERS, run.boxes_xyxy[rows].astype(float).T, strict=True)),
        "objectness": run.objectness[rows].astype(float).round(4),
        "radius": run.radius[rows].astype(float).round(4),
        "scale": run.scale[rows].astype(float).round(4),
    }
    if any(image.georeference for image in run.images):
        columns["width_m"], columns["height_m"] = sizes_in_metres(run, rows).round(1).T
    if run.labelled:
        columns["true_class"] = pd.array(true_names(run)[rows], "str")
    return pd.DataFrame(columns)
