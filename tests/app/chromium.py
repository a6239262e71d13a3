"""Drive the app in a browser."""

import re

import numpy as np
from playwright.sync_api import expect

from ui.navigation import RESEARCHER

PIXEL_OF = """(plot, [x, y]) => {
    const {xaxis, yaxis} = plot._fullLayout, frame = plot.getBoundingClientRect();
    return [frame.left + xaxis._offset + xaxis.d2p(x), frame.top + yaxis._offset + yaxis.d2p(y)];
}"""


def settle(tab):
    tab.wait_for_timeout(500)
    expect(tab.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def go_to(tab, page):
    if page in [title for title, *_ in RESEARCHER.values()]:
        tab.get_by_test_id("stTopNavSection").filter(has_text="Research").last.click()
        tab.get_by_role("menuitem", name=page).first.click()
    else:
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


def open_path(tab, path, query="?model=nwpu-8", split=None):
    """As a project, and wait until it is searched."""
    tab.goto(f"/{query}")
    tab.get_by_label("path of a file").fill(str(path))
    tab.get_by_role("button", name="Detect").click()
    if split:
        tab.get_by_label("It has").first.click()
        tab.get_by_role("option", name=f"split {split}").click()
        expect(metric(tab, "Unknown AP").or_(metric(tab, "mAP")).first).to_be_visible()
    expect(metric(tab, "Images searched")).to_have_text(re.compile(r"^(\d+) of \1$"))


def on_stage(tab, x, y):
    """Where a pixel of the image is on the screen, in the editor or on Review."""
    script = """(svg, [x, y]) => {
        const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
        return [point.x, point.y];
    }"""
    return tab.locator("svg.stage").evaluate(script, [x, y])


def drag(tab, start, end):
    tab.mouse.move(*on_stage(tab, *start))
    tab.mouse.down()
    tab.mouse.move(*on_stage(tab, *end), steps=3)
    tab.mouse.up()


def saved(tab):
    """Wait until the server has every edit."""
    tab.wait_for_function("!Object.keys(localStorage).some(key => key.startsWith('hyrs '))")
    settle(tab)
