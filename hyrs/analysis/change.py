"""What teaching changed, from two models' runs on the same images."""

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Decision, label_names
from hyrs.analysis.run import MATCH_IOU, Run
from hyrs.geometry.overlap import overlapping_pairs


def changes(before: tuple[Run, Decision], after: tuple[Run, Decision]) -> pd.DataFrame:
    """For each label: its detections before and after, and how many were gained and lost."""
    names = list(label_names(after[0])[:-1])
    parts = []
    for run, decision in (before, after):
        rows = np.flatnonzero(decision.detected)
        label = np.array([names.index(name) for name in label_names(run)[:-1]])[
            decision.label[rows]
        ]
        parts.append((label, run.image[rows] * len(names) + label, run.boxes_xyxy[rows]))
    label, group, boxes = map(np.concatenate, zip(*parts, strict=True))
    is_after = np.arange(len(label)) >= len(parts[0][0])
    first, second, _ = overlapping_pairs(group, boxes, MATCH_IOU)
    across = is_after[first] != is_after[second]
    alone = ~np.isin(np.arange(len(label)), [first[across], second[across]])
    masks = {
        "Before": ~is_after,
        "After": is_after,
        "Gained": is_after & alone,
        "Lost": ~is_after & alone,
    }
    counts = {
        title: np.bincount(label[mask], minlength=len(names)) for title, mask in masks.items()
    }
    return pd.DataFrame(counts, names)
