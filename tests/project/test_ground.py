"""A project's mosaics and its area."""

import time

import numpy as np
import pytest
import shapely

import hyrs
from hyrs import HyrsError
from hyrs import detector as detector_module
from hyrs.analysis.detections import CORNERS
from hyrs.data.area import Area
from hyrs.project import Project, background, discovery, review
from hyrs.project.survey import Survey
from tests.helpers import (
    TANKS,
    assert_each_once,
    ground_box,
    in_degrees,
    on_the_grid,
    tanks,
    write_piece,
    write_quarters,
)

TANK = "storage tank"


@pytest.fixture(autouse=True)
def _one_model(detector, monkeypatch):
    monkeypatch.setattr("hyrs.project.background.load_detector", lambda *options: detector)


def quartered(folder, overlap=0):
    write_quarters(folder, tanks(), (148, 149), overlap)
    project = Project.create([folder], model="nwpu-8")
    project.detect()
    return project


def layer(project):
    table, images = project.detections().table, project.imagery.images
    return on_the_grid(table.assign(image=[images[name].path for name in table["image"]]))


def area_of(*boxes):
    return Area.of([in_degrees(ground_box(*box)) for box in boxes])


@pytest.mark.parametrize("overlap", [0, 40])
def test_a_mosaic_gives_what_one_file_gives_at_any_thresholds(tmp_path, detector, overlap):
    project = quartered(tmp_path / "tiles", overlap)
    assert project.imagery.layout.joined.names == [["ne.tif", "nw.tif", "se.tif", "sw.tif"]]
    for thresholds in (hyrs.Thresholds(), hyrs.Thresholds(0.9, 0, 0), hyrs.Thresholds(0, 0, 0)):
        project.configure(thresholds=thresholds)
        found, whole = layer(project), detector.detect(tanks(), thresholds)
        assert sorted(found[CORNERS].values.tolist()) == sorted(whole[CORNERS].values.tolist())
    project.configure(thresholds=hyrs.Thresholds(1, 0, 0))
    grouped = discovery.Groups.of(project).table
    assert (
        len(grouped) == len(grouped.merge(project.detections().table, on=["image", *CORNERS])) > 8
    )


def test_a_label_in_one_file_decides_a_detection_in_its_neighbour(tmp_path):
    project = quartered(tmp_path / "tiles")
    table = project.detections().table
    row = table[(layer(project)["x1"] - 122).abs().lt(15) & (layer(project)["y1"] < 60)].iloc[0]
    other, shift = {"nw.tif": ("ne.tif", -148), "ne.tif": ("nw.tif", 148)}[row["image"]]
    box = row[CORNERS].to_numpy(float)
    for image, there in ((other, box + np.array([shift, 0] * 2)), (row["image"], box)):
        with project.edit("Drawn") as edit:
            edit.add(image, there, TANK)
        assert_each_once(layer(project))
        assert layer(project)["status"].tolist().count("checked") == 1
    assert review.likely_misses(project, TANK).merge(table, on=["image", *CORNERS]).empty


def test_the_mosaic_follows_its_files_and_the_users_choice(tmp_path, monkeypatch):
    project = quartered(tiles := tmp_path / "tiles")
    project.configure(join="none")
    assert len(project.progress().waiting) == 4
    project.detect()
    assert (project.detections().table[CORNERS] >= 0).all(axis=None)
    with monkeypatch.context() as patch:
        patch.setattr(detector_module.Detector, "runs", pytest.fail)
        project.configure(join="auto")
        project.detect()
        assert_each_once(layer(project))
        (tiles / "se.tif").rename(tmp_path / "se.tif")
        assert (project.progress().searched, project.progress().waiting) == (3, ())
        (tmp_path / "se.tif").rename(tiles / "se.tif")

    write_piece(tiles / "z.tif", tanks()[:110, :110], 336)
    project.imagery.add(tiles)
    project.detect(wait=False)
    while project.progress().running:
        time.sleep(0.05)
    assert_each_once(layer(project), [*TANKS, TANKS[0] + np.array([336, 0] * 2)])
    project.imagery.remove(["z.tif"])
    assert len(project.progress().waiting) == 4
    project.detect()
    assert_each_once(layer(project))


def test_a_damaged_file_of_a_mosaic_fails_alone(tmp_path):
    broken = write_piece(tmp_path / "tiles/z.tif", tanks(), 336)
    broken.write_bytes(broken.read_bytes()[:200_000])
    progress = (project := quartered(tmp_path / "tiles")).progress()
    assert (progress.searched, progress.waiting) == (4, ())
    assert progress.failed["z.tif"].startswith("Cannot read z.tif: it is truncated")
    assert_each_once(layer(project))


def test_an_area_limits_the_search_the_layer_and_the_count(tmp_path):
    write_quarters(tiles := tmp_path / "tiles", tanks(), (148, 149))
    write_piece(tiles / "far.tif", tanks()[:110, :110], 5000)
    project = Project.create([tiles], model="nwpu-8")
    with pytest.raises(HyrsError, match="lies on none"):
        project.limit_to(area_of((900, 0, 999, 99)))
    project.limit_to(area_of((0, 0, 100, 308), (100, 0, 200, 200)))
    project.detect()
    assert (project.progress().total, project.progress().finished) == (4, True)
    assert project.imagery.image("far.tif").picture is None  # It was never decoded.
    with project.edit("Drawn") as edit:
        edit.add("ne.tif", (150, 10, 170, 30), TANK)
    assert_each_once(layer(project), TANKS[[0, 3, 6, 1, 4]])
    assert sorted(layer(project).query("label == @TANK")["area_name"]) == list("11122")

    survey = Survey.draw(project, [TANK], side=200)
    assert survey.plan.square_km == pytest.approx(50_800 / 4e6, rel=0.01)
    assert survey.counts()[0].detected == 5

    project.limit_to(None)
    project.detect()
    assert (project.detections().table["label"] == TANK).sum() == 9 + 1 + 1
    assert not list(project.search().folder.glob("*~*"))


@pytest.mark.parametrize("overlap", [0, 40])
def test_every_object_of_a_mosaic_is_in_one_cell_of_a_count(tmp_path, overlap):
    survey = Survey.draw(quartered(tmp_path / "tiles", overlap), [TANK], side=100)
    cells = [survey.cell(number + 1) for number in range(len(survey))]
    assert sum(len(survey.shown(cell)) for cell in cells) == 9
    assert shapely.area([cell.shape for cell in cells]).sum() == pytest.approx(336 * 308, rel=0.002)


def test_a_large_mosaic_shows_its_first_files_before_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr("hyrs.project.search.PREVIEW", 0)
    write_quarters(tmp_path / "tiles", tanks(), (148, 149))
    project, seen = Project.create([tmp_path / "tiles"], model="nwpu-8"), set()

    def look(done, total):
        seen.add((len(project.progress().results.parts), project.progress().searched))

    (names,) = project.search().pending()
    project.search().run(names, lambda: background.load_detector("nwpu-8", "cpu"), look)
    assert (4, 0) in seen
    assert not list(project.search().folder.glob("*.part"))
    assert_each_once(layer(project))
