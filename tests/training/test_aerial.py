"""Building a general model, from a generated corpus."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import hyrs
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import to_coco
from hyrs.geometry.overlap import iou
from hyrs.model.proposals.dense import Dense, cell_points
from hyrs.training.aerial import build
from hyrs.training.aerial.corpus import Corpus
from hyrs.training.aerial.cutouts import cut_out, paste_rows
from hyrs.training.aerial.scenes import Scenes
from hyrs.training.proposer.points import assign_points, covered, output_loss
from hyrs.training.views.roles import Role
from tests.helpers import yard

CORPUS = """
classes = ["ship", "vehicle"]
synonyms = {vehicle = ["cross"]}
[sources]
yards = {path = "yards", views = 8, zoom = [0.7, 1.2], windows = 1, side = 336, segmented = 0.5}
bare = {path = "yards", split = "unlabelled", views = 3, zoom = [1, 1], unlabelled = ["vehicle"]}
"""


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    pytest.importorskip("transformers")
    root, (image, crosses, rings) = tmp_path_factory.mktemp("corpus"), yard(0)
    (root / "yards").mkdir()
    image.save(path := root / "yards" / "0.png")
    labels = Labels.of([*((b, "Cross", 0) for b in crosses), *((b, "ring", 0) for b in rings[:2])])
    (root / "yards/labels.json").write_text(
        to_coco({"0": Sample(path, labels, "0.png", image.size)})
    )
    (root / "corpus.toml").write_text(CORPUS)
    return Scenes(Corpus.read(root / "corpus.toml"), root)


def test_labels_become_classes_or_objects_and_sam_finds_the_rest(scenes):
    (view,) = scenes.segmented["yards"]
    assert set(view.classes[view.roles == Role.KNOWN]) == {1}
    assert Role.OBJECT in view.roles
    outlined = view.boxes_xyxy[np.isin(view.roles, (Role.FOUND, Role.LIKELY))]
    rings = Labels.of((box, "ring", 0) for box in yard(0)[2][2:])
    (window,) = scenes.corpus.windows(scenes.samples["yards"], "yards")
    rings = rings.within(window.window)
    assert (iou(rings.boxes_xyxy[~rings.difficult, None], outlined).max(axis=1) > 0.5).sum() >= 2
    assert len(scenes.sprites["vehicle"]["yards"]) >= 3


def test_a_build_gives_a_model_that_records_its_sources(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "CALIBRATION_VIEWS", 4)
    build.build(scenes, tmp_path / "m", build.Build(["bare"], 0.001), torch.device("cpu"))
    assert hyrs.load(tmp_path / "m").classes == ("ship", "vehicle")
    training = json.loads((tmp_path / "m/model.json").read_text())["training"]
    assert (training["sources"], training["views"]) == ({"yards": 1}, 8)


def test_the_built_in_corpus_keeps_the_test_scene_out():
    corpus = Corpus.read()
    assert corpus.sources["dota"].without == ("P0706.png",)
    assert [corpus.class_of(n) for n in ("small-vehicle", "plane", "pool")] == [
        "vehicle",
        "airplane",
        None,
    ]


def test_pasted_objects_lie_exactly_in_their_boxes():
    pixels, logits = np.zeros((60, 60, 3), np.uint8), np.full((60, 60), -1.0)
    pixels[24:36, 10:50], logits[24:36, 10:50] = 250, 1
    sprite = cut_out(pixels, logits, np.array([10, 24, 50, 36]))
    assert sprite.size == (12, 40)
    image, occupied = Image.new("RGB", (400, 400), (40, 40, 40)), np.array([[0, 0, 120, 400.0]])
    boxes = paste_rows(image, [sprite], 40, occupied, np.random.default_rng(1), tight=True)
    assert len(boxes) > 10
    assert boxes[:, 0].min() > 110
    for x1, y1, x2, y2 in boxes.astype(int):
        assert np.asarray(image)[(y1 + y2) // 2, (x1 + x2) // 2].min() > 120


def test_a_small_object_wins_its_points_and_right_answers_cost_least():
    points, boxes = cell_points(6, 6, 14), torch.tensor([[0, 0, 84, 84.0], [35, 35, 42, 42]])
    targets = assign_points(points, boxes, torch.tensor([0, 1]), 7)
    assert targets.classes[5 * 12 + 5] == 1
    assert targets.classes[3 * 12 + 3] == 0
    assert covered(boxes[1:], 12, 7).nonzero().tolist() == [[5 * 12 + 5]]
    is_its = targets.classes[:, None] == torch.arange(2)
    right = Dense(
        targets.boxes_xyxy, torch.where(is_its & (targets.offset < 0.5)[:, None], 2.0, -4)
    )
    wrong = (
        replace(right, boxes_xyxy=right.boxes_xyxy + 10),
        replace(right, logits=right.logits.flip(1)),
    )
    best, *others = (output_loss(d, targets, is_its, torch.ones(1), 2) for d in (right, *wrong))
    assert best < 0.5 * min(others)
