"""Point layers as labels, and their scoring by distance."""

import json

import numpy as np
import pytest
import shapely

from hyrs.analysis.matching import NO_MATCH, match
from hyrs.data.labels.layouts import NoDataset, read_split
from tests.data.labelled import BOX, coco, layer, on_ground, put, scene
from tests.helpers import UTM, run_cli


def spot(x, y):
    return shapely.Point(UTM["transform"] @ (x, y))


def points_in(path, split="all", **options):
    found = read_split(path, split, **options)
    return sorted(
        (name, *(box.reshape(2, 2).mean(axis=0) + sample.area[:2]).round().tolist(), is_point)
        for sample in found.samples
        for labels in [sample.labels]
        for box, name, is_point in zip(
            labels.boxes_xyxy, labels.names, labels.is_point, strict=True
        )
    )


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_each_point_is_an_object_even_on_the_edge(tmp_path, suffix):
    scene(tmp_path / "s.tif")
    several = [[spot(0.01, 0.01), spot(99.99, 50)], [spot(30, 40), spot(500, 500)]]
    layer(tmp_path / f"l{suffix}", list(map(shapely.MultiPoint, several)), label="tree")
    expected = [("tree", 0, 0, True), ("tree", 30, 40, True), ("tree", 100, 50, True)]
    assert points_in(tmp_path) == expected


def test_a_point_on_the_seam_of_two_tiles_is_in_one(tmp_path):
    scene(tmp_path / "s.tif", (2000, 100))
    layer(tmp_path / "l.geojson", [spot(1000, 50), spot(20, 50)], label="tree")
    assert points_in(tmp_path) == [("tree", 20, 50, True), ("tree", 1000, 50, True)]


def test_an_object_with_a_polygon_and_a_point_counts_once(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "a.geojson", [BOX])
    layer(tmp_path / "b.geojson", [spot(20, 30), spot(80, 80)])
    layer(tmp_path / "c.geojson", [spot(40, 30)], label="swimmer")
    expected = [("pool", 30, 30, False), ("pool", 80, 80, True), ("swimmer", 40, 30, True)]
    assert points_in(tmp_path) == expected


def test_a_name_is_given_to_the_points_and_not_to_the_study_area(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "s.geojson", [spot(20, 30)], name="T-001")
    layer(tmp_path / "area.geojson", [[0, 0, 99, 99]], owner="City")
    with pytest.raises(NoDataset, match="--only NAME"):
        read_split(tmp_path, "all")
    for path in (tmp_path, tmp_path / "s.geojson"):
        assert points_in(path, called="tree") == [("tree", 20, 30, True)]


def test_a_name_does_not_turn_other_layers_into_labels(tmp_path):
    scene(tmp_path / "s.tif")
    coco(tmp_path / "labels.json", {"s.tif": [(BOX, "pool")]})
    layer(tmp_path / "area.geojson", [[0, 0, 99, 99]], owner="City")
    assert points_in(tmp_path, called="pool") == [("pool", 30, 30, False)]


def test_a_point_that_is_not_scored_excuses_only_what_no_other_claims(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "l.geojson", [spot(20, 20), spot(26, 20)], label="tree")
    (sample,) = read_split(tmp_path, "all").samples
    labels = sample.labels.ignoring(np.array([True, False]))
    boxes = np.array([[x - 5, 15, x + 5, 25] for x in (14, 21, 40)], np.float32)
    found = match(boxes, np.zeros(3, int), labels, ["tree"], sample.open().georeference)
    assert found[:, 1].tolist() == [0, 1, NO_MATCH]


def test_points_are_scored_in_metres_and_the_report_says_so(tmp_path, capsys):
    (data := tmp_path / "data").mkdir()
    scene(data / "s.tif")  # At 0.5 m.
    layer(data / "s.geojson", [spot(20, 20), spot(60, 20), spot(60, 80)], height=3)
    centres = [(27, 20), (21, 20), (70, 20), (60, 80)]  # 3.5 m off, a duplicate, 5 m off, right.
    rows = [f"s.tif,tree,0.9,{x - 9},{y - 9},{x + 9},{y + 9}" for x, y in centres]
    found = put(tmp_path / "found.csv", "\n".join(["image,label,score,x1,y1,x2,y2", *rows]))
    command = "evaluate", "--detections", found, "--data", data, "--split", "all", "--only", "tree"

    assert run_cli(*command) == 0
    assert "scored by distance, within 4 m" in capsys.readouterr().out
    for within, right in ((4, 2), (6, 3)):
        assert run_cli(*command, "--within", within, "--json") == 0
        metrics = json.loads(capsys.readouterr().out)["full"]
        assert metrics["F1"] == pytest.approx(200 * right / 7)
        assert metrics["Points matched within (m)"] == within


def test_options_that_do_not_fit_the_labels(tmp_path, capsys):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "s.geojson", [on_ground(BOX)])
    command = "evaluate", "--data", tmp_path, "--split", "all"
    for options, message in (
        (("--only", "tree"), "no label of tree. It has: pool."),
        (("--within", 5), "is for labels that are points"),
        (("--within", 0), "must be above 0"),
    ):
        assert run_cli(*command, *options) == 1
        assert message in capsys.readouterr().err
