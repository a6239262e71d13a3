"""Moved to `detections` and `formatting`."""

from hyrs.analysis.detections import (
    CORNERS,
    detection_table,
    proposal_table,
    sizes_in_metres,
    true_names,
)
from hyrs.analysis.formatting import to_csv, to_latex

__all__ = [
    "CORNERS",
    "detection_table",
    "proposal_table",
    "sizes_in_metres",
    "to_csv",
    "to_latex",
    "true_names",
]
