"""No object is on both sides of a split, and no model is scored on what it has learned from."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.record import write_record
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import share_inside
from tests.data.labelled import BOX, coco, layer, objects, pictures, put, read, scene
from tests.helpers import run_cli

POOL = [(BOX, "pool")]


def labelled(root, names, file="l.json"):
    pictures(root, *names)
    return coco(root / file, dict.fromkeys(names, POOL))


def names(root, split, model=None):
    return {sample.name for sample in read_split(root, split, model=model).samples}


def squares(corners):
    return [[x, y, x + 20, y + 20] for x, y in corners]


@pytest.mark.parametrize(
    "pattern", ["p{}_jpg.rf.{}abc.jpg", "p{}__1__{}000___0.jpg", "p{}_aug{}.jpg"]
)
def test_a_made_split_follows_the_source_picture(tmp_path, pattern):
    labelled(tmp_path, [pattern.format(n, copy) for n in range(12) for copy in range(3)])
    train, val = (names(tmp_path, split) for split in ("train", "val"))
    assert len(train | val) == 36
    assert not {name.split("_")[0] for name in train} & {name.split("_")[0] for name in val}


def test_a_users_split_is_kept_less_the_copies_of_train(tmp_path):
    labelled(tmp_path / "train", ["a_jpg.rf.1.jpg", "same.jpg", "P1__1__0___0.jpg"])
    kept = ["b_jpg.rf.3.jpg", "same.jpg", "P1__1__95___0.jpg"]
    labelled(tmp_path / "valid", ["a_jpg.rf.2.jpg", "P1__1__40___0.jpg", *kept])
    found, notes = read(tmp_path, "val")
    assert [name for name, _, _ in found] == sorted(kept)
    assert "train shows the same picture: 2 (" in notes
    assert len(names(tmp_path, "train")) == 3


@pytest.mark.parametrize("mingled", [False, True])
def test_train_and_val_layers_over_one_scene(tmp_path, mingled):
    scene(tmp_path / "s.tif", (600, 400))
    train = squares([(20, 20), (500 if mingled else 100, 300)])
    val = squares([(400, 30), (40 if mingled else 450, 350)])
    layer(tmp_path / "train.geojson", train)
    layer(tmp_path / "val.geojson", val + train[:1])
    splits = [read_split(tmp_path, split) for split in ("train", "val")]
    for split, boxes in zip(splits, (train, val), strict=True):
        assert [box for _, _, box in objects(split.samples)] == sorted(boxes)
        (sample,) = split.samples
        assert len(sample.labels) == (4 if mingled else 2)  # The other's are there to be ignored.
        assert not split.made
    assert len(read(tmp_path)[0]) == 4
    write_record(tmp_path / "m", read_split(tmp_path, "taught").samples)
    assert read(tmp_path, "val", tmp_path / "m")[0] == objects(splits[1].samples)


@pytest.mark.parametrize("step", [0, 300])
def test_overlapping_images_under_one_layer_share_no_object(tmp_path, step):
    count = 8 if step else 2
    corners = {f"t{number}.tif": number * step for number in range(count)}
    for name, x in corners.items():
        scene(tmp_path / name, (400, 400), (x, 0))
    xs = range(40, 400 + step * (count - 1), 100)
    layer(tmp_path / "l.geojson", squares((x, y) for x in xs for y in (40, 300)))
    train, val = (
        {(corners[name] + box[0], box[1]) for name, _, box in read(tmp_path, split)[0]}
        for split in ("train", "val")
    )
    assert train
    assert val
    assert not train & val


def test_the_scored_ground_is_stated_and_takes_in_what_lies_between_labels(tmp_path):
    scene(tmp_path / "s.tif", (5376, 1400))
    layer(tmp_path / "l.geojson", squares([(100, 100), (100, 600), (3900, 100), (3900, 600)]))
    split = read_split(tmp_path, "all")
    assert [s.window for s in split.samples] == [(x, 0, x + 1344, 700) for x in (0, 1344, 2688)]
    assert "70.6 ha, or 38% of the pixels" in split.notes[-1]
    assert "s.tif, x 0 to 1344, y 0 to 700" in split.notes[-1]
    assert [s.window[0] for s in read_split(tmp_path, "taught").samples] == [0, 2688]
    train, val = (read_split(tmp_path, side).samples for side in ("train", "val"))
    assert all(sample.has_objects for sample in train)
    assert not all(sample.has_objects for sample in val)
    assert not any(share_inside(np.array(v.area), np.array(t.area)) for v in val for t in train)


def test_what_was_taught_is_never_val(tmp_path):
    data = labelled(tmp_path / "d", [f"p{number}.png" for number in range(20)])
    write_record(tmp_path / "m", read_split(data, "taught").samples)
    with pytest.raises(HyrsError, match="taught on all of these labels"):
        read(data, "val", tmp_path / "m")
    assert "flatters" in read(data, "all", tmp_path / "m")[1]


def test_the_record_lasts_through_lessons_renaming_and_recompression(tmp_path):
    first = labelled(tmp_path / "d", ["a.png", "x_jpg.rf.1.jpg"], "first.json")
    second = labelled(tmp_path / "d", ["b.png"], "second.json")
    write_record(tmp_path / "m1", read_split(first, "taught").samples)
    write_record(tmp_path / "m2", read_split(second, "taught").samples, parent=tmp_path / "m1")
    pictures(moved := tmp_path / "moved/val", "new.png", "x_jpg.rf.2.jpg")
    Image.open(tmp_path / "d/a.png").save(moved / "1.tif")
    (tmp_path / "d/b.png").rename(moved / "2.png")
    coco(moved / "l.json", {path.name: POOL for path in moved.iterdir()})
    assert names(moved.parent, "val", tmp_path / "m1") == {"new.png", "2.png"}
    found, notes = read(moved.parent, "val", tmp_path / "m2")
    assert found == [("new.png", "pool", BOX)]
    assert "trained or taught on them: 3" in notes


def test_a_trained_model_keeps_its_val_after_the_files_are_renamed(tmp_path):
    files = [f"p{number}.png" for number in range(20)]
    data = labelled(tmp_path / "d", files).parent
    train, val = read_split(data, "train"), names(data, "val")
    write_record(tmp_path / "m", train.samples, made=train.made)
    assert names(data, "val", tmp_path / "m") == val
    for name in files:
        (data / name).rename(data / f"new-{name}")
    coco(data / "l.json", {f"new-{name}": POOL for name in files})
    assert names(data, "val", tmp_path / "m") == {f"new-{name}" for name in val}


def test_a_format_1_split_holds_for_the_model_and_its_lessons(tmp_path):
    data = labelled(tmp_path / "d", files := [f"p{number}.png" for number in range(6)])
    sides = dict.fromkeys(files, "train") | dict.fromkeys(files[:2], "val")
    put(tmp_path / "old/split.json", json.dumps(sides))
    assert names(data, "val", tmp_path / "old") == set(files[:2])
    write_record(tmp_path / "new", read_split(data, "all").samples[:1], parent=tmp_path / "old")
    assert names(data, "val", tmp_path / "new") == {files[1]}


def test_folders_split_one_files_images_only_if_they_differ(tmp_path):
    assert read_split(labelled(tmp_path / "a", ["test/1.png", "test/2.png"]), "train").made
    data = labelled(tmp_path / "b", ["train/1.png", "val/2.png"])
    assert read(data, "val") == ([("2.png", "pool", BOX)], "")
    assert read(data, "taught") == (
        [("1.png", "pool", BOX)],
        "Images kept back for val or test: 1.",
    )


def test_evaluate_states_the_ground_and_counts_a_false_alarm_on_it(tmp_path, capsys):
    (data := tmp_path / "d").mkdir()
    scene(data / "s.tif", (5376, 700))
    boxes = squares([(100, 100), (100, 600), (3900, 100), (3900, 600)])
    layer(data / "l.geojson", boxes)
    scores = []
    for x in (5000, 2000):  # Beyond the labels, then between them.
        rows = [f"s.tif,pool,0.5,{','.join(map(str, box))}" for box in boxes]
        rows = ["image,label,score,x1,y1,x2,y2", f"s.tif,pool,0.9,{x},9,{x + 20},29", *rows]
        file = put(tmp_path / "found.csv", "\n".join(rows))
        assert run_cli("evaluate", "--detections", file, "--data", data, "--split", "all") == 0
        printed = capsys.readouterr()
        assert "The ground that is scored is 70.6 ha" in printed.err
        scores.append(float(re.search(r"^mAP\D+([\d.]+)", printed.out, re.MULTILINE)[1]))
    assert scores == [100, 80]
