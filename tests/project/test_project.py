import io
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image
from rasterio.crs import CRS

from hyrs import HyrsError, Thresholds
from hyrs.data.imagery import files
from hyrs.paths import ASSETS, cache_dir, home_dir
from hyrs.project import Project, examples, exchange, results
from tests.helpers import UTM, known, square, tanks, write_raster, write_sparse
from tests.project.fabricated import MODEL, at, labels_of, layer, noise, project_with, store_run


def accept_one(project):
    with project.edit("one ship") as edit:
        edit.accept(at(project, 10))


def png():
    Image.fromarray(tanks()).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def test_a_project_needs_no_name_and_is_the_same_when_opened_again(project):
    accept_one(project)
    assert project.name == "tiles"
    project.configure(name="Harbour", thresholds=Thresholds(score=0.5), device="cpu")
    again = Project.open("Harbour")
    assert (again.thresholds, again.device, Project.all()) == (
        Thresholds(score=0.5),
        "cpu",
        [again],
    )
    assert layer(again)[:2] == [("ship", 10, "checked"), ("ship", 90, "unreviewed")]
    for name in ("../projects", "absent"):
        with pytest.raises(HyrsError, match="no project named"):
            Project.open(name)


def test_work_outlives_the_cache_the_model_and_a_move_of_the_data_directory(tmp_path, monkeypatch):
    model = shutil.copytree(ASSETS / MODEL, tmp_path / "mine", ignore=lambda *_: ["val.parquet"])
    project = Project.create(model=model)
    project.imagery.upload([("a.png", png())])
    store_run(project, "a.png", [known(square(x, 10, 20), 0.9) for x in (10, 50)])
    accept_one(project)

    for folder in (model, cache_dir("runs"), cache_dir("digests")):
        shutil.rmtree(folder)
    files.release(home_dir())
    monkeypatch.setenv("HYRS_HOME", str(home_dir().rename(tmp_path / "moved")))
    (project,) = Project.all()
    assert layer(project) == [("ship", 10, "checked"), ("ship", 50, "unreviewed")]
    assert project.labelled().lost() == {}


def test_a_kill_in_the_middle_of_an_action_loses_only_that_action(project):
    code = (
        "import os; from hyrs.project import Project\n"
        "(project,) = Project.all()\n"
        "for x in (10, 50):\n"
        "    with project.edit(str(x)) as edit:\n"
        "        edit.add('0.png', [x, 0, x + 9, 9], 'pool')\n"
        "        x == 50 and os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert (labels_of(project), project.history.last.title) == ([("pool", 10)], "10")


def test_writers_at_once_lose_nothing(project):
    def add(x):
        with Project.open(project.id).edit("one") as edit:
            edit.add("0.png", square(12 * x), "pool")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert len(project.labels()) == 12


def test_newer_and_damaged_projects_are_refused_and_left_alone(project):
    path = project.folder / "project.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(HyrsError, match="Upgrade HyRS"):
        project.labels()
    path.write_bytes(b"damaged" * 99)
    problems = []
    assert Project.all(problems.append) == []
    assert "left the file as it is" in str(problems[0])
    assert path.read_bytes() == b"damaged" * 99


def test_a_damaged_run_is_made_again(project):
    accept_one(project)
    (run,) = project.search().folder.iterdir()
    run.write_bytes(b"damaged")
    with pytest.raises(HyrsError, match="will be made again"):
        project.detections()
    assert (project.progress().waiting, len(project.labels())) == (("0.png",), 1)


def test_a_replaced_file_is_searched_again_and_a_removed_one_is_reported(project, tmp_path):
    accept_one(project)
    original = shutil.copy(tmp_path / "tiles/0.png", tmp_path / "original.png")
    noise(tmp_path / "tiles/0.png", seed=9)
    assert (project.progress().waiting, layer(project)) == (("0.png",), [])
    store_run(project, "0.png", [known(square(10, 10, 20), 0.9)])
    assert layer(project) == [("ship", 10, "unreviewed")]

    (tmp_path / "tiles/0.png").unlink()
    assert (project.progress().missing, layer(project)) == (("0.png",), [])
    with pytest.raises(HyrsError, match="no longer at"):
        project.imagery.scene("0.png")
    shutil.copy(original, tmp_path / "tiles/0.png")
    project.detect()
    assert layer(project)[0] == ("ship", 10, "checked")


def test_labels_follow_pixels_through_recompression(tmp_path):
    path = write_raster(tmp_path / "a.tif", tanks(), **UTM)
    project = Project.create([path], model=MODEL)
    store_run(project, "a.tif", [known(square(10, 10, 20), 0.9)])
    accept_one(project)
    files.release(tmp_path)
    write_raster(path, tanks(), compress="deflate", tiled=True, **UTM)
    project.detect()
    assert (layer(project), project.labelled().lost()) == ([("ship", 10, "checked")], {})
    assert project.detections().table["width_m"].tolist() == [10]


def test_images_that_moved_are_said_to_have_and_can_be_found(tmp_path):
    project = project_with(tmp_path / "old", [known(square(10, 10, 20), 0.9)], [])
    accept_one(project)
    new = (tmp_path / "old").rename(tmp_path / "new")
    (new / "0.png").rename(new / "renamed.png")
    with pytest.raises(HyrsError, match="have moved or changed"):
        project.lessons.start()
    assert exchange.find_moved(project, new) == 2
    project.detect()
    assert (layer(project), project.progress().searched) == ([("ship", 10, "checked")], 2)
    assert project.imagery.sources[0].path == new


def test_uploads_add_up_stay_distinct_and_reach_no_path():
    project = Project.create()
    assert project.imagery.upload([("../x.png", png()), ("x.vrt", b"<VRTDataset/>")]) == ["x.vrt"]
    project.imagery.upload([("../x.png", png())])
    images = project.imagery.images
    assert list(images) == ["../x.png", "../x.png (2)"]
    assert {image.path.parent for image in images.values()} == {project.folder / "uploads"}

    world = b"0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n"
    project.imagery.upload([("A.PNG", png())])
    project.imagery.upload([("a.pgw", world), ("a.prj", CRS.from_epsg(32633).to_wkt().encode())])
    assert project.imagery.scene("A.PNG").georeference.transform[2] == 500_000


def test_an_upload_that_names_another_file_is_refused_under_its_own_name(tmp_path):
    source = f"<SimpleSource><SourceFilename>{noise(tmp_path / 'a.png')}</SourceFilename>"
    band = f'<VRTRasterBand dataType="Byte" band="1">{source}</SimpleSource></VRTRasterBand>'
    project = Project.create()
    vrt = f'<VRTDataset rasterXSize="300" rasterYSize="200">{band}</VRTDataset>'
    project.imagery.upload([("mine.tif", vrt.encode())])
    project.detect()
    assert project.progress().failed["mine.tif"].startswith("Cannot read mine.tif")


def test_a_removed_upload_is_closed_and_deleted_unless_it_has_labels():
    project = Project.create()
    project.imagery.upload([("a.png", png()), ("b.png", png())])
    with project.edit("one") as edit:
        edit.add("a.png", square(10), "pool")
    scene = project.imagery.scene("b.png")
    closed = []
    scene.close = lambda close=scene.close: closed.append(close())
    project.imagery.remove(["a.png", "b.png"])
    assert closed
    assert len(list((project.folder / "uploads").iterdir())) == 1
    assert (labels_of(project), project.labelled().lost()) == ([("pool", 10)], {})
    project.delete()
    assert (Project.all(), list(project.folder.parent.iterdir())) == ([], [])


def test_a_folder_is_all_its_images_whatever_labels_lie_in_it(tmp_path):
    for number in range(3):
        noise(tmp_path / f"tiles/{number}.png", number)
    (tmp_path / "tiles/parks.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    project = Project.create([f'"{tmp_path / "tiles"}"'])
    noise(tmp_path / "tiles/new.png")
    project.imagery.add(tmp_path / "tiles")
    assert list(project.imagery.images) == ["0.png", "1.png", "2.png", "new.png"]


@pytest.mark.parametrize("typed", ["~imagery/tiles", "", "absent"])
def test_a_wrong_path_gets_a_message_and_makes_no_project(typed):
    with pytest.raises(HyrsError, match="Check the path"):
        Project.create([typed])
    assert Project.all() == []


def test_only_a_few_batches_are_held_and_the_layer_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "BATCH_BYTES", 1)
    monkeypatch.setattr(results, "HELD_ROWS", 4)
    ships = [known(square(x, 10, 20), x / 100) for x in (50, 90)]
    project = project_with(tmp_path / "a", *[ships] * 5)
    assert project.detections().table["x1"].tolist() == [90] * 5 + [50] * 5
    assert sum(map(len, results._held.values())) == 4


def test_the_example_needs_no_network(monkeypatch):
    monkeypatch.setattr("hyrs.project.background.load_detector", None)
    project = examples.scene()
    project.detect()
    assert "storage tank" in set(project.detections().table["label"])
    assert examples.scene().progress().finished


def test_detection_goes_on_in_the_background_and_a_large_scene_shows_early(tmp_path, monkeypatch):
    monkeypatch.setattr("hyrs.project.search.PREVIEW", 1)
    write_sparse(tmp_path / "a.tif", 4000, {(100, 100): tanks(), (3500, 3500): tanks()})
    (tmp_path / "b.tif").write_text("no image")
    project = Project.create([tmp_path / "a.tif", tmp_path / "b.tif"], model="nwpu-8")
    project.configure(scales=[1])
    project.detect(wait=False)
    seen = []
    while not seen or seen[-1][0]:
        running = project.progress().running
        seen.append((running, (project.detections().table["label"] == "storage tank").sum()))
        time.sleep(0.05)
    assert (True, 9) in seen
    assert seen[-1] == (False, 18)
    assert (project.progress().searched, list(project.progress().failed)) == (1, ["b.tif"])
