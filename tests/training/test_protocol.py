import json
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hyrs
from hyrs.config import WEIGHTS
from hyrs.config.proposals import RandomConfig
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.protocol import Protocol
from hyrs.model import device
from hyrs.training.incremental.exemplars import task_samples
from hyrs.training.loop import Schedule
from hyrs.training.protocol import Options, train_protocol
from hyrs.training.recipes import FAST, PAPER, Schedules
from tests.helpers import as_dior, as_dota, as_nwpu, run_cli, square, write_toy_set

NAMES = ["storage tank", "harbor", "vehicle"]
CPU = ["--device", "cpu"]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())["metrics"]


def test_a_users_protocol_learns_then_adds_a_class_without_forgetting(tmp_path):
    data = write_toy_set(tmp_path / "data", as_nwpu, NAMES, train=8)
    protocol = tmp_path / "mine.toml"
    protocol.write_text('tasks = [["storage tank", "harbor"], ["vehicle"]]')
    out = tmp_path / "out"
    assert (
        run_cli("train", "--data", data, "--out", out, "--protocol", protocol, "--steps", 60) == 0
    )
    first, second = metrics(out / "task-1")["full"], metrics(out / "task-2")["full"]
    assert first["mAP"] > 70
    assert second["Previously known mAP"] > 70
    assert second["Currently known mAP"] > 70
    assert hyrs.load(out).classes == tuple(NAMES)


def test_task_1_is_the_same_whether_or_not_unknown_classes_are_labelled(tmp_path):
    for count in (2, 3):
        data = write_toy_set(tmp_path / f"data{count}", as_nwpu, NAMES[:count], train=2, val=0)
        options = "--protocol", "nwpu-8+2", "--tasks", 1, "--steps", 2, *CPU
        assert run_cli("train", "--data", data, "--out", tmp_path / str(count), *options) == 0
    without, with_labels = (tmp_path / f"{count}/task-1/{WEIGHTS}" for count in (2, 3))
    assert without.read_bytes() == with_labels.read_bytes()


def test_a_killed_training_resumes_to_the_same_weights_and_none_is_overwritten(tmp_path, capsys):
    data = write_toy_set(tmp_path / "data", as_nwpu, NAMES, train=2, val=0)
    command = ["train", "--data", str(data), "--steps", "12", "--seed", "5", *CPU, "--out"]
    checkpoints = Path(os.environ["HYRS_CACHE"]) / "checkpoints"
    with subprocess.Popen([sys.executable, "-m", "hyrs", *command, tmp_path / "killed"]) as process:
        while process.poll() is None and not list(checkpoints.glob("*/Proposer.safetensors")):
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "killed" / WEIGHTS).exists()

    assert run_cli(*command, tmp_path / "killed") == 0
    assert "Proposer:   0%" not in capsys.readouterr().err
    assert run_cli(*command, tmp_path / "whole") == 0
    assert "Proposer:   0%" in capsys.readouterr().err
    weights = (tmp_path / "whole" / WEIGHTS).read_bytes()
    assert (tmp_path / "killed" / WEIGHTS).read_bytes() == weights

    assert run_cli(*command, tmp_path / "whole", "--seed", 6) == 1
    assert "already holds a model" in capsys.readouterr().err
    assert (tmp_path / "whole" / WEIGHTS).read_bytes() == weights


@pytest.mark.parametrize(
    ("protocol", "layout", "names", "new"),
    [
        ("dior-16+4", as_dior, ["storagetank", "Expressway-toll-station", "windmill"], "windmill"),
        ("dota-8+8", as_dota, ["harbor", "large-vehicle", "small-vehicle"], "small vehicle"),
    ],
)
def test_dior_and_dota_protocols_run_with_every_variant(tmp_path, protocol, layout, names, new):
    data = write_toy_set(tmp_path / "data", layout, names, train=2, val=1)
    options = "--protocol", protocol, "--steps", 2, "--ablations"
    assert run_cli("train", "--data", data, "--out", tmp_path, *options) == 0
    first, second = metrics(tmp_path / "task-1"), metrics(tmp_path / "task-2")
    assert set(first) == {"full", "base", "dol", "hul"}
    assert set(second) == {"full", "no-hml", "before"}
    assert sum(name.startswith("AP ") for name in first["full"]) == 2
    assert "U-Recall@100" in first["full"]
    assert f"AP {new}" in second["full"]

    parent, child = (load_file(tmp_path / f"task-{n}" / WEIGHTS) for n in (1, 2))
    layer = "heads.{}.readouts.0.project.weight".format
    assert torch.equal(child[layer("before")], parent[layer("full")])


def test_training_runs_in_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "has_bfloat16", lambda _: True)  # Emulated where it is not native.
    samples = read_split(write_toy_set(tmp_path, as_nwpu, NAMES, train=1), "train").samples
    schedules = Schedules(Schedule(2, 1e-3, 0, batch=1), Schedule(2, 1e-3, 0, batch=1))
    options = Options(replace(FAST, first=schedules, increment=schedules))
    protocol = Protocol("toy", (("harbor",), ("vehicle",)))
    folders = train_protocol(protocol, samples, tmp_path, options, torch.device("cpu"))
    assert all(tensor.isfinite().all() for tensor in load_file(folders[1] / WEIGHTS).values())


def test_the_wrong_protocol_is_refused(tmp_path, capsys):
    data = write_toy_set(tmp_path, as_nwpu, ["ship"], train=1)
    assert run_cli("train", "--data", data, "--out", tmp_path, "--protocol", "nwpu-8+2") == 1
    assert "no label of any class of task 2" in capsys.readouterr().err


def test_the_paper_recipe_trains_its_backbone_and_detects(tmp_path):
    samples = read_split(write_toy_set(tmp_path, as_nwpu, NAMES, train=1), "train").samples
    schedules = Schedules(replace(PAPER.first.head, batch=1, warmup=1, learning_rate=1e-3))
    head = replace(PAPER.head, stages=2, dynamic_channels=4, hidden=64)
    recipe = replace(
        PAPER, head=head, proposals=RandomConfig(count=20), first=schedules, increment=schedules
    )
    protocol = Protocol("toy", (("harbor",), ("vehicle",)))
    folders = train_protocol(
        protocol, samples, tmp_path, Options(recipe, steps=2), torch.device("cpu")
    )
    first, second = (
        load_file(folder / WEIGHTS)["backbone.body.conv1.weight"] for folder in folders
    )
    assert not torch.equal(first, second)
    assert len(hyrs.load(tmp_path).detect(samples[0].path, hyrs.Thresholds().ranked())) > 0


def test_an_increment_sees_new_labels_and_fifty_exemplars_a_class():
    labels = Labels.of((square(0), name, False) for name in ["ship"] * 3 + ["vehicle", "future"])
    samples = [Sample(Path(f"{number}.jpg"), labels, str(number), (9, 9)) for number in range(70)]
    seen = task_samples(samples, ["ship"], ["vehicle"], seed=0)
    assert Counter(name for s in seen for name in s.labels.names) == {"ship": 50, "vehicle": 70}
