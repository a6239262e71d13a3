"""A model's folder, and the compiled backbone: whole, damaged, or on a full disk."""

import json
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import huggingface_hub
import pytest
import torch

import hyrs
from hyrs.config import REPLAY, WEIGHTS, identity, read_config
from hyrs.config.backbones import DINOV2_SMALL
from hyrs.config.card import write_config
from hyrs.model.backbones import cpu_graph
from hyrs.model.hub import BackboneError, fetch_weights
from hyrs.paths import model_dir
from hyrs.training.incremental.bank import Bank
from tests.helpers import boxes_of, tanks


@pytest.fixture
def folder(tmp_path):
    only_the_model = shutil.ignore_patterns("*.parquet")
    return shutil.copytree(model_dir("nwpu-8"), tmp_path / "model", ignore=only_the_model)


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def test_files_whose_second_half_is_zeros_are_refused(folder):
    zero_second_half(folder / REPLAY)
    with pytest.raises(hyrs.HyrsError, match=f"{REPLAY} is not as it was written"):
        Bank.load(folder, torch.device("cpu"))
    zero_second_half(folder / WEIGHTS)
    with pytest.raises(hyrs.HyrsError, match=f"{WEIGHTS} is not as it was written"):
        hyrs.load(folder)


def test_format_1_is_checked_as_far_as_it_can_be(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/model-1-taught.zip", tmp_path)
    card = (tmp_path / "model.json").read_text()
    (tmp_path / "model.json").write_text(card.replace("harbor", "port", 1))
    with pytest.raises(hyrs.HyrsError, match="is damaged"):
        hyrs.load(tmp_path)
    (tmp_path / "model.json").write_text(card)
    zero_second_half(tmp_path / WEIGHTS)
    with pytest.raises(hyrs.HyrsError, match="is damaged"):
        hyrs.load(tmp_path)


def test_an_edited_card_is_refused_until_the_edit_is_owned(folder):
    before, path = identity(folder), folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), newline="\r\n")
    assert identity(folder) == before
    path.write_text(path.read_text().replace("storage tank", "silo"))
    with pytest.raises(hyrs.HyrsError, match="has changed since"):
        hyrs.load(folder)
    card = json.loads(path.read_text())
    del card["digests"]["model.json"]
    path.write_text(json.dumps(card))
    assert identity(folder) != before
    assert len(boxes_of(hyrs.load(folder).detect(tanks()), "silo")) == 9


@pytest.mark.parametrize(
    ("card", "message"),
    [('{"format_version": 99}', "Upgrade HyRS"), ("[]", "is damaged"), ("{", "is damaged")],
)
def test_damaged_and_newer_cards_are_named_as_such(folder, card, message):
    (folder / "model.json").write_text(card)
    with pytest.raises(hyrs.HyrsError, match=message):
        hyrs.load(folder)


@pytest.mark.parametrize(
    ("section", "change"),
    [
        ("backbone", {"similarity_gain": 2}),
        ("proposals", {"head_share": 0.6}),
        ("head", {"box_step": 0.4}),
        ("output", {"min_side": 100}),
        ("rules", {"score": 0.99}),
    ],
)
def test_the_card_decides_the_output_and_the_cache_key(folder, detector, section, change):
    config, image = read_config(folder), tanks()[:100, :200]
    write_config(replace(config, **{section: replace(getattr(config, section), **change)}), folder)
    changed = hyrs.load(folder)
    assert changed.identity != detector.identity
    assert not changed.detect(image).equals(detector.detect(image))


@pytest.fixture
def run_graph(tmp_path, monkeypatch):
    """As a new process would, with one small layer for a trunk."""

    def convert(config, ranges):
        conversions.append(1)
        return cpu_graph.openvino.convert_model(layer, example_input=torch.ones(1, 64))

    def run():
        monkeypatch.setattr(cpu_graph, "_compiled", cache(cpu_graph._compiled.__wrapped__))
        return cpu_graph.run_trunk(DINOV2_SMALL, torch.ones(1, 64)).tolist(), len(conversions)

    layer, conversions = torch.nn.Linear(64, 64), []
    monkeypatch.setattr(cpu_graph, "converted", convert)
    monkeypatch.setenv("HYRS_CACHE", str(tmp_path))
    return run


def test_a_damaged_graph_is_made_again(run_graph, tmp_path):
    features, _ = run_graph()
    assert run_graph() == (features, 1)
    zero_second_half(next(tmp_path.glob("graphs/*.bin")))
    assert run_graph() == (features, 2)


def test_a_graph_that_does_not_fit_on_the_disk_leaves_nothing(run_graph, tmp_path, disk_room):
    with disk_room(4000), pytest.raises(BackboneError, match="Free some space"):
        run_graph()
    assert not list(tmp_path.glob("graphs/*"))


def test_a_failed_download_is_no_fault_of_an_image(monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(BackboneError, match="check the connection"):
        fetch_weights(DINOV2_SMALL.repository, DINOV2_SMALL.revision)
