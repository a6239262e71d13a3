"""Mosaics, areas and counts, from the command line and from Python."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from PIL import Image
from pyogrio import raw

import hyrs
from hyrs import batch
from hyrs import detector as detector_module
from hyrs.analysis.detections import CORNERS
from hyrs.analysis.run import RunImage
from hyrs.analysis.seams import share_of
from hyrs.data.area import Area
from hyrs.data.imagery.files import images_under
from hyrs.data.imagery.pieces import Placed
from tests.helpers import (
    TANKS,
    UTM,
    assert_each_once,
    ground_box,
    in_degrees,
    known,
    make_run,
    on_the_grid,
    run_cli,
    square,
    tanks,
    write_area,
    write_piece,
    write_quarters,
    write_raster,
)

CUT = 148, 149  # Through five of the nine tanks.
EVERYTHING = hyrs.Thresholds().ranked()


@pytest.fixture(autouse=True)
def _one_model(detector, monkeypatch):
    monkeypatch.setattr("hyrs.load", lambda *options: detector)


def detect(inputs, **options):
    return batch.detect(inputs, "nwpu-8", **options)


def assert_same(table, expected):
    first, second = (
        t[["label", "score", *CORNERS]].sort_values(["label", *CORNERS], ignore_index=True)
        for t in (table, expected)
    )
    pd.testing.assert_frame_equal(first, second, atol=0.13)


@pytest.mark.parametrize(
    ("overlap", "deep", "scale"), [(0, False, 1), (40, False, (1, 0.5)), (0, True, 1)]
)
def test_seams_leave_no_trace(tmp_path, detector, overlap, deep, scale):
    pixels = tanks().astype(np.uint16) * 8 if deep else tanks()
    paths = write_quarters(tmp_path, pixels, CUT, overlap)
    found = detect(tmp_path, thresholds=EVERYTHING, scale=scale)
    assert found.joined == [sorted(map(str, paths))]
    assert_same(on_the_grid(found.table), detector.detect(pixels, EVERYTHING, scale))
    sizes = {image.name: (image.width, image.height) for image in found.detections.images}
    centres = (found.table[CORNERS[:2]].to_numpy() + found.table[CORNERS[2:]].to_numpy()) / 2
    assert ((centres >= 0) & (centres < found.table["image"].map(sizes).tolist())).all()


@pytest.mark.parametrize("overlap", [0, 40])
def test_two_real_diamonds_cut_through_are_two(tmp_path, real_folder, monkeypatch, overlap):
    monkeypatch.setattr("hyrs.load", detector_module.Detector)
    with rasterio.open(whole := real_folder("naip") / "riverside_2020_37.tif") as file:
        pixels, place = np.dstack(file.read()), file.transform
    expected = batch.detect(whole, "nwpu-10", classes="baseball diamond").table
    first, second = (expected[CORNERS[:2]].to_numpy() + expected[CORNERS[2:]].to_numpy()) / 2
    at = int(max(first[0], second[0])), int(second[1])
    write_quarters(tmp_path, pixels[..., :3], at, overlap)
    found = batch.detect(tmp_path, "nwpu-10", classes="baseball diamond")
    assert (len(expected), round(place.a, 1)) == (2, 0.6)
    assert_same(on_the_grid(found.table), expected)


def test_rivals_across_a_seam_are_settled_as_in_one_file():
    """The first box beats the second, which so cannot beat the third. Two more are equals."""
    chain = [known(square(x, 0, 40), score) for x, score in ((70, 0.9), (81, 0.8), (92, 0.7))]
    equals = [known(square(x, 100, 40), 0.9) for x in (78, 82)]
    run, image, kept = make_run((chain + equals, None)), RunImage("", 100, 200), []
    west = run.boxes_xyxy[:, 0] < 80
    for own, x in ((west, 0), (~west, 100)):
        share = share_of({"full": run}, own, Placed(None, None, (x, 0, x + 100, 200), True), image)
        kept += (share.detected(hyrs.Thresholds()).boxes_xyxy[:, 0] + x).tolist()
    assert sorted(kept) == [70, 78, 92]


def test_the_command_says_what_it_joined_and_ends_with_counts(tmp_path, capsys):
    write_quarters(tmp_path / "2018", tanks(), CUT)
    write_piece(tmp_path / "2020/whole.tif", tanks()[::-1])
    out = tmp_path / "a.csv"
    command = "detect", tmp_path, "--out", out, "--model", "nwpu-8"
    assert run_cli(*command, "--class", "Storage_Tank", "--class", "ship") == 0
    said = capsys.readouterr().err
    assert "Joined 4 files as one" in said and "Kept apart" in said and "whole.tif" in said
    assert said.endswith("\nstorage tank: 18\nship: 0\n")
    assert set(pd.read_csv(out)["label"]) == {"storage tank"}
    assert run_cli(*command, "--join", "all", "--class", "storage tank") == 0
    assert_each_once(on_the_grid(pd.read_csv(out)))
    assert run_cli(*command, "--join", "none") == 0
    assert "Joined 4" not in capsys.readouterr().err
    assert (pd.read_csv(out)[CORNERS] >= 0).all(axis=None)


def test_a_damaged_piece_fails_alone(tmp_path, capsys):
    write_quarters(tmp_path, tanks(), CUT)
    broken = write_piece(tmp_path / "z.tif", tanks(), 336)
    broken.write_bytes(broken.read_bytes()[:200_000])
    assert run_cli("detect", tmp_path, "--out", tmp_path / "a.csv", "--model", "nwpu-8") == 1
    said = capsys.readouterr().err
    assert "z.tif: it is truncated" in said and "1 of 5 images failed" in said
    assert_each_once(on_the_grid(pd.read_csv(tmp_path / "a.csv")))


def test_the_images_of_a_coco_data_set_are_searched_alone(tmp_path):
    paths = write_quarters(tmp_path, tanks()[:120, :120], (60, 60))
    images = [{"id": n, "file_name": path.name} for n, path in enumerate(paths)]
    document = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "ship"}]}
    (tmp_path / "labels.json").write_text(json.dumps(document))
    assert detect(tmp_path / "labels.json").joined == []


def test_an_area_costs_less_and_finds_what_the_whole_search_finds_there(
    tmp_path, detector, monkeypatch
):
    """In blocks of one window and regions of two, so that each file needs several regions."""
    config, widths, scan = detector.network.config, [], detector_module.scan
    backbone = replace(config.backbone, block=1)
    monkeypatch.setattr(detector.network, "config", replace(config, backbone=backbone))
    monkeypatch.setattr("hyrs.data.imagery.tiling.REGION", 2)
    strip = np.tile(tanks()[:110], (1, 5, 1))[:, 40:]
    for x in range(0, 1640, 410):
        write_piece(tmp_path / f"{x:04}.tif", strip[:, x : x + 410], x)
    whole = detector.detect(strip, EVERYTHING)
    assert_same(on_the_grid(detect(tmp_path, thresholds=EVERYTHING).table), whole)

    def counting(network, scene, region, *rest):
        widths.extend(block.core[2] - block.core[0] for block in region.blocks)
        return scan(network, scene, region, *rest)

    monkeypatch.setattr(detector_module, "scan", counting)
    monkeypatch.setattr(detector_module, "_cached", lambda path: None)
    with pytest.warns(match="not searched: 2 of 4"):
        found = detect(
            tmp_path, area=in_degrees(ground_box(300, 0, 480, 110)), thresholds=EVERYTHING
        )
    assert sum(widths) == 2 * 336
    assert_same(on_the_grid(found.table), whole[(whole["x1"] + whole["x2"]).between(600, 960)])
    assert_each_once(
        on_the_grid(found.table[found.table["score"] > 0.5]), TANKS[:2] + np.array([296, 0] * 2)
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
def test_counts_come_for_each_polygon(tmp_path, capsys, suffix):
    write_quarters(tiles := tmp_path / "tiles", tanks(), CUT)
    shapes = [ground_box(0, 0, 100, 308), ground_box(100, 0, 200, 200), ground_box(0, 0, 200, 100)]
    shapes += [ground_box(286, 0, 386, 100), None]
    area = write_area(tmp_path / f"a{suffix}", shapes, NAME=["=west", "café", "top", "top", "x"])
    files = [tiles / f"counts{kind}" for kind in (".csv", ".gpkg", ".geojson", ".png", ".pdf")]
    files = files[: 5 if suffix == ".gpkg" else 1]
    options = ["--area", area, "--class", "storage tank", "--model", "nwpu-8"]
    options += [word for file in files for word in ("--counts", file)]
    assert run_cli("detect", tiles, "--out", tmp_path / "a.csv", *options) == 0

    counts, table = pd.read_csv(files[0]), pd.read_csv(tmp_path / "a.csv")
    assert counts["area_name"].tolist() == ["'=west", "café", "top", "top (2)"]
    assert counts["storage tank"].tolist() == counts["total"].tolist() == [3, 2, 2, 0]
    assert counts["imagery_share"].tolist() == [1, 1, 1, 0.5]
    assert counts["area_km2"][1] == pytest.approx(0.005, rel=0.002)
    assert_each_once(on_the_grid(table), TANKS[[0, 3, 6, 1, 4]])
    assert sorted(table["area_name"])[-2:] == ["café", "café; top"]
    said = capsys.readouterr().err
    assert "not polygons: 1" in said and "top (2)" in said and said.endswith("storage tank: 5\n")
    if suffix == ".gpkg":
        about, _, stored, columns = raw.read(files[1], layer="counts")
        assert (about["crs"], columns[-1].tolist()) == (UTM["crs"], [3, 2, 2, 0])
        assert shapely.from_wkb(stored[1]).bounds == pytest.approx(shapes[1].bounds, abs=1e-4)
        assert raw.read(files[2])[3][-1].tolist() == [3, 2, 2, 0]
        picture = np.array(Image.open(files[3]).convert("RGB"))
        assert (picture == (0x7A, 0x01, 0x77)).all(axis=-1).mean() > 0.05
        assert len(images_under(tiles)) == 4


def test_an_area_across_the_antimeridian_holds_both_sides():
    area = Area.of([shapely.box(179, 0, 181, 1), shapely.box(-179.5, 0, -178, 1)])
    points = np.array([[179.5, 0.5], [-179.2, 0.5], [181.5, 0.5], [0, 0.5]])
    assert np.transpose(area.holding(points)).tolist() == [[0, 0], [1, 0], [1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--class", "pool"], "no class 'pool'. Choose from airplane"),
        (["--counts", "c.csv"], "--counts needs --area"),
        (["--area", "near.gpkg", "--counts", "c.xlsx"], "end its name in .csv"),
        (["--area", "near.gpkg", "--counts", "out.csv"], "both name"),
        (["--area", "near.gpkg", "--counts", "near.gpkg", "--overwrite"], "one of the inputs"),
        (["--area", "near.gpkg", "photo.png"], "area has no place on it"),
        (["--area", "far.gpkg"], "lies on none of the imagery"),
        (["--area", "points.gpkg"], "holds no polygon"),
        (["--area", "metres.geojson"], "states no CRS"),
        (["--area", "gone.gpkg"], "There is no file"),
        (["--area", "a.tif"], "Save it as GeoJSON"),
    ],
)
def test_bad_areas_and_classes_name_the_remedy(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    write_piece(tmp_path / "a.tif", flat := np.zeros((20, 20, 3), np.uint8))
    write_raster(tmp_path / "photo.png", flat)
    write_area("near.gpkg", [ground_box(0, 0, 9, 9)])
    write_area("far.gpkg", [ground_box(900, 0, 999, 9)])
    write_area("points.gpkg", [ground_box(0, 0, 9, 9).centroid])
    feature = {"type": "Feature", "geometry": ground_box(0, 0, 9, 9).__geo_interface__}
    (tmp_path / "metres.geojson").write_text(json.dumps(feature))
    assert run_cli("detect", "a.tif", "--out", "out.csv", "--model", "nwpu-8", *options) == 1
    assert message in capsys.readouterr().err


def test_the_default_models_further_passes_see_across_seams(tmp_path, monkeypatch):
    """In regions of two windows, and with tanks so large that they call for a coarser pass."""
    general = detector_module.Detector("aerial")
    config = general.network.config
    general.network.config = replace(config, backbone=replace(config.backbone, block=1))
    monkeypatch.setattr("hyrs.load", lambda *options: general)
    monkeypatch.setattr("hyrs.data.imagery.tiling.REGION", 2)
    strip = np.asarray(Image.fromarray(tanks()[20:100]).resize((1176, 280)))
    for x in range(0, 1176, 196):
        write_piece(tmp_path / f"{x:04}.tif", strip[:, x : x + 196], x)
    whole = general.detect(strip, EVERYTHING)
    assert whole["scale"].nunique() > 1
    assert_same(on_the_grid(batch.detect(tmp_path, thresholds=EVERYTHING).table), whole)
