import io
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from rasterio.crs import CRS

from hyrs.analysis.decide import Thresholds
from hyrs.analysis.metrics import measure
from hyrs.analysis.storage import load_runs
from hyrs.detector import Detector
from hyrs.paths import ASSETS, VAL_RUN
from tests.app.driver import HOME, VIEWS, click, detect_in, shown, start, visit
from tests.helpers import UTM, as_dior, tanks, write_raster, write_toy_set


@pytest.mark.parametrize(
    "state",
    [{}, {"model": "nwpu-10"}, {"dol": False, "hul": False}, {"radius": 0.0, "score": 1.0}],
    ids=str,
)
def test_every_view_opens_from_the_shipped_runs_alone(state, monkeypatch):
    monkeypatch.setattr(Detector, "__init__", None)
    app = start(**state)
    for page, view in VIEWS:
        assert visit(app, page, **view).subheader or app.title


def test_every_view_opens_with_nwpu(real_data):
    app = start()
    for page, view in VIEWS:
        assert visit(app, page, **view).subheader or app.title
    assert len(visit(app, "map").selectbox(key="entry").options) == 130


def test_home_imports_neither_torch_nor_umap():
    code = (
        "import sys; from streamlit.testing.v1 import AppTest; "
        f"app = AppTest.from_file({HOME!r}, default_timeout=60).run(); "
        "sys.exit(not app.metric or bool({'torch', 'umap'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("dol", "hul", "variant"),
    [(True, True, "full"), (True, False, "dol"), (False, True, "hul"), (False, False, "base")],
)
def test_toggles_show_the_metrics_of_their_head(dol, hul, variant):
    app = start()
    app.toggle(key="dol").set_value(dol)
    app.toggle(key="hul").set_value(hul).run()
    metrics = measure(load_runs(ASSETS / "nwpu-8" / VAL_RUN)[variant], Thresholds().ranked())
    assert shown(app) == {name: f"{metrics[name]:.1f}" for name in shown(app)}
    assert len(shown(app)) == 4


def test_the_suggested_threshold_meets_the_budget():
    app = visit(start(), "radius")
    assert float(shown(app)["Unknown boxes an image"]) > 1
    app.number_input(key="budget").set_value(1.0).run()
    click(app, "Suggest τρ")
    assert 0 < app.slider(key="radius").value < Thresholds.radius
    assert float(shown(app)["Unknown boxes an image"]) <= 1


def test_a_folder_is_detected_once_and_opens_on_every_page(tmp_path, monkeypatch):
    write_raster(tmp_path / "<b>x<b> {{7*7}}.tif", tanks(), **UTM)
    write_raster(tmp_path / "flat.png", tanks()[:20, :20] * 0)
    (tmp_path / "*bad*.png").write_text("no image")
    app = detect_in(tmp_path)
    assert shown(app)["Known objects"] == "9"
    assert r"\*bad\*" in app.warning[0].value
    assert any("Detected live on" in caption.value for caption in app.caption)

    monkeypatch.setattr(Detector, "runs", None)
    app.slider(key="score").set_value(1.0).run()
    assert shown(visit(app, "overview"))["Known objects"] == "0"
    for page, view in VIEWS:
        visit(app, page, **view)


def test_the_map_stays_on_its_image_when_the_list_is_reordered(tmp_path):
    for name in "abc":
        write_raster(tmp_path / f"{name}.png", tanks()[:150, :150])
    app = visit(detect_in(tmp_path), "map")
    for position in (1, 2):
        app.selectbox(key="entry").select_index(position).run()
    before = app.selectbox(key="entry").value
    app.slider(key="objectness").set_value(0.0).run()
    after = app.selectbox(key="entry").value
    assert before != after
    assert before[:5] == after[:5] == "c.png"


def test_imagery_with_no_proposals_opens_on_every_page(tmp_path):
    app = detect_in(write_raster(tmp_path / "flat.png", tanks()[:20, :20] * 0))
    assert shown(app) == {"Known objects": "0", "Unknown objects": "0"}
    for page, view in VIEWS:
        visit(app, page, **view)


def test_a_labelled_data_set_is_scored(tmp_path):
    app = detect_in(write_toy_set(tmp_path, as_dior, ["storagetank", "dam"], train=0))
    assert {"mAP", "U-Recall@100"} <= set(shown(app))
    for page, view in VIEWS:
        visit(app, page, **view)


def test_uploads_with_one_name_stay_distinct():
    encoded = io.BytesIO()
    Image.fromarray(tanks()).save(encoded, "PNG")
    app = start().radio(key="source").set_value("Upload").run()
    app.file_uploader[0].set_value([("../x.png", encoded.getvalue(), "image/png")] * 2).run()
    assert shown(app)["Known objects"] == "18"
    scratch = Path(app.session_state["imagery"].scratch.name)
    click(app.radio(key="source").set_value("NWPU").run(), "Open the stored run")
    assert not scratch.exists()


def test_the_synthetic_scene_is_marked_and_gives_no_accuracy():
    app = click(start().radio(key="source").set_value("Synthetic").run(), "Detect")
    assert set(shown(app)) == {"Known objects", "Unknown objects"}
    assert any("drawn by code" in caption.value for caption in app.caption)


def test_bad_paths_and_files_say_what_to_do(tmp_path):
    app = detect_in(tmp_path / "absent")
    assert "Check the path" in app.error[0].value
    (tmp_path / "a.tif").write_text("no image")
    assert "Save it in one of those formats" in detect_in(tmp_path / "a.tif", app).error[0].value


def test_two_tabs_keep_their_own_imagery_and_thresholds(tmp_path):
    first = detect_in(write_raster(tmp_path / "a.png", tanks()))
    second = detect_in(write_raster(tmp_path / "b.png", tanks()[:110]))
    assert shown(second)["Known objects"] == "3"
    second.slider(key="score").set_value(1.0).run()
    assert (shown(first.run())["Known objects"], shown(second)["Known objects"]) == ("9", "0")


def test_an_uploaded_png_is_placed_by_its_world_file(tmp_path):
    png = write_raster(tmp_path / "a.png", tanks()).read_bytes()
    world, wkt = b"0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n", CRS.from_epsg(32633).to_wkt().encode()
    files = [
        ("A.PNG", png, "image/png"),
        ("a.pgw", world, "text/plain"),
        ("a.prj", wkt, "text/plain"),
    ]
    app = start().radio(key="source").set_value("Upload").run()
    app.file_uploader[0].set_value(files).run()
    assert any("true position" in caption.value for caption in visit(app, "map").caption)
