import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import hyrs
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.metrics import measure
from hyrs.analysis.storage import load_runs
from hyrs.config import WEIGHTS, read_config
from hyrs.data.imagery.synthetic import synthetic_scene
from hyrs.data.labels.layouts import read_split
from hyrs.evaluation import defined, run_on
from hyrs.geometry.overlap import iou
from hyrs.paths import ASSETS, METRICS, SCENE_RUN, VAL_RUN, file_digest
from tests.helpers import boxes_of

MODELS = "aerial", "nwpu-8", "nwpu-10"
each_model = pytest.mark.parametrize("model", MODELS)


def assert_same_detections(stored, image, live, live_image):
    """Clear detections have a twin. Precision differs between machines, so few are identical."""
    rows = np.flatnonzero(decide(stored, Thresholds(score=0.5)).detected & (stored.image == image))
    others = np.flatnonzero(live.image == live_image)
    twins = iou(stored.boxes_xyxy[rows, None], live.boxes_xyxy[others]) > 0.85
    for column in ("top_score", "objectness", "radius"):
        twins &= np.abs(getattr(stored, column)[rows, None] - getattr(live, column)[others]) < 0.06
    assert twins.any(axis=1).sum() >= int(0.85 * len(rows))
    return len(rows)


@pytest.fixture
def live_runs(real_data):
    return detect_on_val(real_data)


@cache
def detect_on_val(data):
    """The models share one pass of the backbone."""
    runs = run_on([hyrs.load(name).network for name in MODELS], read_split(data, "val").samples)
    return dict(zip(MODELS, runs, strict=True))


@each_model
def test_the_val_run_is_the_live_models(live_runs, model):
    stored = load_runs(ASSETS / model / VAL_RUN)
    for variant, run in live_runs[model].items():
        # A further pass can hang on a score that differs between machines.
        assert [replace(image, scales=()) for image in run.images] == [
            replace(image, scales=()) for image in stored[variant].images
        ]
        assert (
            sum(assert_same_detections(stored[variant], n, run, n) for n in range(0, 130, 22)) > 10
        )


@each_model
def test_the_scene_run_is_the_live_models(model):
    stored = load_runs(ASSETS / model / SCENE_RUN)
    for variant, run in hyrs.load(model).runs(synthetic_scene()).items():
        assert assert_same_detections(stored[variant], 0, run, 0) > 5


@each_model
def test_the_recorded_metrics_are_the_runs(model):
    recorded = json.loads((ASSETS / model / METRICS).read_text())["metrics"]
    for variant, run in load_runs(ASSETS / model / VAL_RUN).items():
        assert defined(measure(run, Thresholds().ranked())) == pytest.approx(recorded[variant])


@pytest.mark.parametrize(
    ("model", "floors"),
    [
        ("aerial", {"mAP": 92}),
        ("nwpu-8", {"mAP": 94, "U-Recall@20": 65, "U-Recall@100": 80, "Unknown AP": 40}),
        ("nwpu-10", {"Previously known mAP": 94, "Currently known mAP": 92, "mAP": 94}),
    ],
)
def test_accuracy_on_val(live_runs, model, floors):
    metrics = measure(live_runs[model]["full"], Thresholds().ranked())
    assert {
        name: metrics[name] for name, floor in floors.items() if not metrics[name] >= floor
    } == {}
    recorded = json.loads((ASSETS / model / METRICS).read_text())["metrics"]["full"]
    assert metrics["mAP"] == pytest.approx(recorded["mAP"], abs=1)


def test_nwpu_10_is_an_increment_of_nwpu_8_and_still_flags_unknowns():
    parent, child = (read_config(ASSETS / name) for name in ("nwpu-8", "nwpu-10"))
    assert child.training["parent"] == file_digest([ASSETS / "nwpu-8" / WEIGHTS])
    assert child.classes == (*parent.classes, "tennis court", "vehicle")
    assert decide(load_runs(ASSETS / "nwpu-10" / VAL_RUN)["full"], Thresholds()).unknown.sum() > 50


def test_the_default_model_boxes_moored_ships_singly(real_folder):
    (marina,) = (s for s in read_split(real_folder("dota"), "all").samples if "P0706" in s.name)
    found, ships = hyrs.load().detect(marina.path), marina.labels.only(["ship"]).boxes_xyxy
    assert (iou(ships[:, None], boxes_of(found, "ship")).max(axis=1) > 0.5).mean() > 0.6
    assert len(boxes_of(found, "harbor")) <= 10


def test_the_assets_stay_small():
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) <= 75e6
