"""Label stores of each format."""

import json
import shutil
from pathlib import Path

from PIL import Image

from hyrs.data.imagery import files
from hyrs.paths import home_dir
from hyrs.project import Project, catalogue
from tests.helpers import square

STORED = Path(__file__).parent


def test_labels_of_format_1(own_home):
    home_dir().mkdir()
    path = shutil.copy(STORED / "labels-1.sqlite", home_dir() / "labels.sqlite")
    (project,) = Project.all()
    sample = project.labelled().by_key()["abc"]
    assert (sample.name, sample.size, sample.bands) == ("a.tif", (100, 80), (3, 2, 1))
    assert sample.labels.names == ("background", "船")
    assert sample.labels.boxes_xyxy.tolist() == [square(20), square(1)]
    project.history.undo()
    assert Project.all() == [project]
    assert project.labelled().by_key()["abc"].labels.names == ("pool", "background")
    project.delete()
    assert Project.all() == []
    assert path.read_bytes() == (STORED / "labels-1.sqlite").read_bytes()


def test_a_data_directory_of_format_1_with_its_images(own_home):
    shutil.unpack_archive(STORED / "labels-1-home.zip", home_dir())
    expected = json.loads((STORED / "labels-1-home.json").read_text(encoding="utf-8"))
    samples, notes = catalogue.labels_to_teach()
    found = [
        {
            "path": sample.path.relative_to(home_dir()).as_posix(),
            **{key: getattr(sample, key) for key in ("name", "size", "bands", "window", "scales")},
            "names": sample.labels.names,
            "kinds": sample.labels.kinds.tolist(),
            "boxes": sample.labels.boxes_xyxy.tolist(),
        }
        for sample in samples
    ]
    assert (json.loads(json.dumps(found)), notes) == (list(expected["samples"].values()), [])
    (project,) = Project.all()
    assert project.labels()["image"].tolist().count("b 船.png") == 2

    files.release(home_dir())
    Image.open(samples[1].path).copy().save(samples[1].path, compress_level=0)
    assert project.labelled().lost() == {}

    titles = [project.history.undo().title]
    assert project.labels("a.tif")["label"].tolist() == ["pool", "roof", "roof"]
    titles += [action.title for action in iter(project.history.undo, None)]
    assert titles == [action["title"] for action in expected["actions"]]
