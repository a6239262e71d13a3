import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import hyrs
from hyrs.config import WEIGHTS
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import to_coco
from hyrs.geometry.overlap import iou
from hyrs.paths import file_digest, model_dir
from hyrs.progress import Progress
from tests.helpers import boxes_of, run_cli, tanks, yard

QUICK = "--effort", 0.2


def write_labels(folder, pick):
    """Two yards, with the labels that `pick` makes of their crosses and rings."""
    folder.mkdir()
    samples = {}
    for seed in (0, 1):
        image, crosses, rings = yard(seed)
        image.save(path := folder / f"{seed}.png")
        labels = Labels.of((box, name, 0) for box, name in pick(crosses, rings))
        samples[path.name] = Sample(path, labels, path.name, image.size)
    (folder / "labels.json").write_text(to_coco(samples))
    return folder


def found(model, name, seed=2):
    """How many of a yard's crosses and rings are detected under a name."""
    image, *objects = yard(seed)
    boxes = boxes_of(hyrs.load(model).detect(np.array(image)), name)
    return [int((iou(np.array(x)[:, None], boxes) > 0.5).any(axis=1).sum()) for x in objects]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Taught from half of the crosses. The others are left unlabelled."""
    folder = tmp_path_factory.mktemp("teach")
    data = write_labels(folder / "data", lambda crosses, _: [(b, "cross") for b in crosses[::2]])
    before = file_digest(sorted(model_dir("nwpu-8").iterdir()))
    assert run_cli("teach", "--model", "nwpu-8", "--data", data, "--out", folder / "m", *QUICK) == 0
    assert file_digest(sorted(model_dir("nwpu-8").iterdir())) == before
    return folder / "m"


def test_a_class_is_learned_and_its_unlabelled_objects_are_not_background(taught):
    assert found(taught, "cross") == found(taught, "cross", seed=0) == [6, 0]


def test_old_classes_keep_their_boxes(taught, detector):
    before, after = (boxes_of(model.detect(tanks())) for model in (detector, hyrs.load(taught)))
    assert sorted(after.tolist()) == sorted(before.tolist())
    parent, child = (load_file(folder / WEIGHTS) for folder in (detector.folder, taught))
    frozen = [name for name in parent if name.startswith(("proposer.", "heads.full.stages"))]
    assert all(torch.equal(parent[name], child[name]) for name in frozen)


def test_a_taught_model_is_taught_again_without_its_first_labels(taught, tmp_path):
    data = write_labels(tmp_path / "data", lambda _, rings: [(box, "ring") for box in rings])
    assert run_cli("teach", "--model", taught, "--data", data, "--out", tmp_path / "m", *QUICK) == 0
    assert (found(tmp_path / "m", "cross"), found(tmp_path / "m", "ring")) == ([6, 0], [0, 6])


def test_what_is_marked_as_no_object_stops_being_an_unknown(tmp_path):
    data = write_labels(tmp_path / "data", lambda _, rings: [(b, "background") for b in rings])
    assert (
        run_cli("teach", "--model", "nwpu-8", "--data", data, "--out", tmp_path / "m", *QUICK) == 0
    )
    assert min(found("nwpu-8", "unknown")) >= 4
    assert found(tmp_path / "m", "unknown") == [6, 0]
    assert json.loads((tmp_path / "m/model.json").read_text())["new_classes"] == []


def test_no_model_is_overwritten_and_no_labels_is_said(taught, tmp_path, own_home, capsys):
    assert run_cli("teach", "--data", taught.parent / "data", "--out", taught) == 1
    assert "already exists" in capsys.readouterr().err
    assert run_cli("teach", "--out", tmp_path / "m") == 1
    assert "nothing to teach" in capsys.readouterr().err
    assert not (tmp_path / "m").exists()


def test_a_full_disk_leaves_no_model_and_progress_is_data(taught, tmp_path, disk_room, capsys):
    options = "--data", taught.parent / "data", "--effort", 0.02, "--json"
    with disk_room(4_000_000):  # Enough for each view, but not for the weights.
        assert run_cli("teach", "--model", "nwpu-8", "--out", tmp_path / "m", *options) == 1
    printed, said = capsys.readouterr()
    assert said.splitlines()[-1].startswith(f"Error: Cannot write the model to {tmp_path / 'm'}")
    assert not list(tmp_path.iterdir())
    reports = list(map(Progress.from_json, printed.splitlines()))
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    assert (reports[0], reports[-1]) == (
        Progress("Looking at your images", 0),
        Progress("Learning", 1),
    )
