"""From points to boxes."""

import numpy as np
import pytest
import shapely

from hyrs.analysis.detections import CORNERS
from hyrs.data.imagery.scene import ArrayScene
from hyrs.data.labels.boxes import PLAIN, Labels, as_points
from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import iou
from hyrs.points import boxed
from hyrs.points.candidates import Candidates
from hyrs.points.click import box_at
from hyrs.project import Project
from tests.data.labelled import layer
from tests.helpers import UTM, run_cli, tanks, toy_image, write_raster

BLANK = ArrayScene(np.zeros((200, 200, 3), np.uint8))


def sample_with(path, points):
    labels = Labels.of((box, "thing", PLAIN) for box in as_points(np.array(points, float)))
    return Sample(path, labels, path.name, (336, 308), 0.5)


def test_a_click_takes_the_proposal_of_its_class_s_size():
    boxes = np.array([[90, 90, 110, 110], [60, 60, 140, 140], [0, 0, 20, 20]], float)
    proposals = Candidates(boxes, np.array([0.5, 0.4, 0.9]))
    assert box_at(BLANK, (101, 99), proposals, device=None).tolist() == [90, 90, 110, 110]
    assert box_at(BLANK, (101, 99), proposals, 70, device=None).tolist() == [60, 60, 140, 140]
    assert box_at(BLANK, (195, 50), proposals, 30, device=None).tolist() == [180, 35, 200, 65]


def test_a_click_finds_an_object_that_no_model_proposed(extra):
    image, boxes = toy_image(0)
    for box in np.array(boxes, float):
        click = box.reshape(2, 2).mean(axis=0) + 3
        assert iou(box_at(ArrayScene(np.array(image)), click, Candidates.none()), box) > 0.85


def test_points_become_their_objects_boxes_without_the_extra(tmp_path, detector, no_extra):
    path = write_raster(tmp_path / "s.tif", tanks(), **UTM)
    found = detector.detect(path)
    truth = found.loc[found["label"] == "storage tank", CORNERS].to_numpy()
    points = truth.reshape(-1, 2, 2).mean(axis=1) + np.array([3, -2])
    (sample,) = boxed([sample_with(path, points)], "nwpu-8", tell=(notes := []).append)
    assert len(truth) == 9
    assert iou(sample.labels.boxes_xyxy, truth).min() > 0.7
    assert "became boxes: 9," in notes[0]


def test_on_blank_ground_the_spacing_gives_the_size(tmp_path, no_extra):
    path = write_raster(tmp_path / "s.tif", np.full((308, 336, 3), 90, np.uint8), **UTM)
    (sample,) = boxed([sample_with(path, [(50, 50), (70, 50), (90, 50)])], "nwpu-8")
    assert sample.labels.boxes_xyxy[1] == pytest.approx([60, 40, 80, 60], abs=0.2)


def test_imported_points_are_stored_as_boxes(tmp_path, own_home, no_extra, capsys):
    path = write_raster(tmp_path / "s.tif", tanks(), **UTM)
    layer(tmp_path / "s.geojson", [shapely.Point(UTM["transform"] @ (59, 58))], height=12)
    project = Project.create([path], model="nwpu-8")
    project.imagery.identify("s.tif")
    assert run_cli("labels", "--import", tmp_path / "s.geojson", "--only", "silo") == 0
    assert capsys.readouterr().out.split() == ["1", "silo"]
    assert iou(project.labels()[CORNERS].to_numpy()[0], np.array([31, 34, 84, 85])) > 0.8
