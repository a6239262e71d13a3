"""Choose detections by class and by area, and count them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.area import TURNS, Area, footprint
from hyrs.data.labels.boxes import UNKNOWN, class_key
from hyrs.errors import HyrsError

AREA_NAME, SIZE, COVERED, TOTAL = "area_name", "area_km2", "imagery_share", "total"
FACTS = (AREA_NAME, SIZE, COVERED, TOTAL)  # The columns of `by_polygon` that are not classes.


def spelled(names: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """The classes that a user means by these names."""
    known = {class_key(name): name for name in (*classes, UNKNOWN)}
    for name in names:
        if class_key(name) not in known:
            raise HyrsError(
                f"The model has no class '{name}'. Choose from {', '.join(known.values())}, "
                "or teach it."
            )
    return tuple(dict.fromkeys(known[class_key(name)] for name in names))


def of_classes(found: Detections, classes: Sequence[str]) -> Detections:
    table = found.table[found.table["label"].isin(classes)].reset_index(drop=True)
    return replace(found, table=table, about=found.about | {"only_classes": list(classes)})


def within(found: Detections, area: Area) -> Detections:
    """The rows whose centre is in a polygon, which they name, and those that have no place."""
    row, polygon, is_placed = _located(found, area)
    names = np.full(len(found.table), None, object)
    for number, name in zip(row.tolist(), np.array(area.names, object)[polygon], strict=True):
        names[number] = name if names[number] is None else f"{names[number]}; {name}"
    table = found.table.assign(**{AREA_NAME: pd.array(names, "str")})
    return replace(found, table=table[table[AREA_NAME].notna().to_numpy() | ~is_placed])


def by_class(found: Detections, always: Sequence[str] = ()) -> pd.Series:
    """The most frequent first. A class that is absent is listed only if it is in `always`."""
    counts = found.table["label"].value_counts()
    return counts.reindex(list(dict.fromkeys([*counts.index, *always])), fill_value=0)


def by_polygon(found: Detections, area: Area, always: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each polygon. An object counts in each one that has its centre."""
    row, polygon, _ = _located(found, area)
    classes = by_class(found, always).index
    counts = np.zeros((len(area), len(classes)), int)
    np.add.at(counts, (polygon, classes.get_indexer(found.table["label"].iloc[row])), 1)
    # A GeoPackage's columns must differ in more than case, and two of them are its own.
    titles = [
        f"{name} (class)" if name.lower() in (*FACTS, "fid", "geom") else name for name in classes
    ]
    return pd.DataFrame(
        {
            AREA_NAME: pd.array(area.names, "str"),
            SIZE: _square_km(area).round(6),
            COVERED: _covered(found, area).round(3),
            **dict(zip(titles, counts.T, strict=True)),
            TOTAL: counts.sum(axis=1),
        }
    )


def _located(found: Detections, area: Area) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row and each polygon that has its centre, and which rows have a place at all."""
    boxes, degrees = found.table[CORNERS].to_numpy(float), np.full((len(found.table), 2), np.nan)
    places = {image.name: image.georeference for image in found.images}
    for name, rows in found.table.groupby("image").indices.items():
        if place := places[str(name)]:
            degrees[rows] = place.to_world((boxes[rows, :2] + boxes[rows, 2:]) / 2)
    is_placed = np.isfinite(degrees[:, 0])
    point, polygon = area.holding(degrees[is_placed])
    return np.flatnonzero(is_placed)[point], polygon, is_placed


def _square_km(area: Area) -> np.ndarray:
    from pyproj import Geod

    measure = Geod(ellps="WGS84").geometry_area_perimeter
    return np.array([measure(shape)[0] / 1e6 for shape in shapely.orient_polygons(area.shapes)])


def _covered(found: Detections, area: Area) -> np.ndarray:
    """The share of each polygon that lies on the images, whose empty pixels count too."""
    frames = np.array(
        [
            footprint(image.georeference, shapely.box(0, 0, image.width, image.height))
            for image in found.images
            if image.georeference
        ],
        object,
    )
    turned = [shapely.transform(frames, lambda xy, t=t: xy + np.array([t, 0])) for t in TURNS]
    tree = shapely.STRtree(np.concatenate(turned))
    shown = (shapely.union_all(tree.geometries[tree.query(shape)]) for shape in area.shapes)
    return np.asarray(shapely.area(shapely.intersection(list(shown), area.shapes))) / shapely.area(
        area.shapes
    )
