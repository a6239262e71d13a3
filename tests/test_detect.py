import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hyrs
from hyrs import detector as detector_module
from hyrs.data import nwpu
from hyrs.data.scene import Scene
from hyrs.paths import cache_dir
from tests.helpers import UTM, as_nwpu, run_cli, tanks, write_raster, write_toy_set


def test_a_path_and_an_array_give_the_same_tanks(detector, tmp_path):
    found = detector.detect(write_raster(tmp_path / "a.png", tanks()))
    pd.testing.assert_frame_equal(found, detector.detect(tanks()))
    assert (found["label"] == "storage tank").sum() == 9
    assert found["score"].is_monotonic_decreasing


def test_crowded_images_are_not_capped(detector):
    field = np.tile(
        np.array(Image.fromarray(tanks()[20:290, 15:285]).resize((150, 150))), (5, 5, 1)
    )
    assert (detector.detect(field)["label"] == "storage tank").sum() > 200


@pytest.mark.parametrize(
    "pixels", [tanks()[:8, :8], tanks()[:1, :1], np.full((200, 300), 90, "u1")]
)
def test_tiny_and_flat_images_have_no_detections(detector, pixels):
    assert detector.detect(pixels).empty


def test_nothing_is_found_on_empty_pixels(detector, tmp_path):
    pixels = tanks()
    pixels[:, 195:] = 0
    found = detector.detect(
        write_raster(tmp_path / "a.tif", pixels, nodata=0), hyrs.Thresholds().ranked()
    )
    assert ((found["x1"] + found["x2"]) / 2).max() < 195
    assert ((found["label"] == "storage tank") & (found["score"] > 0.35)).sum() == 6


def test_runs_are_cached_by_content_and_model(detector, monkeypatch):
    calls, predict = [], detector_module.predict
    monkeypatch.setattr(detector_module, "predict", lambda *a: calls.append(1) or predict(*a))
    scene, other = Scene(tanks()[:99, :99]), Scene(tanks()[1:100, :99])
    first = detector.cached_runs(scene)["full"]
    assert np.array_equal(detector.cached_runs(scene)["full"].radius, first.radius)
    assert len(calls) == 1
    detector.cached_runs(other)
    hyrs.load("nwpu-10").cached_runs(scene)
    for path in cache_dir("runs").iterdir():
        path.write_bytes(b"damaged")
    assert np.array_equal(detector.cached_runs(scene)["full"].radius, first.radius)
    assert len(calls) == 4


def test_a_batch_goes_on_past_a_bad_file(tmp_path, capsys):
    (tmp_path / "a bad.png").write_text("no image")
    good = write_raster(tmp_path / "b 船.tif", tanks())
    assert run_cli("detect", tmp_path, "--out", tmp_path / "out.csv") == 1
    assert "a bad.png: it is not a readable" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table)[:7] == ["image", "label", "score", "x1", "y1", "x2", "y2"]
    assert set(table["image"]) == {str(good)}

    assert run_cli("detect", good, "--out", tmp_path / "all.csv", "--all") == 0
    everything = pd.read_csv(tmp_path / "all.csv")
    assert len(everything) > len(table) == len(table.merge(everything))


def test_geojson_is_in_degrees_and_needs_a_position(tmp_path, capsys):
    out = tmp_path / "out.geojson"
    assert run_cli("detect", write_raster(tmp_path / "a.tif", tanks(), **UTM), "--out", out) == 0
    feature = json.loads(out.read_text())["features"][0]
    assert feature["properties"]["label"] == "storage tank"
    assert feature["geometry"]["coordinates"][0][0] == pytest.approx([15.001, 36.144], abs=0.001)

    before = out.read_text()
    assert run_cli("detect", write_raster(tmp_path / "b.png", tanks()), "--out", out) == 1
    assert "no georeferencing" in capsys.readouterr().err
    assert out.read_text() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.xlsx"], "ends in .csv"),
        (["--out", "a.csv", "--model", "nope"], "nwpu-8"),
        (["--out", "a.csv", "--score", "2"], "from 0 to 1"),
    ],
)
def test_bad_options_name_the_remedy(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert run_cli("detect", write_raster(tmp_path / "a.png", tanks()), *options) == 1
    assert message in capsys.readouterr().err


def test_evaluate_scores_what_detect_finds(detector, tmp_path, capsys):
    write_toy_set(tmp_path, as_nwpu, [], train=0, val=1)
    Image.fromarray(tanks()).save(tmp_path / nwpu.IMAGES / "001.jpg", quality=95)
    boxes = [(x, y, x + 60, y + 60) for x in (30, 120, 210) for y in (31, 121, 211)]
    lines = ["({},{}),({},{}),3".format(*box) for box in [*boxes, (290, 0, 330, 300)]]
    (tmp_path / nwpu.LABELS / "001.txt").write_text("\n".join(lines))
    assert run_cli("evaluate", "--model", "nwpu-8", "--data", tmp_path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["full"]["mAP"] == pytest.approx(90)
