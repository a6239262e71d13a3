import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import hyrs
from hyrs import batch, cache
from hyrs import detector as detector_module
from hyrs.analysis.decide import decide, pruned
from hyrs.analysis.detections import detection_table
from hyrs.data.imagery.files import open_scene
from hyrs.data.imagery.scene import ArrayScene
from hyrs.data.imagery.synthetic import synthetic_scene
from hyrs.data.labels.formats import nwpu
from hyrs.model.scan import plan
from hyrs.paths import cache_dir
from tests.helpers import TANKS, UTM, as_nwpu, boxes_of, run_cli, tanks, write_raster, write_toy_set


def test_a_path_and_an_array_give_the_same_tanks(detector, tmp_path):
    found = detector.detect(write_raster(tmp_path / "a.png", tanks()))
    pd.testing.assert_frame_equal(found, detector.detect(tanks()))
    assert (found["label"] == "storage tank").sum() == 9
    assert found["score"].is_monotonic_decreasing


def test_runs_are_cached_by_content_and_model(detector, monkeypatch):
    calls, scan = [], detector_module.scan
    monkeypatch.setattr(detector_module, "scan", lambda *a: calls.append(1) or scan(*a))
    scene, other = ArrayScene(tanks()[:99, :99]), ArrayScene(tanks()[1:100, :99])
    first = detector.runs(scene)["full"]
    assert np.array_equal(detector.runs(scene)["full"].radius, first.radius)
    assert len(calls) == 1
    detector.runs(other)
    hyrs.load("nwpu-10").runs(scene)
    for path in cache_dir("runs").iterdir():
        path.write_bytes(b"damaged")
    assert np.array_equal(detector.runs(scene)["full"].radius, first.radius)
    assert len(calls) == 4


def test_the_cache_keeps_to_its_limit_and_drops_the_oldest(detector, monkeypatch):
    shutil.rmtree(cache_dir("runs"))
    monkeypatch.setitem(cache.BUDGETS, "runs", 100_000)
    written = []
    for shift in range(8):
        detector.runs(ArrayScene(tanks()[shift:99, :99]))
        written += set(cache_dir("runs").iterdir()) - set(written)
    kept = [path.exists() for path in written]
    assert kept == sorted(kept) != [True] * 8
    assert sum(path.stat().st_size for path in cache_dir("runs").iterdir()) <= 100_000


def test_a_killed_batch_leaves_no_output_and_resumes(tmp_path, monkeypatch):
    shutil.rmtree(cache_dir("runs"))
    images = [write_raster(tmp_path / f"{n}.tif", tanks()[n:]) for n in range(8)]
    command = ["detect", *map(str, images), "--model", "nwpu-8", "--out", str(tmp_path / "out.csv")]
    with subprocess.Popen([sys.executable, "-m", "hyrs", *command]) as process:
        while process.poll() is None and len(list(cache_dir("runs").glob("[!.]*"))) < 2:
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "out.csv").exists()
    calls, scan = [], detector_module.scan
    monkeypatch.setattr(detector_module, "scan", lambda *a: calls.append(1) or scan(*a))
    assert run_cli(*command) == 0
    assert 0 < len(calls) <= 6
    assert len(boxes_of(pd.read_csv(tmp_path / "out.csv"))) == 9 * 8


def test_no_result_depends_on_where_blocks_meet(detector, monkeypatch):
    """Blocks of one window cut this scene four times, through tanks; the default, never."""
    scene = np.tile(tanks(), (1, 5, 1))[:, 40:]
    everything = hyrs.Thresholds().ranked()
    whole = detector.detect(scene, everything)
    config = detector.network.config
    backbone = replace(config.backbone, block=1)
    monkeypatch.setattr(detector.network, "config", replace(config, backbone=backbone))
    monkeypatch.setattr("hyrs.data.imagery.tiling.REGION", 3)
    assert [len(r.blocks) for r in plan(ArrayScene(scene), detector.network.config)[1]] == [3, 2]
    cut = detector.detect(scene, everything)
    assert len(cut) == len(whole) > 40
    whole, cut = (t.sort_values(["label", "x1", "y1"], ignore_index=True) for t in (whole, cut))
    pd.testing.assert_frame_equal(cut, whole, atol=0.13)


def test_pruning_changes_no_detection(detector):
    run = detector.runs(synthetic_scene())["full"]
    for thresholds in (hyrs.Thresholds(), hyrs.Thresholds(0.7, 0.1, 0.6)):
        fewer = pruned(run, thresholds)
        assert len(fewer) < len(run)
        tables = (detection_table(r, decide(r, thresholds)) for r in (run, fewer))
        pd.testing.assert_frame_equal(*tables)


def test_threads_that_share_a_model_and_a_file_do_not_disturb_each_other(detector, tmp_path):
    scenes = [open_scene(write_raster(tmp_path / f"{n}.tif", tanks()[n * 90 :])) for n in (0, 1)]
    alone = [detector.runs(scene, cached=False)["full"].boxes_xyxy for scene in scenes]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda s: detector.runs(s)["full"].boxes_xyxy, scenes * 2))
    assert all(map(np.array_equal, together, alone * 2))


def test_files_that_are_detected_at_once_give_the_same_output(tmp_path, monkeypatch):
    for n in range(5):
        write_raster(tmp_path / f"{n}.tif", tanks()[n * 40 :][:120, :120])
    for at_once in (1, 4):
        shutil.rmtree(cache_dir("runs"))
        monkeypatch.setitem(batch.searching.FILES_AT_ONCE, "cpu", at_once)
        assert run_cli("detect", tmp_path, "--out", tmp_path / f"{at_once}.csv") == 0
    alone, together = (pd.read_csv(tmp_path / f"{n}.csv") for n in (1, 4))
    pd.testing.assert_frame_equal(alone, together, atol=0.13)
    assert alone["image"].nunique() > 2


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
    assert list(everything) == [*table, "model"]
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
        (["--out", "a.csv", "--scale", "90"], "from 0.01 to 4"),
        (["--out", "a.csv", "--scale", "big"], "such as 1 0.25"),
        (["--out", "a.csv", "--bands", "1,2,9"], "from 1 to 3"),
        (["--out", "a.png"], "one of the inputs"),
    ],
)
def test_bad_options_name_the_remedy(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert run_cli("detect", write_raster(tmp_path / "a.png", tanks()), *options) == 1
    assert message in capsys.readouterr().err


def test_evaluate_scores_what_detect_finds(detector, tmp_path, capsys):
    write_toy_set(tmp_path, as_nwpu, [], train=0, val=1)
    Image.fromarray(tanks()).save(tmp_path / nwpu.IMAGES / "001.jpg", quality=95)
    lines = ["({},{}),({},{}),3".format(*box) for box in [*TANKS, (290, 0, 330, 300)]]
    (tmp_path / nwpu.LABELS / "001.txt").write_text("\n".join(lines))
    assert run_cli("evaluate", "--model", "nwpu-8", "--data", tmp_path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["full"]["mAP"] == pytest.approx(90)
