"""Write the counts in each polygon of an area: as a table, a layer or a shaded map."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import shapely

from hyrs.analysis.counts import AREA_NAME, COVERED, FACTS, TOTAL, by_polygon
from hyrs.analysis.detections import Detections
from hyrs.analysis.formatting import to_csv
from hyrs.data.area import Area
from hyrs.data.imagery.folders import PICTURE_MARK
from hyrs.data.imagery.geo import in_one_turn
from hyrs.data.imagery.georeference import WGS84, is_in_degrees, reproject
from hyrs.errors import HyrsError
from hyrs.export import styles
from hyrs.export.exporter import crs_of
from hyrs.export.layers import write_geojson, write_geopackage
from hyrs.figures import shaded

SUFFIXES = (".csv", ".geojson", ".gpkg", ".png", ".pdf")
LAYER = "counts"
TITLED = 4  # The most classes that a map's title names.


@dataclass(frozen=True)
class Counts:
    detections: Detections
    area: Area
    classes: tuple[str, ...] = ()  # These get a column even where there is none of them.

    @cached_property
    def table(self) -> pd.DataFrame:
        return by_polygon(self.detections, self.area, self.classes)

    def write(self, path: Path) -> None:
        check_format(path)
        suffix, about, total = path.suffix.lower(), self.detections.about, self.table[TOTAL]
        shapes = shapely.orient_polygons(in_one_turn(self.area.shapes))
        if suffix == ".csv":
            titles = to_csv(pd.DataFrame({"title": self.table.columns})).splitlines()[1:]
            rows = to_csv(self.table).partition("\n")[2]
            path.write_text(f"{','.join(titles)}\n{rows}", encoding="utf-8")
        elif suffix == ".geojson":
            write_geojson(path, self.table, shapes, LAYER, about)
        elif suffix == ".gpkg":
            crs = crs_of(self.detections.images)
            whole = shapes if is_in_degrees(crs) else self.area.shapes
            shapes = shapely.transform(whole, lambda xy: reproject(xy, WGS84, crs))
            style = styles.by_range(TOTAL, shaded.ranges(total))
            write_geopackage(path, self.table, shapes, LAYER, about, style, crs)
        else:
            names, covered = self.table[AREA_NAME].tolist(), self.table[COVERED].to_numpy()
            figure = shaded.figure(self.area.shapes, names, total.to_numpy(), covered, self._title)
            figure.savefig(path, metadata={"Creator": PICTURE_MARK}, bbox_inches="tight")

    def encode(self, suffix: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.write(path := Path(folder) / f"{LAYER}{suffix}")
            return path.read_bytes()

    @property
    def _title(self) -> str:
        classes = [name for name in self.table if name not in FACTS]
        named = ", ".join(classes) if 0 < len(classes) <= TITLED else f"{len(classes)} classes"
        return f"Detections in each polygon: {named}"


def check_format(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise HyrsError(f"Cannot write counts to {path}: end its name in {', '.join(SUFFIXES)}.")
