"""Label stores of each format."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from hyrs.paths import home_dir
from hyrs.project.store import LabelStore, available
from tests.helpers import square

STORED = Path(__file__).parent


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


def test_a_data_directory_of_format_1_with_its_images(own_home):
    shutil.unpack_archive(STORED / "labels-1-home.zip", home_dir())
    expected = json.loads((STORED / "labels-1-home.json").read_text(encoding="utf-8"))
    store = LabelStore()
    found = [
        {
            "path": sample.path.relative_to(home_dir()).as_posix(),
            **{key: getattr(sample, key) for key in ("name", "size", "bands", "window", "scales")},
            "names": sample.labels.names,
            "kinds": sample.labels.kinds.tolist(),
            "boxes": sample.labels.boxes_xyxy.tolist(),
        }
        for sample in store.samples().values()
    ]
    assert json.loads(json.dumps(found)) == list(expected["samples"].values())
    assert list(map(asdict, store.actions())) == expected["actions"]
    assert list(map(len, available(store.samples()))) == [2, 0]
    store.undo(store.actions()[0])
    assert next(iter(store.samples().values())).labels.names == ("pool", "roof", "roof")
