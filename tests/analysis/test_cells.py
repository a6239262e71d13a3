import numpy as np
import pandas as pd
import pytest
import shapely

from hyrs.analysis import cells
from hyrs.analysis.detections import CORNERS, RunImage
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import ArrayScene


def image(name, x, y, side=400, metres=1.0):
    """Whose top left corner is x metres east and y south of a point in UTM."""
    transform = metres, 0, 500_000 + x, 0, -metres, 4_000_000 - y
    place = Georeference.measured(transform, "EPSG:32633", (side, side))
    return RunImage(name, side, side, georeference=place)


def cut(images, data=None, side=100):
    data = data or [shapely.box(0, 0, i.width, i.height) for i in images]
    return cells.Cells({g.image: g for g in cells.grounds_of(images, data, 20)}, side)


def table(name, boxes, label="pool"):
    return pd.DataFrame(np.reshape(boxes, (-1, 4)), columns=CORNERS).assign(image=name, label=label)


def sightings(images, centres, half=6):
    """The part of each object that each image shows, and which object it is."""
    tables = []
    for i in images:
        metres, _, east, _, _, north = i.georeference.transform
        origin = np.tile([east - 500_000, 4_000_000 - north], 2)
        boxes = ((np.c_[centres - half, centres + half] - origin) / metres).clip(0, i.width)
        shown = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        tables.append(table(i.name, boxes[shown]).assign(object=np.flatnonzero(shown)))
    return pd.concat(tables)


def test_an_object_on_a_border_or_a_corner_is_in_one_cell():
    grid = cut([RunImage("a", 400, 400)])
    boxes = table("a", [[90, 90, 110, 110], [0, 0, 4, 4], [396, 396, 400, 400], [95, 10, 105, 20]])
    assert grid.of(boxes).tolist() == [5, 0, 15, 1]
    assert grid.of(table("other", [0, 0, 4, 4])).tolist() == [cells.OUTSIDE]
    assert grid.counts(boxes[:0], ["pool"]).sum() == 0


@pytest.mark.parametrize(
    ("corners", "metres"),
    [
        ([(0, 0), (300, 0), (0, 300), (300, 300)], 1),
        ([(0, 0), (400, 0), (0, 400), (400, 400)], 1),
        ([(0, 0), (0, 0)], 1),
        ([(0, 0), (250, 120)], 0.5),
    ],
    ids=["overlapping", "abutting", "two years", "finer"],
)
def test_an_object_in_several_images_counts_once(corners, metres):
    images = [image(str(n), *xy, metres=metres if n else 1) for n, xy in enumerate(corners)]
    spots = np.argwhere(np.ones((26, 26))) * 30 + 10  # Some lie on each seam.
    seen = sightings(images, spots + np.random.default_rng(0).uniform(-5, 5, spots.shape))
    grid = cut(images)
    joined = grid.joined(seen, seen, images)
    assert len(seen) > seen["object"].nunique()
    assert sorted(joined["object"][grid.of(joined) >= 0]) == sorted(set(seen["object"]))


def test_a_piece_at_a_seam_counts_if_the_other_image_has_no_box_of_its_class_there():
    images = [image("west", 0, 0), image("east", 400, 0)]
    west = [table("west", [390, 10, 400, 30]), table("west", [390, 110, 400, 130], "car")]
    boxes = pd.concat([*west, table("east", [[0, y, 10, y + 20] for y in (10, 28, 110)])])
    assert cut(images).joined(boxes, boxes, images)["y1"].tolist() == [10, 110, 28, 110]


def test_a_second_year_of_a_tile_has_no_cells_and_pictures_with_no_place_all_do():
    assert set(cut([image("2018", 0, 0), image("2020", 0, 0)]).table["image"]) == {"2018"}
    assert len(cut([RunImage("a", 400, 400), RunImage("b", 400, 400)])) == 32


def test_empty_ground_is_not_drawn_and_a_later_image_fills_it():
    pixels = np.ones((400, 400), np.float32)
    pixels[:, 160:] = np.nan
    data = cells.filled(ArrayScene(pixels))
    assert 160 <= data.bounds[2] <= 172
    assert cut([RunImage("a", 400, 400)], [data]).table["x2"].max() == 200
    both = cut([image("a", 0, 0), image("b", 0, 0)], [data, shapely.box(0, 0, 400, 400)])
    assert both.table["area"].sum() == pytest.approx(400**2)
    assert (both.of(table("b", [[300, 10, 320, 30], [10, 10, 30, 30]])) >= 0).tolist() == [1, 0]
    assert cells.filled(ArrayScene(pixels * np.nan)).is_empty


def test_a_duplicate_and_a_wrong_class_are_false_alarms():
    box, other = [10, 10, 30, 30], [50, 50, 70, 70]
    detections = pd.concat([table("a", [box, box]), table("a", other, "car")])
    counts = cut([RunImage("a", 400, 400)]).compare(
        detections, table("a", [box, other]), ["pool", "car"]
    )
    assert counts.sum(axis=2).tolist() == [[2, 2, 1, 1], [1, 0, 0, 0]]
