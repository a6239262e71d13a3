"""An analyst's whole job in a browser, with reloads, and a kill of the app in the middle."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from hyrs.geometry.overlap import iou
from hyrs.project import Project
from tests.app.chromium import download, drag, go_to, metric, saved
from tests.app.conftest import serve
from tests.helpers import boxes_of, tanks, write_raster, yard


def test_upload_name_teach_review_and_export(browser, own_home, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    picture, *_ = yard(0)
    picture.save(tmp_path / "yard.png")
    tab = browser.new_page(viewport={"width": 1400, "height": 950})
    tab.set_default_timeout(120_000)

    with serve(tmp_path) as url:
        tab.goto(f"{url}/?model=nwpu-8")
        files = [tmp_path / "yard.png", write_raster(tmp_path / "tanks.png", tanks())]
        tab.locator("input[type=file]").set_input_files(files)
        expect(metric(tab, "Images searched")).to_have_text("2 of 2", timeout=300_000)
        go_to(tab, "Discover")
        tab.reload()
        tab.get_by_label("Class", exact=True).fill("thing")
        tab.get_by_role("button", name="Label ").click()
        saved(tab)
        (project,) = Project.all()
        named = len(project.labels())

        go_to(tab, "Teach")
        tab.get_by_text("Options").click()
        tab.get_by_label("Effort", exact=True).fill("0.01")
        tab.get_by_role("button", name="Teach", exact=True).click()
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()

        go_to(tab, "Review")
        tab.goto(f"{tab.url}&class=storage+tank")
        expect(tab.get_by_text("1 of 9")).to_be_visible()
        tab.keyboard.type("ax")
        saved(tab)
    tab.keyboard.type("aa")  # The app is gone. These two wait in the browser.

    with serve(tmp_path, port=int(url.rpartition(":")[2])):
        tab.reload()
        expect(tab.get_by_text("5 to review · 3 checked · 0 added · 1 rejected")).to_be_visible()
        go_to(tab, "Teach")
        tab.get_by_role("button", name="Use taught-1").click(timeout=400_000)
        expect(tab.get_by_text("It is in use")).to_be_visible()
        tab.reload()
        expect(metric(tab, "Old detections kept")).to_be_visible()
        expect(tab.get_by_label("Model", exact=True)).to_have_value("taught-1")

        go_to(tab, "Discover")
        tab.get_by_role("radio", name="Draw boxes").click()
        tab.get_by_label("Class", exact=True).fill("patch")
        drag(tab, (2, 2), (12, 9))
        saved(tab)
        go_to(tab, "Map")
        tab.get_by_role("button", name="Export").first.click()
        table = pd.read_csv(download(tab, "CSV"))
    tab.close()

    mine = table[table["status"] != "unreviewed"].groupby(["label", "status"]).size().to_dict()
    assert mine == {
        ("patch", "added"): 1,
        ("storage tank", "checked"): 3,
        ("thing", "checked"): named,
    }
    rejected = boxes_of(project.labels(), "background")
    assert iou(boxes_of(table), rejected).max() < 0.5
    assert set(table["image"]) == {"yard.png", "tanks.png"}
    assert np.isfinite(table["score"]).all()
