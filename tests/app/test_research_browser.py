"""What only a browser shows of the researcher's pages."""

import re

import pandas as pd
from playwright.sync_api import expect

from tests.app.chromium import PIXEL_OF, download, lasso, plot, settle

SELECTED = re.compile(r"^[\d,]+ selected$")
X_RANGE = "plot => plot._fullLayout.xaxis.range"


def test_a_lasso_selects_exports_outlives_a_threshold_and_clears(tab):
    tab.goto("/disk")
    lasso(tab, 0.25)
    count = tab.get_by_text(SELECTED).inner_text()
    table = pd.read_csv(download(tab, "Export the selection"))
    assert count == f"{len(table):,} selected"
    assert len(table) > 3000  # More than are drawn.
    assert 0.2 < table["radius"].max() < 0.265
    assert set(table["status"]) == {"detection", "duplicate", "below the threshold"}

    tab.get_by_role("slider", name="Radius threshold").press("ArrowLeft")
    settle(tab)
    expect(tab.get_by_text(count)).to_be_visible()
    tab.get_by_role("button", name="Export", exact=False).first.click()
    assert download(tab, "PDF").read_bytes().startswith(b"%PDF")
    tab.keyboard.press("Escape")
    tab.get_by_role("button", name="Clear", exact=True).click()
    expect(tab.get_by_text(SELECTED)).to_have_count(0)


def test_a_small_lasso_keeps_the_zoom(tab):
    tab.goto("/disk")
    plot(tab).hover()
    for _ in range(2):
        tab.get_by_role("button", name="Zoom in").click()
        settle(tab)
    zoomed = plot(tab).evaluate(X_RANGE)
    lasso(tab, 0.055)
    assert int(tab.get_by_text(SELECTED).inner_text().split()[0]) <= 100
    assert plot(tab).evaluate(X_RANGE) == zoomed


def test_a_cell_of_the_confusion_matrix_gives_all_its_objects(tab):
    tab.goto("/evaluation?evaluation=Confusion")
    tab.mouse.click(*plot(tab).evaluate(PIXEL_OF, [9, 8]))
    count = int(tab.get_by_text("unknown, predicted as background").inner_text().split()[0])
    tab.get_by_role("button", name="Next").click()
    expect(tab.get_by_text(f"13 to 24 of {count}")).to_be_visible()
    assert len(pd.read_csv(download(tab, "CSV"))) == count
