"""Detections: a plain table that any method can fill."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from hyrs.analysis.run import RunImage

CORNERS = ["x1", "y1", "x2", "y2"]
COLUMNS = ["image", "label", "score", *CORNERS]


@dataclass(frozen=True, eq=False)
class Detections:
    table: pd.DataFrame  # COLUMNS, best first. Further columns travel into exports.
    images: tuple[RunImage, ...]  # All that were searched. The table has their names.
    classes: tuple[str, ...]  # Those that the method knows.
    about: dict[str, Any] = field(default_factory=dict)  # For the record: model, thresholds.
