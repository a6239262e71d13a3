import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import from_coco, to_coco
from hyrs.errors import HyrsError
from hyrs.project.store import LabelStore, available, class_name
from tests.helpers import run_cli, square, toy_image

POOL = Labels.of([(square(10, 10, 40), "pool", 0)])


@pytest.fixture
def sample(tmp_path):
    toy_image(0)[0].save(tmp_path / "船.png")
    return Sample(tmp_path / "船.png", POOL, "船.png", (168, 140))


@pytest.fixture
def store(own_home):
    return LabelStore()


def add(store, sample, *rows):
    labels = Labels.of((box, name, 0) for box, name in rows)
    return store.add("an action", {sample.open().fingerprint: replace(sample, labels=labels)})


def contents(store):
    found = [sample.labels for sample in store.samples().values()]
    return [
        (n, box[0]) for x in found for n, box in zip(x.names, x.boxes_xyxy.tolist(), strict=True)
    ]


def test_a_label_replaces_the_one_it_lies_on_and_undo_brings_that_back(store, sample):
    add(store, sample, (square(10, 10, 40), "Swimming Pool"), (square(90), "shed"))
    second = add(store, sample, (square(12, 10, 40), "pond"), (square(120), "swimming-pool"))
    assert contents(store) == [("shed", 90), ("pond", 12), ("Swimming Pool", 120)]
    erased = store.remove("erase", {sample.open().fingerprint: np.array([square(90)])})
    assert store.actions()[:2] == [erased, second]
    for action in (erased, second):
        store.undo(action)
    assert contents(store) == [("Swimming Pool", 10), ("shed", 90)]


def test_a_kill_in_the_middle_of_an_action_loses_only_that_action(store, sample):
    add(store, sample, (square(10), "pool"))
    code = (
        "import os; from hyrs.project.store import LabelStore\n"
        "class Killed(dict):\n"
        "    def items(self):\n"
        "        yield from super().items()\n"
        "        os._exit(9)\n"
        "LabelStore().add('first', LabelStore().samples(), replaces=1)\n"
        "LabelStore().add('second', Killed(LabelStore().samples()), replaces=1)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert [action.title for action in store.actions()] == ["first", "an action"]
    assert contents(store) == [("pool", 10)] * 2


def test_writers_at_once_lose_nothing(store, sample):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: add(store, sample, (square(12 * x), "pool")), range(12)))
    assert len(contents(store)) == 12


def test_labels_of_a_file_that_changed_are_not_used(store, sample):
    add(store, sample, (square(10), "pool"))
    assert list(map(len, available(store.samples()))) == [1, 0]
    toy_image(1)[0].save(sample.path)
    assert list(map(len, available(store.samples()))) == [0, 1]


def test_coco_goes_out_and_comes_back_to_a_renamed_file(store, sample, tmp_path, monkeypatch):
    add(store, sample, (square(10), "=1+1"), (square(40.5), "background"))
    assert run_cli("labels", "--export", tmp_path / "out.json") == 0
    assert run_cli("labels", "--export", tmp_path / "out.json") == 1
    read = COCO(tmp_path / "out.json")
    assert [label["bbox"] for label in read.anns.values()] == [[10, 0, 10, 10], [40.5, 0, 10, 10]]

    before = contents(store)
    monkeypatch.setenv("HYRS_HOME", str(tmp_path / "elsewhere"))
    for _ in range(2):
        assert run_cli("labels", "--import", tmp_path / "out.json") == 0
    assert contents(LabelStore()) == before

    renamed = replace(sample, path=shutil.copy(sample.path, tmp_path / "b.png"), name="b.png")
    images = {sample.open().fingerprint: renamed}
    found, unmatched = from_coco((tmp_path / "out.json").read_bytes(), "out.json", images)
    assert ([s.labels.names for s in found.values()], unmatched) == ([("=1+1", "background")], [])


def test_an_import_matches_by_name_and_size_and_opens_no_path(sample):
    document = json.loads(to_coco({"key": sample}))
    del document["images"][0]["hyrs_fingerprint"]
    data = json.dumps(document).encode()
    assert list(from_coco(data, "a.json", {"other": sample})[0]) == ["other"]
    for images in ({}, {"other": replace(sample, size=(9, 9))}):
        assert from_coco(data, "a.json", images) == ({}, [sample.path.as_posix()])


def test_newer_and_damaged_files_are_refused_and_left_alone(store, sample):
    add(store, sample, (square(10), "pool"))
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(HyrsError, match="Upgrade HyRS"):
        store.samples()
    store.path.write_bytes(b"damaged" * 99)
    with pytest.raises(HyrsError, match="left the file as it is"):
        add(store, sample, (square(10), "pool"))
    assert store.path.read_bytes() == b"damaged" * 99


@pytest.mark.parametrize("name", ["", " ", "Unknown", "-"])
def test_names_that_mean_nothing_are_refused(name):
    with pytest.raises(HyrsError, match="Give the class a name"):
        class_name(name)
