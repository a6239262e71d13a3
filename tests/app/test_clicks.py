"""One click labels an object."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from hyrs.analysis.detections import CORNERS
from hyrs.project import Project
from tests.app.chromium import drag, on_stage, saved, settle
from tests.helpers import novel
from tests.project.fabricated import MODEL, noise, store_run

DISC, SQUARE, YARD = [30, 30, 70, 70], [200, 110, 240, 150], [150, 60, 290, 190]


def test_a_click_becomes_a_box_that_is_accepted_or_corrected(tab, url, tmp_path):
    pytest.importorskip("transformers")
    image = Image.open(path := noise(tmp_path / "a.png"))
    ImageDraw.Draw(image).ellipse(DISC, "white")
    ImageDraw.Draw(image).rectangle(SQUARE, "red")
    image.save(path)
    project = Project.create([path], model=MODEL)
    # The disc is proposed too, in case the click comes before SAM has loaded.
    store_run(project, "a.png", [novel(YARD, 0.9), novel(DISC, 0.3), novel(SQUARE, 0.3)])

    def click(x, y):
        tab.mouse.click(*on_stage(tab, x, y))
        saved(tab)
        return project.labels()[CORNERS].to_numpy()

    tab.goto(f"/discover?project={project.id}&discover=Draw+boxes")
    expect(tab.get_by_text("Click an object")).to_be_visible()
    settle(tab)
    assert not click(52, 48).size
    expect(tab.get_by_label("Class", exact=True)).to_be_focused()
    tab.get_by_label("Class", exact=True).fill("tank")
    assert np.allclose(click(52, 48), [DISC], atol=3)
    expect(tab.get_by_text(": saved. Accept it")).to_be_visible()
    tab.keyboard.press("a")
    expect(tab.get_by_role("button", name="Accept")).to_be_disabled()

    assert len(click(220, 130)) == 1  # That picks the detection around it,
    assert len(click(100, 150)) == 1  # and this only lets go of it.
    tab.keyboard.down("Shift")
    boxes = click(220, 130)
    tab.keyboard.up("Shift")
    assert np.allclose(boxes, [DISC, SQUARE], atol=3)
    drag(tab, boxes[1, 2:].tolist(), (250, 160))
    saved(tab)
    assert np.allclose(project.labels()[CORNERS][1:], [[200, 110, 250, 160]], atol=3)
    assert project.labels()["label"].tolist() == ["tank", "tank"]
