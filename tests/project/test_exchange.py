"""`hyrs labels`, and labels that pass between projects."""

import json

from pycocotools.coco import COCO

from hyrs import HyrsError
from hyrs.project import Project, catalogue, exchange
from tests.helpers import UTM, run_cli, square, tanks, write_raster
from tests.project.fabricated import labels_of, noise


def draw(project, *rows, image="0.png"):
    with project.edit("drawn") as edit:
        for x, name in rows:
            edit.add(image, square(x, 0, 20), name)


def test_coco_goes_out_and_comes_back_in_another_data_directory(project, tmp_path, monkeypatch):
    draw(project, (10, "=1+1"), (40.5, "background"))
    out = tmp_path / "out.json"
    assert [run_cli("labels", "--export", out) for _ in range(2)] == [0, 1]
    assert run_cli("labels", "--export", out, "--overwrite") == 0
    assert [label["bbox"] for label in COCO(out).anns.values()] == [
        [10, 0, 20, 20],
        [40.5, 0, 20, 20],
    ]
    monkeypatch.setenv("HYRS_HOME", str(tmp_path / "elsewhere"))
    assert [run_cli("labels", "--import", out) for _ in range(2)] == [0, 0]
    (imported,) = Project.all()
    assert labels_of(imported) == [("=1+1", 10), ("background", 40.5)]
    assert imported.labels()["image"].tolist() == ["0.png"] * 2


def test_a_conflict_is_counted_and_the_stored_label_stays_unless_asked(project, tmp_path, capsys):
    draw(project, (10, "pool"), (50, "pool"), (90, "pool"))
    run_cli("labels", "--export", out := tmp_path / "out.json")
    draw(project, (12, "pond"))
    with project.edit("erase") as edit:
        edit.remove("0.png", square(90, 0, 20))
    capsys.readouterr()

    assert run_cli("labels", "--import", out) == 0
    said = capsys.readouterr().err
    assert "imported: 1. Already there: 1. Conflicts" in said
    assert "left out: 1. Give --replace" in said
    assert labels_of(project) == [("pool", 50), ("pond", 12), ("pool", 90)]
    assert run_cli("labels", "--import", out, "--replace", "--project", project.name) == 0
    assert labels_of(project) == [("pool", 50), ("pool", 90), ("pool", 10)]


def test_an_export_named_geojson_is_geojson(tmp_path):
    project = Project.create([write_raster(tmp_path / "a.tif", tanks(), **UTM)])
    draw(project, (0, "pool"), image="a.tif")
    assert run_cli("labels", "--export", tmp_path / "x.geojson") == 0
    (feature,) = json.loads((tmp_path / "x.geojson").read_text())["features"]
    assert feature["properties"]["label"] == "pool"
    assert [15, 36.1447] in [
        [round(v, 4) for v in p] for p in feature["geometry"]["coordinates"][0]
    ]
    assert run_cli("labels", "--export", tmp_path / "x.txt") == 1


def test_an_upload_is_exported_under_its_own_name_and_unmatched_images_are_said(project, tmp_path):
    draw(project, (10, "pool"))
    other = Project.create()
    other.imagery.upload([("mine.png", noise(tmp_path / "x.png", 7).read_bytes())])
    draw(other, (50, "shed"), image="mine.png")
    run_cli("labels", "--export", out := tmp_path / "out.json")
    assert "mine.png" in [image["file_name"] for image in COCO(out).imgs.values()]

    third = Project.create([tmp_path / "x.png"])
    said = exchange.import_upload(third, out.read_bytes(), "out.json")
    assert labels_of(third) == [("shed", 50)]
    assert "0.png" in " ".join(said)


def test_commands_see_all_projects_and_a_new_project_is_offered_the_labels(project, tmp_path):
    draw(project, (10, "pool"), (50, "pool"))
    moved = (tmp_path / "tiles").rename(tmp_path / "moved")
    samples, (note,) = catalogue.labels_to_teach()
    assert (samples, "moved or changed" in note) == ([], True)

    second = Project.create([moved])
    second.imagery.identify("0.png")
    ((source, pictures),) = exchange.labels_elsewhere(second).items()
    assert exchange.copy_labels(second, source, pictures).added == 2
    assert exchange.labels_elsewhere(second) == {}
    draw(second, (51, "pond"))
    ((sample,), notes) = catalogue.labels_to_teach()
    assert (sample.labels.names, notes) == (("pool", "pond"), [])
    ((sample,), notes) = catalogue.labels_to_teach(project.id, ["Pool"])
    assert (sample.path, sample.labels.names) == (moved / "0.png", ("Pool", "Pool"))


def test_teach_with_no_data_takes_the_projects_labels(project, tmp_path, monkeypatch, capsys):
    def teach(parent, samples, *_, **__):
        raise HyrsError(f"Given {[(s.name, s.labels.names) for s in samples]}")

    monkeypatch.setattr("hyrs.training.teach.teach", teach)
    draw(project, (10, "pool"), (50, "shed"))
    other = Project.create([noise(tmp_path / "x.png", 7)], "Other")
    draw(other, (10, "Pool"), image="x.png")
    run_cli("teach", "--out", tmp_path / "m", "--only", "pool")
    assert "Given [('x.png', ('pool',)), ('0.png', ('pool',))]" in capsys.readouterr().err
    run_cli("teach", "--out", tmp_path / "m", "--project", "Other")
    assert "Given [('x.png', ('Pool',))]" in capsys.readouterr().err
    (tmp_path / "x.png").unlink()
    assert run_cli("teach", "--out", tmp_path / "m", "--project", "Other") == 1
    assert "moved or changed" in capsys.readouterr().err
