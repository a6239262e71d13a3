"""Lessons on top of the default model."""

import json

import numpy as np
import pytest
from PIL import Image

import hyrs
from hyrs.config import WEIGHTS
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import to_coco
from hyrs.geometry.overlap import iou
from hyrs.paths import model_dir
from tests.helpers import TANKS, boxes_of, run_cli, tanks, yard


def taught_from(folder, images, effort=0.15):
    """Each image comes with its boxes and their name."""
    samples = {}
    for number, (image, boxes, name) in enumerate(images):
        image.save(path := folder / f"{number}.png")
        samples[path.name] = Sample(
            path, Labels.of((b, name, 0) for b in boxes), path.name, image.size
        )
    (folder / "labels.json").write_text(to_coco(samples))
    assert run_cli("teach", "--data", folder, "--out", folder / "m", "--effort", effort) == 0
    return folder / "m"


def hits(truth, boxes):
    return int((iou(np.array(truth)[:, None], boxes) > 0.5).any(axis=1).sum())


def test_large_objects_are_learned_and_sought_at_their_own_scale(tmp_path):
    def enlarged(seed):
        image, crosses, _ = yard(seed)
        return image.resize((3 * image.width, 3 * image.height)), 3 * np.array(crosses), "cross"

    student = hyrs.load(taught_from(tmp_path, map(enlarged, (0, 1)), 0.25))
    (image, crosses, _), config = enlarged(2), student.network.config
    found = student.detect(np.array(image)).query("label == 'cross'")
    assert (hits(crosses, boxes_of(found, "cross")), len(found)) == (6, 6)
    assert found["scale"].tolist() == pytest.approx([config.class_scales[0].scale] * 6)
    assert config.class_scales[0].scale <= 0.5
    assert config.training["outcomes"][0]["held_out"] == 12
    assert "cross" not in set(student.detect(np.array(image), hyrs.Thresholds(score=0.99))["label"])
    assert hits(TANKS, boxes_of(student.detect(tanks()))) == 9


def test_a_class_that_the_parent_finds_is_left_as_it_was(tmp_path, capsys):
    model = taught_from(tmp_path, [(Image.fromarray(tanks()), TANKS, "storage tank")] * 2, 0.05)
    assert "storage tank: left as it was. On 18 held-out labels" in capsys.readouterr().err
    assert (model / WEIGHTS).read_bytes() == (model_dir("aerial") / WEIGHTS).read_bytes()


def test_boxes_that_are_not_objects_do_not_come_back(tmp_path):
    image = yard(0)[0]
    before = boxes_of(hyrs.load().detect(np.array(image)), "unknown")
    assert len(before) >= 6
    student = hyrs.load(taught_from(tmp_path, [(image, before, "background")]))
    assert hits(before, student.detect(np.array(image))[["x1", "y1", "x2", "y2"]].to_numpy()) == 0
    assert hits(TANKS, boxes_of(student.detect(tanks()))) == 9
    assert json.loads((tmp_path / "m/model.json").read_text())["rejections"]["rejected"] >= 6
