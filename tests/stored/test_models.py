"""Models of each format."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import hyrs
from hyrs.analysis.decide import decide
from hyrs.analysis.detections import detection_table
from hyrs.config import read_config
from hyrs.data.imagery.scene import Patch
from hyrs.model.network import load_network, save_network
from hyrs.model.predict import predict
from hyrs.training.incremental.bank import Bank
from hyrs.training.views.roles import Role
from tests.helpers import toy_image

STORED = Path(__file__).parent
CPU = torch.device("cpu")


def assert_detects_what_it_did(folder):
    expected = json.loads((STORED / "model-1-taught.json").read_text())
    network, patch = hyrs.load(folder, "cpu").network, Patch(np.array(toy_image(7)[0]))
    run = predict(network, patch, ["full"], low_precision=False)["full"]
    for name, values in expected["proposals"].items():
        np.testing.assert_allclose(getattr(run, name), values, 0.002, 0.002, err_msg=name)
    table = detection_table(run, decide(run, hyrs.Thresholds().ranked()))
    labels, scores = zip(*expected["detections"], strict=True)
    assert tuple(table["label"]) == labels
    assert tuple(table["score"]) == pytest.approx(scores, abs=0.002)
    bank, counts = Bank.load(folder, CPU), expected["replay"]
    assert Counter(zip(bank.roles.tolist(), bank.classes.tolist(), strict=True)) == {
        (Role.REJECTED, -1): counts["-5"],
        (Role.BACKGROUND, -1): counts["-1"],
        **{(Role.KNOWN, k): counts[str(k)] for k in range(3)},
    }


def test_a_model_of_format_1(tmp_path):
    """Each of its tensors counts 1, 2, 3, 4 sixty-fourths, over and over."""
    shutil.unpack_archive(STORED / "model-1.zip", tmp_path)
    detector = hyrs.load(tmp_path, "cpu")
    assert (detector.classes, detector.network.config.new_classes) == (("ship", "pool"), ("pool",))
    for tensor in detector.network.parameters():
        assert torch.equal(64 * tensor.flatten(), torch.arange(tensor.numel()) % 4 + 1.0)
    bank = Bank.load(tmp_path, CPU)
    assert bank.classes.tolist() == [0, 1, -1]
    assert bank.roles.tolist() == [Role.KNOWN, Role.KNOWN, Role.BACKGROUND]


def test_a_taught_model_of_format_1(tmp_path):
    """Trained on toy images and taught the blue bar. Most of its weights are held at zero."""
    shutil.unpack_archive(STORED / "model-1-taught.zip", tmp_path)
    assert hyrs.load(tmp_path, "cpu").classes == ("storage tank", "harbor", "bar")
    assert_detects_what_it_did(tmp_path)


def test_a_model_of_format_1_is_written_as_format_2_with_nothing_lost(tmp_path):
    shutil.unpack_archive(STORED / "model-1-taught.zip", old := tmp_path / "old")
    Bank.load(old, CPU).save(new := tmp_path / "new")
    save_network(load_network(old, CPU), new)
    assert json.loads((new / "model.json").read_text())["format_version"] == 2
    assert read_config(new) == read_config(old)
    assert_detects_what_it_did(new)


def test_a_model_of_format_2(tmp_path):
    """The taught model's files, with the card that format 2 gave them."""
    shutil.unpack_archive(STORED / "model-1-taught.zip", tmp_path)
    shutil.copy(STORED / "model-2-card.json", tmp_path / "model.json")
    assert_detects_what_it_did(tmp_path)
