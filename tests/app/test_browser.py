import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from playwright.sync_api import expect

from hyrs.data.imagery.files import open_scene
from tests.app.chromium import PIXEL_OF, download, go_to, lasso, metric, open_path, plot, settle
from tests.helpers import UTM, as_nwpu, tanks, write_raster, write_sparse, write_toy_set

CONFIG = Path(__file__).parents[2] / "app" / ".streamlit" / "config.toml"


def test_the_app_is_private_by_default(url):
    config = tomllib.loads(CONFIG.read_text())
    assert set(config["server"]["allowedHosts"]) == {"localhost", "127.0.0.1"}
    listening = Path("/proc/net/tcp")
    if listening.exists():
        assert f"0100007F:{int(url.split(':')[-1]):04X} 00000000:0000" in listening.read_text()


def test_the_slider_lives_in_the_url_and_survives_a_page_change(tab):
    tab.goto("/radius?radius=0.05")
    boxes = metric(tab, "Unknown boxes an image")
    before = boxes.inner_text()
    slider = tab.get_by_role("slider", name="Radius threshold")
    slider.press("PageUp")
    expect(boxes).not_to_have_text(before)
    expect(tab).to_have_url(re.compile("radius=0.15"))
    go_to(tab, "Poincaré disk")
    expect(tab).to_have_url(re.compile(r"/disk\?radius=0.15"))
    ring = plot(tab).evaluate("plot => plot._fullData.find(trace => trace.name == 'τρ').x[0]")
    assert ring == pytest.approx(0.15)


def test_a_copied_url_restores_the_imagery_and_the_view(tab, tmp_path):
    for name in "ab":
        write_raster(tmp_path / f"{name}.png", tanks()[:110])
    open_path(tab, tmp_path)
    go_to(tab, "Map")
    tab.get_by_label("Images, most unknowns first").click()
    tab.get_by_role("option", name="b.png").click()
    expect(tab).to_have_url(re.compile("image=b.png"))
    assert tmp_path.name not in tab.url
    tab.goto(tab.url)
    expect(tab.get_by_text(f"nwpu-8 on {tmp_path.name}, 2 images")).to_be_visible()
    expect(tab.get_by_label("Images, most unknowns first")).to_have_value(re.compile("b.png"))
    tab.goto("/?imagery=../graphs")
    expect(tab.get_by_text("imagery is not known here")).to_be_visible()


def test_a_lasso_selects_exports_and_outlives_a_threshold(tab):
    tab.goto("/disk")
    lasso(tab, 0.25)
    count = tab.get_by_text(re.compile(r"^[\d,]+ selected$")).inner_text()
    table = pd.read_csv(download(tab, "Export the selection"))
    assert count == f"{len(table):,} selected"
    assert len(table) > 3000  # More than are drawn.
    assert 0.2 < table["radius"].max() < 0.265

    tab.get_by_role("slider", name="Radius threshold").press("ArrowLeft")
    settle(tab)
    expect(tab.get_by_text(count)).to_be_visible()
    tab.get_by_role("button", name="Export", exact=False).first.click()
    assert download(tab, "PDF").read_bytes().startswith(b"%PDF")


def test_an_uploaded_geotiff_lies_at_its_position_and_its_boxes_can_be_clicked(tab, tmp_path):
    tab.goto("/")
    tab.get_by_text("Upload", exact=True).click()
    tab.locator("input[type=file]").set_input_files(
        write_raster(tmp_path / "<b>x.tif", tanks(), **UTM)
    )
    expect(metric(tab, "Known objects")).to_have_text("9")
    go_to(tab, "Map")
    frame = tab.frame_locator("iframe[title*=folium]")
    known = frame.locator("path[stroke='#F28E00']")
    expect(known).to_have_count(9)
    centre = frame.locator("body").evaluate("() => window.map.getCenter()")
    assert (centre["lng"], centre["lat"]) == pytest.approx((15.00093, 36.14402), abs=1e-4)

    known.first.click(position={"x": 12, "y": 12})
    expect(tab.get_by_test_id("stImageCaption")).to_contain_text("storage tank")
    expect(tab.get_by_text(re.compile(r"Size \d\d\.\d × \d\d\.\d m"))).to_be_visible()
    tab.get_by_role("slider", name="Hide scores").press("End")
    expect(known).to_have_count(0)

    assert tab.outside == []
    with tab.expect_request(re.compile("openstreetmap")):  # The fixture blocks it.
        tab.get_by_text("Basemap").click()
    tab.goto("about:blank")
    tab.outside.clear()


def test_labels_are_a_layer_and_a_lasso_and_a_confusion_cell_show_crops(tab, tmp_path):
    write_toy_set(tmp_path, as_nwpu, ["ship"], train=0, val=2)
    open_path(tab, tmp_path)
    go_to(tab, "Map")
    expect(
        tab.frame_locator("iframe[title*=folium]").locator("path[stroke='#00C27A']")
    ).to_have_count(1)

    go_to(tab, "Poincaré disk")
    lasso(tab, 0.7)
    expect(tab.locator(".st-key-ticked img").first).to_be_visible()

    go_to(tab, "Evaluation")
    tab.get_by_text("Confusion", exact=True).click()
    matrix = plot(tab)
    first = matrix.evaluate("plot => [plot._fullData[0].x[0], plot._fullData[0].y[0]]")
    tab.mouse.click(*matrix.evaluate(PIXEL_OF, first))
    expect(tab.get_by_text("ship, predicted as")).to_be_visible()
    expect(tab.get_by_test_id("stImageCaption").first).to_contain_text("ship")


def test_a_folder_of_scenes_has_footprints_and_a_large_one_sharpens_when_zoomed(tab, tmp_path):
    write_sparse(tmp_path / "large.tif", 12_000, {(9000, 9000): tanks()})
    beside = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(14_000, 0)}
    write_raster(tmp_path / "small.tif", tanks(), **beside)
    open_path(tab, tmp_path)
    go_to(tab, "Map")
    frame = tab.frame_locator("iframe[title*=folium]")
    expect(tab.get_by_text("Footprints go from blue")).to_be_visible()
    expect(frame.locator("path[fill-opacity='0.45']")).to_have_count(1)

    place = open_scene(tmp_path / "large.tif").georeference
    (west, north), (east, south) = place.to_world(np.array([[9000, 9000], [9336, 9308]]))
    frame.locator("body").evaluate(
        "(_, bounds) => { window.map.fitBounds(bounds) }", [[south, west], [north, east]]
    )
    stretch = "images => Math.min(...images.map(image => image.width / image.naturalWidth))"
    for _ in range(100):
        tab.wait_for_timeout(300)
        if 0.5 < frame.locator("img.leaflet-image-layer").evaluate_all(stretch) < 2:
            break
    else:
        pytest.fail("The imagery stayed coarse")
    expect(frame.locator("path[stroke='#F28E00']")).to_have_count(9)

    tab.get_by_role("button", name=re.compile(r"Export \d+ detections")).click()
    features = json.loads(download(tab, "GeoJSON").read_text())["features"]
    assert sum(f["properties"]["label"] == "storage tank" for f in features) == 18
