"""GeoJSON, GeoPackage and Shapefile as labels."""

import json
import sqlite3
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
import shapely
from rasterio import Affine

from hyrs.data.labels.layouts import NoDataset, find_labels, read_split
from hyrs.errors import HyrsError
from tests.data.labelled import BOX, layer, noise, on_ground, put, read, scene
from tests.helpers import write_raster

FAR = [70, 70, 90, 95]
FORMATS = (".geojson", ".gpkg", ".shp")


@pytest.mark.parametrize("suffix", FORMATS)
def test_far_parts_are_objects_and_names_beat_numbers(tmp_path, suffix):
    (folder := tmp_path / "a").mkdir()
    scene(folder / "s.tif")
    parts = [on_ground(box) for box in ([10, 20, 30, 40], FAR, [30.2, 20, 50, 40])]
    layer(
        folder / f"l{suffix}", [shapely.MultiPolygon(parts)], **{"class": 1, "class_name": "café"}
    )
    folder = folder.rename(tmp_path / "new! zip")
    for path in (folder, folder / f"l{suffix}"):
        assert read(path)[0] == [("s.tif", "café", BOX), ("s.tif", "café", FAR)]


def test_all_layers_over_an_image_are_kept(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "s.geojson", [BOX], label="car")
    layer(tmp_path / "pools.geojson", [FAR, [900, 900, 910, 910]])
    layer(tmp_path / "two.gpkg", [[1, 1, 9, 9]], "boats", label="boat")
    layer(tmp_path / "two.gpkg", [[0, 0, 99, 99]], "area", name="Study area")
    put(tmp_path / "classes.txt", "car\npool")
    found, notes = read(tmp_path)
    assert [label[1:] for label in found] == [("boat", [1, 1, 9, 9]), ("car", BOX), ("pool", FAR)]
    assert "lying on no image: 1." in notes
    assert "no class: 1 (two.gpkg, layer area)" in notes


def test_a_layer_named_after_an_image_labels_that_one(tmp_path):
    for name, box in (("2018", BOX), ("2020", FAR)):
        scene(tmp_path / f"{name}.tif")
        layer(tmp_path / f"{name}.geojson", [box])
    assert read(tmp_path)[0] == [("2018.tif", "pool", BOX), ("2020.tif", "pool", FAR)]


def test_labels_go_to_the_orthophoto_alone(tmp_path):
    heights = np.random.default_rng(0).random((100, 100), np.float32)
    for name in ("dsm", "dtm", "surface"):
        scene(tmp_path / f"{name}.tif", pixels=heights)
    scene(tmp_path / "dsm_coloured.tif")
    scene(tmp_path / "odm_orthophoto.tif")
    scene(tmp_path / "radar.tif", corner=(500, 0), pixels=heights)
    layer(tmp_path / "labels.gpkg", [BOX, [510, 20, 550, 40]])
    found, notes = read(tmp_path)
    assert found == [("odm_orthophoto.tif", "pool", BOX), ("radar.tif", "pool", BOX)]
    assert "no label is theirs: 4 (dsm.tif" in notes


def test_edits_that_a_gis_still_holds_open_are_read(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "l.gpkg", [BOX])
    with closing(sqlite3.connect(tmp_path / "l.gpkg", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for (trigger,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            db.execute(f'DROP TRIGGER "{trigger}"')
        db.execute("UPDATE l SET label = 'pond'")
        assert read(tmp_path)[0] == [("s.tif", "pond", BOX)]


def test_lines_and_unrelated_layers_are_not_labels(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "roads.geojson", [shapely.LineString(on_ground(BOX).exterior.coords[:2])])
    layer(tmp_path / "parks.geojson", [BOX], name="Central")
    assert find_labels(tmp_path) is None
    with pytest.raises(NoDataset, match="holds lines"):
        read(tmp_path)
    with pytest.raises(HyrsError, match="holds lines, and HyRS needs a point"):
        read(tmp_path / "roads.geojson")


@pytest.mark.parametrize(
    ("lost", "message"), [(".prj", "no EPSG code"), (".dbf", "lacks its .dbf")]
)
def test_an_incomplete_shapefile(tmp_path, lost, message):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "l.shp", [BOX]).with_suffix(lost).unlink()
    with pytest.raises(HyrsError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("name", [*(f"l{suffix}" for suffix in FORMATS), "link.geojson", "v.gpkg"])
def test_a_file_that_names_another_never_reaches_gdal(tmp_path, name):
    scene(tmp_path / "s.tif")
    other = layer(tmp_path / "other.gpkg", [BOX])
    if name == "link.geojson":
        document = json.loads(layer(tmp_path / name, [BOX]).read_text())
        link = {"type": "link", "properties": {"href": str(tmp_path / "crs.wkt")}}
        put(tmp_path / name, json.dumps(document | {"crs": link}))
    elif name == "v.gpkg":
        with closing(sqlite3.connect(layer(tmp_path / name, [BOX]))) as db, db:
            db.execute("PRAGMA writable_schema = ON")
            sql = f"CREATE VIRTUAL TABLE v USING VirtualOGR('{other}')"
            db.execute("INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, ?)", [sql])
    else:
        inner = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
        for suffix in (name[1:], ".shx", ".dbf"):
            put(tmp_path / f"l{suffix}", f"<OGRVRTDataSource>{inner}</OGRVRTDataSource>")
    with mock.patch("pyogrio.raw.read") as gdal, pytest.raises(HyrsError, match=name):
        read(tmp_path / name)
    gdal.assert_not_called()


def test_a_shape_that_cannot_be_placed_is_counted(tmp_path):
    scene(tmp_path / "s.tif")
    document = json.loads(layer(tmp_path / "l.geojson", [BOX, FAR]).read_text())
    ring = document["features"][1]["geometry"]["coordinates"][0]
    ring[0][0] = ring[-1][0] = float("inf")
    found, notes = read(put(tmp_path / "l.geojson", json.dumps(document)))
    assert found == [("s.tif", "pool", BOX)]
    assert "lying on no image: 1." in notes


def test_a_box_cut_at_the_antimeridian_is_one_object(tmp_path):
    transform = Affine(1e-5, 0, 180 - 30e-5, 0, -1e-5, -17)
    write_raster(tmp_path / "s.tif", noise(0), crs="EPSG:4326", transform=transform)
    south, north = -17 - 40e-5, -17 - 20e-5
    halves = [shapely.box(x, south, x + 20e-5, north) for x in (180 - 20e-5, -180)]
    geometry = shapely.geometry.mapping(shapely.MultiPolygon(halves))
    feature = {"type": "Feature", "geometry": geometry, "properties": {"label": "pool"}}
    put(tmp_path / "l.geojson", json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert read(tmp_path)[0] == [("s.tif", "pool", BOX)]


def test_an_image_that_cannot_be_used_says_why(tmp_path):
    scene(tmp_path / "s.tif", pixels=np.ones((100, 100, 8), np.uint16))
    layer(tmp_path / "l.geojson", [BOX])
    with pytest.raises(HyrsError, match="--bands"):
        read(tmp_path)
    assert len(read_split(tmp_path, "all", bands=(5, 3, 2)).samples) == 1


def test_a_layer_on_a_local_grid_is_refused(tmp_path):
    scene(tmp_path / "s.tif")
    layer(tmp_path / "l.shp", [BOX])
    put(tmp_path / "l.prj", 'LOCAL_CS["Site grid",UNIT["Meter",1.0]]')
    with pytest.raises(HyrsError, match="CRS of the Earth"):
        read(tmp_path)


def test_a_truncated_shapefile_is_not_read_in_part(tmp_path):
    scene(tmp_path / "s.tif")
    file = layer(tmp_path / "l.shp", [BOX, FAR])
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(HyrsError, match="is truncated"):
        read(file)
