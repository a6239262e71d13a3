"""What `--out` may replace, and what `hyrs detect` says of all that it did not search."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from pyogrio import read_info

from hyrs import HyrsError, Thresholds, batch, export
from hyrs.export import Output
from hyrs.model.hub import BackboneError
from hyrs.paths import cache_dir, model_dir
from tests.helpers import UTM, run_cli, tanks, write_raster, write_vrt

COCO = {
    "images": [{"id": 7, "file_name": "scene.png"}, {"id": 8, "file_name": "gone.png"}],
    "categories": [{"id": 1, "name": "pool"}],
    "annotations": [],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, detector):
    """With one tank as scene.tif, and a model that is loaded already."""
    monkeypatch.setattr("hyrs.load", lambda *options: detector)
    (folder := tmp_path / "wow! data").mkdir()
    monkeypatch.chdir(folder)
    write_raster(Path("scene.tif"), tanks()[:112, :112], **UTM)
    return folder


def detect(*arguments):
    return run_cli("detect", *arguments, "--model", "nwpu-8")


def a_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("thesis.txt", "words")


def an_edited_export(path):
    assert detect("scene.tif", "--out", path) == 0
    path.write_bytes(path.read_bytes().replace(b"storage tank", b"water tower!"))


def exported_labels(path):
    with Output(path).writing() as scratch:
        scratch.write_text(json.dumps(COCO))


USERS_FILES = {
    "raster.gpkg": lambda path: write_raster(path, tanks(), "GPKG", **UTM),
    "labels.json": exported_labels,
    "short.geojson": lambda path: path.write_text("{}"),
    "photo.jpg": lambda path: write_raster(path, tanks()),
    "work.zip": a_zip,
    "mine.csv": lambda path: path.write_text("image,label,score,x1,y1,x2,y2,objectness\n"),
    **dict.fromkeys(["edited.csv", "edited.geojson", "edited.gpkg"], an_edited_export),
}


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_users_file_is_replaced_only_with_overwrite(name, capsys, monkeypatch):
    USERS_FILES[name](path := Path(name))
    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("hyrs.load", pytest.fail)
        assert detect("scene.tif", "--out", path) == 1
    assert "add --overwrite" in capsys.readouterr().err
    assert path.read_bytes() == before
    assert detect("scene.tif", "--out", path, "--overwrite") == 0
    assert path.read_bytes() != before


@pytest.mark.parametrize("name", ["a.csv", "a.gpkg", "a.png"])
def test_a_command_can_be_run_again_even_with_the_cache_gone(name, folder):
    assert detect(folder, "--out", folder / name) == 0
    shutil.rmtree(cache_dir("runs"))
    assert detect(folder, "--out", folder / name) == 0
    assert sorted(path.name for path in folder.iterdir()) == [name, "scene.tif"]
    if name == "a.gpkg":
        assert read_info(name, "detections")["features"] >= 1


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("scene.png", "scene.png"),
        (".", "scene.png"),
        ("scene.vrt", "scene.png"),
        ("coco.json", "scene.png"),
        ("coco.json", "coco.json"),
        (".", "coco.json"),
        ("scene.png", "link.csv"),
    ],
)
def test_an_input_is_never_replaced(source, out, capsys):
    Path("scene.tif").unlink()
    write_raster(Path("scene.png"), tanks()[:40, :60])
    write_vrt(Path("scene.vrt"), "scene.png")
    Path("coco.json").write_text(json.dumps(COCO))
    Path("scene.pgw").write_text("1\n0\n0\n-1\n0\n0\n")
    Path("link.csv").symlink_to("scene.pgw")
    before = Path(out).read_bytes()
    assert detect(source, "--out", out, "--overwrite") == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert Path(out).read_bytes() == before


def test_nor_is_the_model(capsys):
    shutil.copytree(model_dir("nwpu-8"), "mine", ignore=shutil.ignore_patterns("*.parquet"))
    options = "--model", "mine", "--out", "mine/model.json", "--overwrite"
    assert run_cli("detect", "scene.tif", *options) == 1
    assert "one of the inputs" in capsys.readouterr().err


def test_a_file_that_is_saved_during_the_work_is_kept(folder):
    output = Output(Path("a.csv"))
    with pytest.raises(HyrsError, match="--overwrite"), output.writing() as scratch:
        scratch.write_text("ours")
        output.path.write_text("theirs")
    assert output.path.read_text() == "theirs"
    assert len(list(folder.iterdir())) == 2


def test_a_geopackage_that_a_gis_has_open_is_kept(capsys):
    assert detect("scene.tif", "--out", "a.gpkg") == 0
    Path("a.gpkg-wal").write_text("edits")
    assert detect("scene.tif", "--out", "a.gpkg") == 1
    assert "open in another program" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
@pytest.mark.parametrize("name", ["a.gpkg", "a.parquet", "a.geojson", "a.zip"])
def test_a_write_that_runs_out_of_room_gives_one_line(name, folder, monkeypatch):
    import resource

    assert detect("scene.tif", "--out", name) == 0
    before, limits = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    write = export.Exporter.write

    def cramped(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(export.Exporter, "write", cramped)
    job = batch.Job("nwpu-8", "cpu", Thresholds())
    with pytest.raises(HyrsError, match=f"^Cannot write {name}: File too large.$"):
        batch.detect_to_file([Path("scene.tif")], Path(name), job, print)
    assert Path(name).read_bytes() == before
    assert len(list(folder.iterdir())) == 2


def test_a_failed_download_stops_the_batch_with_one_message(detector, monkeypatch, capsys):
    def fail(*arguments, **options):
        tries.append(1)
        raise BackboneError("Cannot download the backbone.")

    tries = []
    monkeypatch.setattr(detector, "runs", fail)
    monkeypatch.setitem(batch.searching.FILES_AT_ONCE, detector.network.device.type, 1)
    for number in range(5):
        shutil.copy("scene.tif", f"{number}.tif")
    assert detect(".", "--out", "a.csv", "--join", "none") == 1
    assert capsys.readouterr().err == "Error: Cannot download the backbone.\n"
    assert len(tries) == 1


def test_what_is_left_out_or_unplaced_is_said(capsys):
    write_raster(Path("scene.png"), tanks()[:112, :112])
    write_raster(Path("moon.tif"), tanks()[:112, :112], **UTM | {"crs": "IAU_2015:30110"})
    Path("coco.json").write_text(json.dumps(COCO))
    assert detect(".", "coco.json", "--out", "a.csv") == 0
    said = capsys.readouterr().err
    assert "Left out: 1 missing of the 2 images in coco.json." in said
    assert "Left out: 1 .json file." in said
    assert "moon.tif stays in pixel space: its CRS cannot be converted" in said
    assert pd.read_csv("a.csv")["image"].nunique() == 3

    assert detect("moon.tif", "scene.tif", "--out", "a.geojson") == 1
    assert "moon.tif has no georeferencing (its CRS cannot be" in capsys.readouterr().err
    features = json.loads(Path("a.geojson").read_text())["features"]
    assert {feature["properties"]["image"] for feature in features} == {"scene.tif"}


@pytest.mark.parametrize("url", ["https://imagery.invalid/a.tif", "s3://bucket/a.json"])
def test_a_url_is_told_that_it_is_not_supported(url, capsys):
    assert detect(url, "--out", "a.csv") == 1
    assert f"{url}: URLs are not supported" in capsys.readouterr().err
