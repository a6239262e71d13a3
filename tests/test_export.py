"""Each format is read back by a reader that had no part in writing it."""

import csv
import json
import re
import sqlite3
import struct
import zipfile
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pyogrio import raw, read_info

from hyrs.analysis.detections import COLUMNS, Detections
from hyrs.analysis.run import RunImage
from hyrs.data.imagery.files import images_under
from hyrs.data.imagery.georeference import WGS84, Georeference, reproject
from hyrs.export import PLACED, Exporter
from hyrs.export.layers import ABOUT
from tests.helpers import TANKS, UTM, run_cli, tanks, write_raster


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("scenes") / "=1+1.tif", tanks(), **UTM)


def export(scene, out, *options):
    assert run_cli("detect", scene, "--out", out, "--model", "nwpu-8", *options) == 0
    return out


def ring_of(wkb):
    assert struct.unpack_from("<BIII", wkb) == (1, 3, 1, 5)
    return np.frombuffer(wkb, "<f8", offset=13).reshape(5, 2)


def test_the_tables_hold_the_same_detections(scene, tmp_path):
    with export(scene, tmp_path / "a.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    expected = [(row["label"], float(row["score"]), float(row["x1"])) for row in rows]
    assert len(expected) >= 9

    about, _, shapes, columns = raw.read(export(scene, tmp_path / "a.geojson"))  # By GDAL.
    fields = dict(zip(about["fields"], columns, strict=True))
    assert list(zip(fields["label"], fields["score"], fields["x1"], strict=True)) == expected
    rings = list(map(ring_of, shapes))

    with closing(sqlite3.connect(export(scene, tmp_path / "a.gpkg"))) as package:
        assert package.execute("select srs_id from gpkg_geometry_columns").fetchall() == [(32633,)]
        stored = package.execute("select label, score, x1, geom from detections").fetchall()
    assert [row[:3] for row in stored] == expected
    metres = np.concatenate([ring_of(row[3][40:]) for row in stored])
    assert metres[:, 0].reshape(-1, 5).min(axis=1).tolist() == [500_000 + r[2] / 2 for r in stored]
    degrees = reproject(metres, UTM["crs"], WGS84).reshape(-1, 5, 2)
    np.testing.assert_allclose(degrees, rings, atol=1e-8)

    table = pd.read_parquet(export(scene, tmp_path / "a.parquet"))
    assert list(table[["label", "score", "x1"]].itertuples(index=False)) == expected
    np.testing.assert_allclose(list(map(ring_of, table["geometry"])), rings, atol=1e-8)


@pytest.mark.parametrize("suffix", [".csv", ".geojson", ".gpkg", ".parquet", ".json", ".zip"])
def test_no_detections_is_still_a_file_that_can_be_replaced(scene, tmp_path, suffix):
    out = export(scene, tmp_path / f"a{suffix}", "--score", 1, "--objectness", 1)
    before = out.read_bytes()
    for _ in range(2):
        assert export(scene, out).read_bytes() != before


def test_coco_keeps_a_data_sets_ids_and_scores_100(tmp_path, capsys):
    write_raster(tmp_path / "a.png", tanks())
    boxes = [[x1, y1, 52, 52] for x1, y1, _, _ in TANKS.tolist()]
    labels = [{"bbox": box, "iscrowd": 0} for box in boxes[:6]]
    labels.append({"bbox": [10, 200, 300, 90], "iscrowd": 1})
    document = {
        "info": {},
        "images": [{"id": "img-a", "file_name": "a.png", "width": 336, "height": 308}],
        "categories": [
            {"id": i, "name": n} for i, n in ((0, "Storage_Tank"), (3, "x"), (90, "ship"))
        ],
        "annotations": [
            {"id": n, "image_id": "img-a", "category_id": 0, "area": 3600, **label}
            for n, label in enumerate(labels)
        ],
    }
    (truth := tmp_path / "labels.json").write_text(json.dumps(document))
    assert (
        run_cli("evaluate", "--data", truth, "--split", "all", "--json", "--model", "nwpu-8") == 0
    )
    assert json.loads(capsys.readouterr().out)["full"]["mAP"] == 100

    found = COCO(export(truth, tmp_path / "found.json")).dataset
    assert found["categories"][:3] == document["categories"]
    assert len({category["id"] for category in found["categories"]}) == len(found["categories"])
    for label in document["annotations"]:
        label["id"] += 1  # pycocotools cannot match an annotation whose id is 0.
    truth.write_text(json.dumps(document))
    scoring = COCOeval(reference := COCO(truth), reference.loadRes(found["annotations"]), "bbox")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[1] == pytest.approx(1)


def test_pictures_have_their_boxes_and_safe_names(scene, tmp_path):
    picture = np.array(Image.open(export(scene, tmp_path / "a.png")))
    orange = (picture == (0xF2, 0x8E, 0)).all(axis=-1)
    zoom = picture.shape[1] / 336
    for x1, y1, x2, y2 in (TANKS * zoom).astype(int):
        assert orange[(y1 + y2) // 2, max(0, x1 - 60) : x1 + 25].any()
        assert not orange[(y1 + y2) // 2, (x1 + x2) // 2]
    with zipfile.ZipFile(export(scene, tmp_path / "a.zip")) as archive:
        assert archive.namelist() == ["0001-_1_1.tif.jpg"]
        assert Image.open(archive.open(archive.namelist()[0])).size == picture.shape[1::-1]
        archive.extractall(tmp_path)
    assert images_under(tmp_path) == []


def test_the_command_records_its_model_and_thresholds(scene, tmp_path, capsys):
    about = json.loads(export(scene, tmp_path / "a.geojson", "--score", 0.4).read_text())[ABOUT]
    assert (about["model"], about["thresholds"]["score"]) == ("nwpu-8", 0.4)
    assert re.search("Device: .*(float32|bfloat16)", capsys.readouterr().err)


ACROSS = Georeference.measured((1e-5, 0, 179.9995, 0, -1e-5, -17), "EPSG:4326", (99, 99))
REVIEWED = Detections(
    pd.DataFrame(
        [
            ("b.tif", "ship", 0.9, 0, 0, 9, 9, "checked"),
            ("plain.png", "ship", 0.8, 0, 0, 9, 9, None),
            ("a.tif", "pool", np.nan, 40, 0, 60, 9, "added"),
        ],
        columns=[*COLUMNS, "status"],
    ),
    tuple(
        RunImage(name, 99, 99, georeference=ACROSS if "tif" in name else None)
        for name in ("a.tif", "empty.tif", "plain.png", "b.tif")
    ),
    ("ship",),
    {"model": "harbour", "thresholds": {"score": 0.4}},
)


def written(folder, suffix, detections=REVIEWED):
    Exporter(detections, pytest.fail).write(path := folder / f"a{suffix}")
    return path


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_any_table_is_exported_with_its_columns_and_its_record(tmp_path):
    table = pd.read_csv(written(tmp_path, ".csv"))
    assert table["status"].fillna("").tolist() == ["added", "", "checked"]
    assert table.loc[0, ["model", "thresholds"]].tolist() == ["harbour", "score=0.4"]

    parquet = pq.read_table(written(tmp_path, ".parquet"))
    assert parquet["status"].to_pylist() == ["added", None, "checked"]
    assert json.loads(parquet.schema.metadata[ABOUT.encode()]) == REVIEWED.about

    coco = strict_json(written(tmp_path, ".json"))
    assert coco["info"][ABOUT] == REVIEWED.about
    assert [c["name"] for c in coco["categories"]] == ["ship", "unknown", "pool"]
    rows = [(a["image_id"], a["category_id"], a["score"], a["status"]) for a in coco["annotations"]]
    assert rows == [(1, 3, None, "added"), (3, 1, 0.8, None), (4, 1, 0.9, "checked")]

    assert strict_json(written(tmp_path, ".geojson"))[ABOUT] == REVIEWED.about
    package = read_info(written(tmp_path, ".gpkg"), "detections")
    assert json.loads(package["layer_metadata"][ABOUT]) == REVIEWED.about


@pytest.mark.parametrize("suffix", PLACED)
def test_a_layer_holds_what_has_a_place_and_is_cut_at_the_antimeridian(tmp_path, suffix):
    about, _, shapes, columns = raw.read(written(tmp_path, suffix), layer="detections")
    fields = dict(zip(about["fields"], columns, strict=True))
    assert fields["status"].tolist() == ["added", "checked"]
    assert Exporter(REVIEWED, pytest.fail).count(suffix) == 2
    np.testing.assert_equal(fields["score"], [np.nan, 0.9])
    parts = shapely.bounds(shapely.get_parts(shapely.from_wkb(shapes)))[:, ::2]
    expected = [(179.9999, 180), (-180, -179.9999), (179.9995, 179.99959)]
    np.testing.assert_allclose(parts, expected, atol=1e-8, rtol=0)


def test_a_geopackage_has_a_default_style_with_each_class_in_its_colour(tmp_path):
    found = replace(REVIEWED, table=REVIEWED.table.replace("pool", '<a & "b">'))
    about, _, _, columns = raw.read(written(tmp_path, ".gpkg", found), layer="layer_styles")
    style = {name: values[0] for name, values in zip(about["fields"], columns, strict=True)}
    keys = "f_table_schema", "f_table_name", "f_geometry_column", "useAsDefault"
    assert [style[key] for key in keys] == ["", "detections", "geom", True]
    renderer = ElementTree.fromstring(style["styleQML"]).find("renderer-v2")
    assert renderer.attrib == {"type": "categorizedSymbol", "attr": "label"}
    symbols = {c.get("value"): c.get("symbol") for c in renderer.iter("category")}
    assert list(symbols) == ['<a & "b">', "ship", ""]
    line = renderer.find(f".//symbol[@name='{symbols['ship']}']//Option[@name='outline_color']")
    assert line.get("value") == "0,225,255,255"


def test_a_geopackage_of_two_crss_is_in_longitude_and_latitude(tmp_path):
    def zone(code):
        return Georeference.measured(tuple(UTM["transform"])[:6], f"EPSG:{code}", (99, 99))

    for codes, expected in (((32633, 32633), "EPSG:32633"), ((32633, 32634), WGS84)):
        pairs = zip(("a.tif", "b.tif"), codes, strict=True)
        images = tuple(RunImage(name, 99, 99, georeference=zone(code)) for name, code in pairs)
        found = Detections(REVIEWED.table[::2], images, ())
        assert read_info(written(tmp_path, ".gpkg", found), "detections")["crs"] == expected


def test_an_outline_takes_the_place_of_its_box(tmp_path):
    triangle = "POLYGON ((0 0, 9 0, 0 9, 0 0))"
    found = replace(REVIEWED, table=REVIEWED.table.assign(outline=triangle))
    feature = strict_json(written(tmp_path, ".geojson", found))["features"][0]
    shape = shapely.geometry.shape(feature["geometry"])
    assert shape.area == pytest.approx(40.5e-10) and shape.exterior.is_ccw
    assert "outline" not in feature["properties"]
    annotation = strict_json(written(tmp_path, ".json", found))["annotations"][0]
    assert (annotation["segmentation"], annotation["area"]) == ([[0, 0, 9, 0, 0, 9]], 40.5)
    assert set(pd.read_csv(written(tmp_path, ".csv", found))["outline"]) == {triangle}
