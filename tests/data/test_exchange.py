"""Labels out of HyRS and into it, and other methods' detections."""

import json
import shutil
from dataclasses import replace

import pytest

from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import export_labels, import_labels, labelled_images
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.results import read_detections
from hyrs.errors import HyrsError
from tests.data.labelled import BOX, coco, layer, objects, pictures, put, read, scene

POOL = Labels.of([(BOX, "pool", 0)])
HEADER = "image,label,score,x1,y1,x2,y2"


@pytest.fixture
def upload(tmp_path):
    (tmp_path / "kept").mkdir()
    return Sample(scene(tmp_path / "kept/3fa9.tif"), POOL, "site.tif", (100, 100))


@pytest.mark.parametrize("suffix", [".json", ".geojson"])
def test_an_upload_is_exported_under_its_own_name_and_comes_back(tmp_path, upload, suffix):
    text, notes = export_labels({"key": upload}, suffix)
    document = json.loads(text)
    if suffix == ".json":
        assert document["images"][0]["file_name"] == "site.tif"
    else:
        (feature,) = document["features"]
        assert feature["properties"] == {"label": "pool", "image": "site.tif", "kind": "object"}
        assert feature["geometry"]["coordinates"][0][0] == pytest.approx([15, 36.1447], abs=1e-3)
    found, more = import_labels(text.encode(), f"l{suffix}", {"new": upload})
    assert (objects(found.values()), notes + more) == ([("3fa9.tif", "pool", BOX)], [])
    assert read(put(tmp_path / f"l{suffix}", text))[0] == [("3fa9.tif", "pool", BOX)]


def test_geojson_counts_or_refuses_what_has_no_place(tmp_path, upload):
    pictures(tmp_path, "a.png")
    photo = Sample(tmp_path / "a.png", POOL, "a.png", (100, 100))
    notes = export_labels({"a": upload, "b": photo}, ".geojson")[1]
    assert notes == ["Labels left out for having no georeferencing: 1 (a.png)."]
    for suffix, message in ((".geojson", "Export COCO"), (".csv", "as COCO")):
        with pytest.raises(HyrsError, match=message):
            export_labels({"b": photo}, suffix)


@pytest.mark.parametrize("name", ["l.csv", "l.gpkg", "l.zip"])
def test_other_formats_are_imported_into_a_part_of_an_image(tmp_path, upload, name):
    if name == "l.csv":
        put(tmp_path / name, f"{HEADER}\nsite.tif,pool,1,10,20,50,40\nx.tif,pool,1,1,1,9,9")
    else:
        (tmp_path / "l").mkdir()
        layer(tmp_path / {"l.zip": "l/l.shp"}.get(name, name), [BOX, [900, 0, 910, 9]])
        shutil.make_archive(tmp_path / "l", "zip", tmp_path / "l")
    part = replace(upload, labels=Labels.of([])).part((5, 5, 80, 80))
    found, notes = import_labels((tmp_path / name).read_bytes(), name, {"key": part})
    assert found["key"].labels.boxes_xyxy.tolist() == [[5, 15, 45, 35]]
    assert len(notes) == 1
    with pytest.raises(HyrsError, match="belongs to an image that is open"):
        import_labels((tmp_path / name).read_bytes(), name, {})


def test_copies_of_an_image_pool_their_labels(tmp_path):
    pictures(tmp_path, "a.png")
    for name in ("b.png", "c.png"):
        shutil.copy(tmp_path / "a.png", tmp_path / name)
    images = {"a.png": [(BOX, "pool")], "b.png": [([1, 1, 9, 9], "car")], "c.png": []}
    ((key, sample),) = labelled_images(coco(tmp_path / "l.json", images))[0].items()
    assert (key, sample.labels.names) == (sample.open().pixel_digest, ("pool", "car"))


@pytest.fixture
def data(tmp_path):
    for split in ("train", "val"):
        pictures(tmp_path / "d" / split, "007.png")
        coco(tmp_path / "d" / split / "l.json", {"007.png": [(BOX, "Pool")]})
    return tmp_path / "d"


def detections(data, name, text, split="val"):
    file = put(data.parent / name, text)
    table, notes = read_detections(file, data, read_split(data, split).samples)
    return table.to_numpy().tolist(), "\n".join(notes)


@pytest.mark.parametrize(
    "name", ["007.png", "007", "7", "1", "val/007.jpg", "D:\\sets\\val\\007.png", "{}"]
)
def test_detections_land_on_vals_image_and_not_its_namesake(data, name):
    rows = f"{name.format(data / 'val/007.png')},pool,0.5,10,20,50,40\ntrain/007.png,x,1,1,1,9,9"
    found, notes = detections(data, "found.csv", f"{HEADER}\n{rows}")
    assert found == [["val/007.png", "Pool", 0.5, *BOX]]
    assert "1 (train/007.png)" in notes


def test_coco_results_use_the_data_sets_ids(data):
    item = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 20], "score": 0.5}
    assert detections(data, "r.json", json.dumps([item])) == (
        [["val/007.png", "Pool", 0.5, *BOX]],
        "",
    )
    assert detections(data, "r.json", "[]") == detections(data, "r.csv", HEADER) == ([], "")
    for change, message in (({"category_id": 5}, "detection 1"), ({"image_id": 9}, "No detection")):
        with pytest.raises(HyrsError, match=message):
            detections(data, "r.json", json.dumps([item | change]))


def test_detections_on_a_scene_go_to_its_tiles(tmp_path):
    (data := tmp_path / "d").mkdir()
    scene(data / "s.tif", (2000, 100))
    layer(data / "l.geojson", [[1010, 20, 1050, 40]])
    rows = "s.tif,pool,0.5,1900,20,1950,40\ns.tif,pool,0.5,10,20,50,40"
    found, notes = detections(data, "found.csv", f"{HEADER}\n{rows}", "all")
    assert found == [["s.tif@1000,0", "pool", 0.5, 900, 20, 950, 40]]
    assert "off the scored ground: 1." in notes
