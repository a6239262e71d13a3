"""The wheel, installed outside the checkout and run from an empty folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.app.chromium import go_to, metric
from tests.app.conftest import serve
from tests.helpers import as_dior, boxes_of, tanks, write_raster, write_toy_set


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    """In it, `hyrs` is the installed copy, which must stay as it is."""
    wheels, site = (tmp_path_factory.mktemp(name) for name in ("wheels", "site"))
    pip, alone = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index"]
    source = Path(__file__).parents[2]
    subprocess.run(
        [*pip, "wheel", *alone, "--no-build-isolation", "-w", wheels, source], check=True
    )
    subprocess.run([*pip, "install", *alone, "--target", site, *wheels.glob("*.whl")], check=True)
    variables = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    where = [sys.executable, "-c", "import hyrs; print(hyrs.__file__)"]
    assert str(site) in subprocess.check_output(where, cwd=wheels, env=variables, text=True)
    assert (site / "hyrs/_ui/app/.streamlit/config.toml").exists()
    before = contents(site)
    yield variables | {"STREAMLIT_SERVER_HEADLESS": "true"}
    assert contents(site) == before


def hyrs(env, folder, *arguments):
    command = [sys.executable, "-m", "hyrs", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr


def test_detect(env, tmp_path):
    hyrs(env, tmp_path, "detect", write_raster(tmp_path / "a.png", tanks()), "--out", "a.csv")
    assert len(boxes_of(pd.read_csv(tmp_path / "a.csv"))) == 9


def test_figures(env, tmp_path):
    examples = write_toy_set(tmp_path / "data", as_dior, ["ship"], train=2, val=0)
    hyrs(env, tmp_path, "figures", "--out", ".", "--radius", 0.45, "--examples", examples)
    for name in ("fig3-disk", "fig4-synthetic", "fig5-examples", "fig6-tsne", "confusion"):
        with Image.open(tmp_path / f"{name}.png") as image:
            assert image.width / 300 in (3.5, 7.16, 7.0)
            assert json.loads(image.text["Description"])["thresholds"]["radius"] == 0.45
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert "<svg" in (tmp_path / f"{name}.svg").read_text()
    assert pd.read_csv(tmp_path / "fig6-tsne.csv").groupby("panel").size().nunique() == 1
    assert r"\toprule" in (tmp_path / "table2-open-world.tex").read_text()


def test_app(env, browser, tmp_path):
    with serve(tmp_path, env) as url:
        tab = browser.new_page(viewport={"width": 1400, "height": 950})
        tab.goto(url)
        expect(metric(tab, "mAP")).to_be_visible()
        go_to(tab, "Map")
        boxes = tab.frame_locator("iframe[title*=folium]").locator("path[stroke='#F28E00']")
        expect(boxes.first).to_be_visible()
        tab.close()
