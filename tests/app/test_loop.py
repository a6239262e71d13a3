"""The whole open-world loop in a browser."""

import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from hyrs.geometry.overlap import iou
from hyrs.project.store import LabelStore
from tests.app.chromium import PIXEL_OF, download, go_to, lasso, open_path, plot, settle
from tests.helpers import boxes_of, yard


def labels():
    return [sample.labels for sample in LabelStore().samples().values()]


def test_discover_label_teach_detect(tab, tmp_path):
    for folder, seed in (("first", 0), ("first", 1), ("second", 2)):
        (tmp_path / folder).mkdir(exist_ok=True)
        yard(seed)[0].save(tmp_path / folder / f"{seed}.png")
    open_path(tab, tmp_path / "first")

    go_to(tab, "Poincaré disk")
    lasso(tab, 0.35)
    tab.get_by_role("button", name="Not an object").click()
    expect(tab.get_by_text(re.compile("Saved: .* as not an object"))).to_be_visible()
    assert {name for x in labels() for name in x.names} == {"background"}
    tab.get_by_role("button", name="Undo").click()
    settle(tab)
    assert labels() == []

    go_to(tab, "Discover")
    tab.get_by_role("button", name="On the map").click()
    expect(tab.get_by_text("Showing a group of")).to_be_visible()
    tab.get_by_text("Showing a group of").click()
    go_to(tab, "Discover")
    tab.get_by_label("Class", exact=True).fill("thing")
    tab.keyboard.press("Enter")
    settle(tab)
    count = tab.get_by_role("checkbox", name="Include").count() - 1
    tab.locator(".st-key-ticked label").first.click()
    tab.get_by_role("button", name=f"Label {count}").click()
    expect(tab.get_by_text(f"{count} labels on these images")).to_be_visible()

    tab.locator("[class*=st-key-search] button:visible").first.click()
    expect(tab.get_by_text(re.compile(r"More like this · \d+ in 2 images"))).to_be_visible()

    tab.get_by_text("Draw boxes").click()
    first = next(s.labels for s in LabelStore().samples().values() if s.name == "0.png")
    _, *kinds = yard(0)
    kind = int(iou(first.boxes_xyxy[:, None], np.array(kinds[1])).max() > 0.5)
    box = max(kinds[kind], key=lambda box: iou(first.boxes_xyxy, np.array(box)).max())
    canvas = plot(tab)
    tab.mouse.move(*canvas.evaluate(PIXEL_OF, box[:2]))
    tab.mouse.down()
    tab.mouse.move(*canvas.evaluate(PIXEL_OF, box[2:]), steps=5)
    tab.mouse.up()
    expect(tab.get_by_text("Saved: one drawn thing")).to_be_visible()
    assert sum(map(len, labels())) == count
    assert max(iou(x.boxes_xyxy, np.array(box)).max() for x in labels()) > 0.93

    go_to(tab, "Teach")
    tab.get_by_role("button", name="Teach nwpu-8").click()
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    tab.get_by_role("button", name="Use taught-1").click(timeout=400_000)
    expect(tab).to_have_url(re.compile("model=taught-1"))
    expect(tab.get_by_text("Old detections kept")).to_be_visible()

    open_path(tab, tmp_path / "second", "?model=taught-1")
    go_to(tab, "Map")
    tab.get_by_role("button", name=re.compile(r"Export \d+ detections")).click()
    found = boxes_of(pd.read_csv(download(tab, "CSV")), "thing")
    assert (iou(np.array(yard(2)[1 + kind])[:, None], found) > 0.5).any(axis=1).all()
