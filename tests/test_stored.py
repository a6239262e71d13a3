"""A generated file of each stored format. Never write one again: add a file for a new version."""

import shutil
from pathlib import Path

import pytest
import torch

import hyrs
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.metrics import measure
from hyrs.analysis.storage import load_runs
from hyrs.analysis.table import detection_table
from hyrs.paths import home_dir
from hyrs.project.store import LabelStore
from hyrs.training.bank import Bank
from tests.helpers import square, tanks

STORED = Path(__file__).parent / "stored"


def test_a_model_of_format_1(tmp_path):
    """Each of its tensors counts 1, 2, 3, 4 sixty-fourths, over and over."""
    shutil.unpack_archive(STORED / "model-1.zip", tmp_path)
    detector = hyrs.load(tmp_path, "cpu")
    assert (detector.classes, detector.network.config.new_classes) == (("ship", "pool"), ("pool",))
    for tensor in detector.network.parameters():
        assert torch.equal(64 * tensor.flatten(), torch.arange(tensor.numel()) % 4 + 1.0)
    assert Bank.load(tmp_path, torch.device("cpu")).classes.tolist() == [0, 1, -1]
    assert "label" in detector.detect(tanks()[:60, :60])


def test_a_run_of_format_1():
    run = load_runs(STORED / "run-1.parquet")["full"]
    table = detection_table(run, decide(run, Thresholds())).set_index("label")
    assert table.loc["ship", ["score", "x2", "width_m"]].tolist() == [0.75, 10, 5]
    assert table.loc["unknown", ["objectness", "true_class"]].tolist() == [0.875, "pool"]
    assert measure(run, Thresholds())["U-Recall@10"] == pytest.approx(100)


def test_labels_of_format_1(own_home):
    home_dir().mkdir()
    shutil.copy(STORED / "labels-1.sqlite", home_dir() / "labels.sqlite")
    store = LabelStore()
    sample = store.samples()["abc"]
    assert (sample.name, sample.size, sample.bands) == ("a.tif", (100, 80), (3, 2, 1))
    assert sample.labels.names == ("background", "船")
    assert sample.labels.boxes_xyxy.tolist() == [square(20), square(1)]
    store.undo(store.actions()[0])
    assert store.samples()["abc"].labels.names == ("pool", "background")
