import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.helpers import UTM, as_nwpu, tanks, write_raster, write_toy_set

CONFIG = Path(__file__).parents[2] / "app" / ".streamlit" / "config.toml"
PIXEL_OF = """(plot, [x, y]) => {
    const {xaxis, yaxis} = plot._fullLayout, frame = plot.getBoundingClientRect();
    return [frame.left + xaxis._offset + xaxis.d2p(x), frame.top + yaxis._offset + yaxis.d2p(y)];
}"""


def settle(tab):
    tab.wait_for_timeout(500)
    expect(tab.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def go_to(tab, page):
    tab.get_by_test_id("stTopNavLink").filter(has_text=page).first.click()
    settle(tab)


def plot(tab):
    expect(tab.locator(".js-plotly-plot .draglayer .xy").first).to_be_attached()
    settle(tab)
    return tab.locator(".js-plotly-plot").first


def download(tab, label):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=label).click()
    return started.value.path()


def metric(tab, label):
    exactly = tab.get_by_text(label, exact=True)
    return tab.get_by_test_id("stMetric").filter(has=exactly).get_by_test_id("stMetricValue")


def lasso(tab, radius):
    disk, angles = plot(tab), np.linspace(0, 2 * np.pi, 25)
    path = [disk.evaluate(PIXEL_OF, [radius * np.cos(a), radius * np.sin(a)]) for a in angles]
    tab.mouse.move(*path[0])
    tab.mouse.down()
    for point in path[1:]:
        tab.mouse.move(*point)
    tab.mouse.up()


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


def test_a_lasso_selects_exports_and_outlives_a_threshold(tab):
    tab.goto("/disk")
    lasso(tab, 0.25)
    count = tab.get_by_text(re.compile(r"^[\d,]+ selected$")).inner_text()
    table = pd.read_csv(download(tab, "Export the selection"))
    assert count == f"{len(table):,} selected"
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
    frame.get_by_label("Known", exact=False).first.uncheck()
    expect(known).to_have_count(0)

    assert tab.outside == []
    with tab.expect_request(re.compile("openstreetmap")):  # The fixture blocks it.
        tab.get_by_text("Basemap").click()
    tab.goto("about:blank")
    tab.outside.clear()


def test_labels_are_a_layer_and_a_lasso_and_a_confusion_cell_show_crops(tab, tmp_path):
    write_toy_set(tmp_path, as_nwpu, ["ship"], train=0, val=2)
    tab.goto("/")
    tab.get_by_text("File or folder").click()
    tab.get_by_label("Path").fill(str(tmp_path))
    tab.get_by_role("button", name="Detect").click()
    expect(tab.get_by_text("Detected live")).to_be_visible()
    go_to(tab, "Map")
    expect(
        tab.frame_locator("iframe[title*=folium]").locator("path[stroke='#00C27A']")
    ).to_have_count(1)

    go_to(tab, "Poincaré disk")
    lasso(tab, 0.7)
    expect(tab.get_by_test_id("stImageCaption").first).to_be_visible()

    go_to(tab, "Evaluation")
    tab.get_by_text("Confusion", exact=True).click()
    matrix = plot(tab)
    first = matrix.evaluate("plot => [plot._fullData[0].x[0], plot._fullData[0].y[0]]")
    tab.mouse.click(*matrix.evaluate(PIXEL_OF, first))
    expect(tab.get_by_text("ship, predicted as")).to_be_visible()
    expect(tab.get_by_test_id("stImageCaption").first).to_contain_text("ship")
