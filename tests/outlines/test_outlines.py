"""Crops, polygons and their measures, and then all of them with SAM."""

import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from rasterio import Affine
from shapely.affinity import rotate

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.analysis.run import RunImage
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import ArrayScene
from hyrs.errors import HyrsError
from hyrs.model.sam import Sam
from hyrs.outlines import OUTLINE, outlined_table, segmenter, summary
from hyrs.outlines.crops import Crop, crop_for
from hyrs.outlines.measures import measures
from hyrs.outlines.polygons import OUTLINED, Outline, outline_of
from hyrs.outlines.worker import Worker
from tests.helpers import UTM

CROP = Crop(128, (1000, 0, 1128, 128))


def hull(x, y, heading):
    """60 by 16 px, turned clockwise from the top of the picture."""
    return rotate(shapely.box(x - 8, y - 30, x + 8, y + 30), heading)


def placed(transform, crs):
    return Georeference.measured(tuple(transform)[:6], crs, (256, 256))


def logits_of(shape):
    x, y = np.meshgrid(np.arange(128) + 1000.5, np.arange(128) + 0.5)
    distance = shapely.distance(shape.boundary, shapely.points(x, y))
    return np.where(shapely.contains_xy(shape, x, y), distance, -distance)


@pytest.mark.parametrize("bounds", [(0, 0, 3000, 2000), (-300, -70, 900, 100), (0, 0, 90, 50)])
def test_every_box_lies_in_its_crop(bounds):
    rng = np.random.default_rng(0)
    for _ in range(300):
        centre, half = rng.uniform(bounds[:2], bounds[2:]), np.exp(rng.uniform(0, 6, 2))
        box = np.r_[centre - half, centre + half].clip(bounds[:2] * 2, bounds[2:] * 2)
        window = shapely.box(*crop_for(box, bounds).window)
        assert window.covers(shapely.box(*box))
        assert shapely.box(*bounds).covers(window)


def test_a_dense_scene_needs_few_crops():
    boxes = [(x, y, x + 40, y + 40) for x in range(0, 960, 20) for y in range(0, 960, 20)]
    assert len({crop_for(box, (0, 0, 1024, 1024)) for box in boxes}) == 25


def test_an_outline_follows_its_mask_between_pixels():
    shape = hull(1060.3, 61.7, 30)
    outline = outline_of(logits_of(shape), 0.9, CROP, shape.bounds)
    assert outline.shape == OUTLINED
    assert shapely.from_wkt(outline.wkt).symmetric_difference(shape).area < 0.02 * shape.area


@pytest.mark.parametrize(
    ("mask", "score", "cause"),
    [
        (shapely.box(1100, 100, 1120, 120), 0.9, "no mask"),
        (shapely.box(1020, 20, 1060, 60), 0.2, "the mask is doubtful"),
        (shapely.box(1020, 20, 1120, 60), 0.9, "the mask spills out"),
        (shapely.box(1030, 30, 1040, 40), 0.9, "the mask is too small"),
        (shapely.box(1020, 20, 1060, 35) | shapely.box(1020, 45, 1060, 60), 0.9, "in pieces"),
    ],
)
def test_a_poor_mask_leaves_the_box(mask, score, cause):
    outline = outline_of(logits_of(mask), score, CROP, (1020, 20, 1060, 60))
    assert outline.shape.startswith("box: ")
    assert outline.shape.endswith(cause)
    assert shapely.from_wkt(outline.wkt).equals(shapely.box(1020, 20, 1060, 60))


@pytest.mark.parametrize(
    ("place", "metres", "heading"),
    [
        (None, 1, 30),
        (placed(UTM["transform"], UTM["crs"]), 0.5 / 0.9996, 30),
        (placed(UTM["transform"] @ Affine.rotation(100), UTM["crs"]), 0.5 / 0.9996, 130),
        (placed(UTM["transform"] @ Affine.scale(1, -1), UTM["crs"]), 0.5 / 0.9996, 150),
        (placed(Affine(1, 0, 0, 0, -1, 8_399_738), "EPSG:3857"), 0.501, 30),  # At 60 degrees.
    ],
)
def test_measures_are_true_on_the_ground(place, metres, heading):
    (found,) = measures(np.array([hull(100, 100, 30)]), place)
    assert found == pytest.approx([960 * metres**2, 60 * metres, 16 * metres, heading], rel=3e-3)


def test_without_the_extra_the_error_names_it(no_extra):
    with pytest.raises(HyrsError, match=r"hyrs\[outlines\]"):
        outlined_table(pd.DataFrame(columns=CORNERS), ArrayScene(np.zeros((9, 9))))


def test_no_detections_give_the_columns_and_need_no_model(extra, monkeypatch):
    monkeypatch.delattr(segmenter, "loaded")
    table = outlined_table(pd.DataFrame(columns=CORNERS), ArrayScene(np.zeros((9, 9))))
    assert {"area_px", "length_px", "width_px", "heading", "shape", OUTLINE} <= set(table)


def test_slanted_objects_are_measured_from_one_encoding(extra, monkeypatch):
    hulls = [hull(60, 60, 30), hull(150, 70, 120), hull(90, 130, 60)]
    image = np.random.default_rng(0).integers(30, 60, (180, 250, 3), np.uint8)
    image[shapely.contains_xy(shapely.union_all(hulls), *np.indices((180, 250))[::-1] + 0.5)] = 255
    scene = ArrayScene(image, placed(UTM["transform"], UTM["crs"]))
    boxes = pd.DataFrame([*shapely.bounds(hulls), (230, 9, 290, 50), (5, 5, 7, 7)], columns=CORNERS)
    encodings, encode = [], Sam.encode
    monkeypatch.setattr(Sam, "encode", lambda *given: encodings.append(1) or encode(*given))

    first = outlined_table(boxes[:1], scene)
    table = outlined_table(boxes.assign(width_m=1.0, height_m=1.0), scene)
    assert len(encodings) == 1
    assert table["heading"][:3].tolist() == pytest.approx([30, 120, 60], abs=2)
    assert table["length_m"][:3].tolist() == pytest.approx([30] * 3, abs=1.2)
    assert table["width_m"][:3].tolist() == pytest.approx([8] * 3, abs=1.2)
    assert table["area_m2"][:3].tolist() == pytest.approx([240] * 3, rel=0.12)
    assert table["shape"][3:].tolist() == ["box: it leaves the image", "box: it has too few pixels"]
    assert "height_m" not in table
    assert summary(table).startswith("Outlined: 3. Boxes kept")

    monkeypatch.delattr(segmenter, "loaded")
    pd.testing.assert_frame_equal(outlined_table(boxes, scene), table)
    assert first[OUTLINE][0] == table[OUTLINE][0]


def test_a_worker_gives_what_is_ready_and_outlines_each_box_once(extra, monkeypatch):
    asked, release = [], threading.Event()

    def slowly(scene, crop, boxes, device):
        release.wait()
        asked.extend(boxes)
        return [Outline(shapely.box(*box).wkt, OUTLINED, 1) for box in boxes]

    def finished(found):
        deadline = time.monotonic() + 30
        while worker.is_busy and time.monotonic() < deadline:
            time.sleep(0.01)
        return worker.outlined(found).table

    monkeypatch.setattr("hyrs.outlines.table.outlines_in", slowly)
    table = pd.DataFrame([(x, 0, x + 10.0, 5 + x) for x in range(90, 0, -1)], columns=CORNERS)
    table = table.astype(float).assign(image="a", label="pool").set_axis(range(100, 190))
    found = Detections(table, (RunImage("a", 200, 200),), ("pool",))
    worker = Worker(lambda name: ArrayScene(np.zeros((200, 200))), "cpu")

    assert worker.outlined(replace(found, table=table[:5])).table[OUTLINE].isna().all()
    release.set()
    assert finished(found)[OUTLINE].notna().tolist() == [True] * 5 + [False] * 85
    done = finished(found)
    assert done["area_px"].tolist() == (10 * table["y2"]).tolist()
    assert done.index.equals(table.index)
    assert len(asked) == 90
