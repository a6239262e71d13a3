"""Write detections to a file whose extension picks the format."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hyrs.analysis.table import to_csv
from hyrs.data.scene import Georeference
from hyrs.errors import HyrsError

FORMATS = (".csv", ".geojson")

Detections = tuple[pd.DataFrame, Georeference | None]  # Those of one image.


def check_output(path: Path) -> None:
    """Fail before the work, not after it."""
    if path.suffix.lower() not in FORMATS or path.is_dir():
        raise HyrsError(f"Cannot write {path}: give a file that ends in {' or '.join(FORMATS)}.")
    path.parent.mkdir(parents=True, exist_ok=True)


def check_placeable(name: str, georeference: Georeference | None, suffix: str) -> None:
    if suffix.lower() == ".geojson" and georeference is None:
        raise HyrsError(
            f"{name} has no georeferencing (a transform and a CRS), so GeoJSON cannot place it. "
            "Write CSV, or assign both in a GIS."
        )


def encode(images: Sequence[Detections], suffix: str) -> str:
    if suffix.lower() == ".csv":
        return to_csv(pd.concat([table for table, _ in images]))
    from hyrs.data.geo import features  # CSV needs no GIS package.

    found = [feature for image in images for feature in features(*image)]
    return json.dumps({"type": "FeatureCollection", "features": found})
