"""A harbour whose ships are known, a detector that errs on them, and a user who does not."""

import numpy as np
import pandas as pd
import rasterio

from hyrs.analysis.detections import CORNERS
from hyrs.project import Project
from tests.helpers import UTM, known, write_raster
from tests.project.fabricated import MODEL, store_run

SIDE = 800
_spots = np.random.default_rng(0).permutation(np.argwhere(np.ones((20, 20))) * 40.0 + 8)
_boxes = np.c_[_spots, _spots + 24]
SHIPS, FALSE = _boxes[:200], _boxes[200:220]
DETECTED = np.r_[SHIPS[:150], FALSE]


def tile(path, seed=0, side=SIDE, east=0, south=0, objects=()):
    """A GeoTIFF of water, `east` and `south` pixels from the first."""
    pixels = np.random.default_rng(seed).integers(0, 12, (side, side, 3), np.uint8)
    pixels += np.array([20, 60, 90], np.uint8)
    for x1, y1, x2, y2 in np.asarray(objects, int):
        pixels[y1 + 4 : y2 - 4, x1 + 2 : x2 - 2] = 215
    path.parent.mkdir(parents=True, exist_ok=True)
    place = UTM["transform"] @ rasterio.Affine.translation(east, south)
    return write_raster(path, pixels, **(UTM | {"transform": place}))


def harbour(folder):
    project = Project.create([tile(folder / "harbour.tif", objects=SHIPS).parent], model=MODEL)
    store_run(project, "harbour.tif", [known(box, 0.8) for box in DETECTED])
    return project


def check(survey, cells):
    ships = pd.DataFrame(SHIPS, columns=CORNERS).assign(image="harbour.tif")
    for _ in range(cells):
        cell = survey.next_cell()
        shown, truth = survey.shown(cell), survey.inside(cell, ships)[CORNERS].to_numpy().tolist()
        boxes = shown[CORNERS].to_numpy().tolist()
        with survey.project.edit("Corrected") as edit:
            edit.reject(shown.loc[[box not in truth for box in boxes]])
            for box in (box for box in truth if box not in boxes):
                edit.add(cell.image, box, survey.classes()[0])
        survey.finish(cell)
