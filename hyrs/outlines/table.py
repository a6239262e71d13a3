"""Outlines as further columns of a table of detections."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import shapely
from tqdm import tqdm

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import Scene
from hyrs.model.sam import REPOSITORY, check_installed
from hyrs.outlines.crops import crop_for
from hyrs.outlines.measures import measures
from hyrs.outlines.polygons import OUTLINED, Outline, kept_box
from hyrs.outlines.segmenter import outlines_in

OUTLINE = "outline"  # The column of polygons, as WKT in the pixels of the row's image.
IN_METRES = ["area_m2", "length_m", "width_m"]
IN_PIXELS = ["area_px", "length_px", "width_px"]
OF_THE_BOX = ["width_m", "height_m"]  # The outline's measures take their place.
CUT_OFF = 1.5  # Pixels. A box that leaves the scene by more cannot be outlined.
SHORTEST = 4  # Pixels. Nor can a box that is shorter.

OnDone = Callable[[int, int], object]  # Gets the rows that are done, and how many there are.


def with_outlines(
    detections: Detections,
    open: Callable[[str], Scene],
    device: str = "auto",
    progress: OnDone | None = None,
) -> Detections:
    """`open` gives an image by its name. With no `progress`, a bar is drawn on a terminal."""
    table, places = detections.table, {i.name: i.georeference for i in detections.images}
    with tqdm(total=len(table), desc="Outlining", disable=True if progress else None) as bar:
        report = progress or (lambda done, _: bar.update(done - bar.n))
        table = _outlined(table, table["image"].to_numpy(), places, open, device, report)
    return replace(detections, table=table, about=detections.about | {"outlines": REPOSITORY})


def outlined_table(table: pd.DataFrame, scene: Scene, device: str = "auto") -> pd.DataFrame:
    """For a table of one scene's boxes, with the columns x1, y1, x2 and y2."""
    names, places = np.full(len(table), ""), {"": scene.georeference}
    return _outlined(table, names, places, lambda _: scene, device, lambda *_: None)


def summary(table: pd.DataFrame) -> str:
    kept = int((table["shape"] != OUTLINED).sum())
    note = f" Boxes kept, with the reason in the column shape: {kept:,}."
    return f"Outlined: {len(table) - kept:,}.{note * bool(kept)}"


def _outlined(
    table: pd.DataFrame,
    names: np.ndarray,
    places: Mapping[str, Georeference | None],
    open: Callable[[str], Scene],
    device: str,
    progress: OnDone,
) -> pd.DataFrame:
    check_installed()
    boxes, done = table[CORNERS].to_numpy(float), 0
    found, in_metres = np.empty((len(table), 3), object), np.full((len(table), 4), np.nan)
    for name, rows in pd.Series(names).groupby(names).indices.items():
        with closing(open(name)) as scene:
            for some, outlines in _crop_by_crop(scene, boxes[rows], device):
                found[rows[some]] = list(map(astuple, outlines))
                progress(done := done + len(some), len(table))
        if place := places[name]:
            in_metres[rows] = measures(shapely.from_wkt(found[rows, 0]), place)

    in_pixels, columns = measures(shapely.from_wkt(found[:, 0])), dict[str, np.ndarray]()
    if any(places.values()):
        columns |= dict(zip(IN_METRES, in_metres.T.round(2), strict=False))
    if not all(places.values()):
        columns |= dict(zip(IN_PIXELS, in_pixels.T.round(1), strict=False))
    return table.drop(columns=OF_THE_BOX, errors="ignore").assign(
        **columns,
        heading=np.where(np.isnan(in_metres[:, 3]), in_pixels[:, 3], in_metres[:, 3]),
        shape=pd.array(found[:, 1], "str"),
        mask_score=found[:, 2].astype(float),
        **{OUTLINE: pd.array(found[:, 0], "str")},
    )


def _crop_by_crop(
    scene: Scene, boxes_xyxy: np.ndarray, device: str
) -> Iterator[tuple[list[int], list[Outline]]]:
    """Rows and their outlines."""
    bounds = scene.bounds
    inside, crops = boxes_xyxy.clip(bounds[:2] * 2, bounds[2:] * 2), defaultdict(list)
    for row, box in enumerate(inside):
        if np.abs(box - boxes_xyxy[row]).max() > CUT_OFF:
            yield [row], [kept_box(boxes_xyxy[row], "it leaves the image")]
        elif (box[2:] - box[:2]).max() < SHORTEST:
            yield [row], [kept_box(boxes_xyxy[row], "it has too few pixels")]
        else:
            crops[crop_for(box, bounds)].append(row)
    for crop, rows in sorted(crops.items()):
        yield rows, outlines_in(scene, crop, inside[rows].tolist(), device)
