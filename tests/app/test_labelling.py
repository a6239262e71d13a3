"""Naming, drawing and reviewing in a browser, on runs that the tests write."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from hyrs.analysis.detections import CORNERS
from hyrs.project import Project
from tests.app.chromium import drag, go_to, lasso, on_stage, saved, settle
from tests.helpers import known, novel, square, tanks, write_sparse
from tests.project.fabricated import project_with, store_run

CONFIG = Path(__file__).parents[2] / "app" / ".streamlit" / "config.toml"


def names(project):
    return project.labels()["label"].tolist()


def boxes(project):
    return project.labels()[CORNERS].to_numpy().round().tolist()


def press(tab, name):
    tab.get_by_role("button", name=name).first.click()


@pytest.fixture
def yard(url, tmp_path):
    """Four groups of unknowns, of 7, 6, 5 and 4, and two ships."""
    rows = [
        novel(square(10 + 30 * column, 5 + 30 * row, 20), 0.95 - row / 20)
        for row in range(4)
        for column in range(7 - row)
    ]
    return project_with(tmp_path, [*rows, *(known(square(x, 160, 20), 0.9) for x in (10, 50))])


@pytest.fixture
def harbour(url, tmp_path):
    """Sixty ships, whose scores rise from left to right and from top to bottom."""
    places = [square(5 + 29 * (n % 10), 5 + 31 * (n // 10), 20) for n in range(60)]
    ships = [known(box, 0.35 + n / 100) for n, box in enumerate(places)]
    return project_with(tmp_path, [*ships, known(square(0, 189, 10), 0.2)]), places


def test_the_app_is_private_by_default(url):
    config = tomllib.loads(CONFIG.read_text())
    assert set(config["server"]["allowedHosts"]) == {"localhost", "127.0.0.1"}
    listening = Path("/proc/net/tcp")
    if listening.exists():
        assert f"0100007F:{int(url.split(':')[-1]):04X} 00000000:0000" in listening.read_text()


def test_a_group_gets_the_name_in_the_field_once_and_ticks_are_kept(tab, yard):
    tab.goto(f"/discover?project={yard.id}")
    field, ticks = tab.get_by_label("Class", exact=True), tab.get_by_label("Include")
    field.fill("bus")
    ticks.first.uncheck()
    press(tab, "Label 6")
    expect(tab.get_by_text("Group 2 · 6 in 1 image")).to_be_visible()
    field.fill("<b>house</b>")  # With no Enter.
    press(tab, "Label 6")
    expect(tab.get_by_text("Group 3 · 5 in 1 image")).to_be_visible()
    tab.get_by_role("button", name="Not an object", exact=True).dblclick(delay=120)
    expect(tab.get_by_text("Group 4 · 4 in 1 image")).to_be_visible()
    saved(tab)
    assert names(yard) == ["bus"] * 6 + ["<b>house</b>"] * 6 + ["background"] * 5

    press(tab, "Group 1 · 1")
    expect(ticks).to_have_count(1)
    expect(ticks).not_to_be_checked()

    tab.reload()
    press(tab, "Undo: 5 as not an object")
    expect(tab.get_by_role("button", name="Undo: 6 as <b>house</b>")).to_be_visible()
    assert len(names(yard)) == 12
    settle(tab)
    press(tab, "Redo: 5 as not an object")
    expect(tab.get_by_text("17 labels so far")).to_be_visible()

    tab.locator(".crop").first.hover()
    press(tab, "More like this")
    expect(tab.get_by_text("More like this · 7 in 1 image")).to_be_visible()
    tab.locator(".crop").first.hover()
    press(tab, "Correct its box")
    expect(tab.locator("rect.picked")).to_be_visible()


def test_boxes_are_drawn_picked_moved_resized_rejected_and_deleted(tab, yard):
    tab.goto(f"/discover?project={yard.id}&discover=Draw+boxes")
    field = tab.get_by_label("Class", exact=True)
    field.fill("field")
    drag(tab, (190, 100), (290, 190))
    tab.keyboard.press("Escape")
    field.fill("shed")  # With no Enter.
    drag(tab, (230, 130), (250, 150))
    saved(tab)
    assert names(yard) == ["field", "shed"]

    drag(tab, (240, 140), (245, 150))
    drag(tab, (255, 160), (265, 170))
    saved(tab)
    assert np.allclose(boxes(yard), [[190, 100, 290, 190], [235, 140, 265, 170]], atol=1)
    tab.keyboard.press("Delete")
    tab.mouse.click(*on_stage(tab, 20, 170))
    press(tab, "Not an object")
    tab.mouse.click(*on_stage(tab, 60, 170))
    tab.keyboard.press("a")
    field.fill("Not an object")
    drag(tab, (100, 160), (120, 180))
    saved(tab)
    assert names(yard) == ["field", "background", "ship", "background"]
    assert "ship" in yard.classes() and len(yard.classes()) == 11
    assert yard.detections().table["label"].tolist().count("ship") == 1


def test_a_large_scene_shows_a_part_on_home_and_sharpens_in_the_editor(tab, url, tmp_path):
    project = Project.create([write_sparse(tmp_path / "a.tif", 6000, {(4000, 4000): tanks()})])
    store_run(project, "a.tif", [known(square(4032, 4033, 52), 0.9)])
    tab.goto(f"/?project={project.id}")
    expect(tab.get_by_text("A part of a.tif")).to_be_visible()
    go_to(tab, "Discover")
    tab.get_by_role("radio", name="Draw boxes").click()
    tab.mouse.move(*on_stage(tab, 4058, 4059))
    for _ in range(7):
        tab.mouse.wheel(0, -300)
    expect(tab.locator("svg.stage image").last).to_have_attribute("width", re.compile(r"^\d{3}$"))
    tab.get_by_label("Class", exact=True).fill("tank")
    drag(tab, (4032, 4033), (4084, 4085))
    saved(tab)
    assert np.allclose(boxes(project), [square(4032, 4033, 52)], atol=1)


def test_a_lasso_names_only_the_crops_that_are_shown(tab, url, tmp_path):
    places = [square(5 + 29 * (n % 10), 5 + 31 * (n // 10), 20) for n in range(60)]
    project = project_with(tmp_path, [novel(box, 0.9) for box in places])
    tab.goto(f"/disk?project={project.id}")
    lasso(tab, 0.3)
    expect(tab.get_by_text("60 selected")).to_be_visible()
    expect(tab.get_by_label("Include")).to_have_count(40)
    tab.get_by_role("button", name="Not an object", exact=True).click()
    expect(tab.get_by_label("Include")).to_have_count(20)
    assert names(project) == ["background"] * 40


def test_no_key_is_lost_or_doubled_and_a_reload_at_once_loses_none(tab, harbour):
    project, places = harbour
    tab.goto(f"/review?project={project.id}")
    expect(tab.get_by_text("1 of 60")).to_be_visible()
    keys = "aax" * 14
    tab.keyboard.type(keys)  # As fast as they can be sent, and across the end of a page.
    for _ in range(3):
        tab.keyboard.down("a")  # Held down.
    tab.keyboard.up("a")
    tab.keyboard.type("xz")
    expect(tab.get_by_text("44 of 60")).to_be_visible()
    tab.reload()
    expect(tab.get_by_text("17 to review · 29 checked · 0 added · 14 rejected")).to_be_visible()
    assert names(project) == [{"a": "ship", "x": "background"}[key] for key in keys + "a"]
    assert boxes(project) == places[:43]
    assert len(list(iter(project.history.undo, None))) == 43


def test_a_crop_is_renamed_corrected_or_added_and_a_second_tab_agrees(tab, harbour):
    project, places = harbour
    tab.goto(f"/review?project={project.id}")
    expect(tab.get_by_text("1 of 60")).to_be_visible()
    tab.keyboard.type("craft\n")  # C opens the field.
    for key in ("f", "ArrowRight", "ArrowRight", "Shift+ArrowDown", "Enter"):
        tab.keyboard.press(key)
    drag(tab, places[2][2:], (places[2][2] + 5, places[2][3] + 6))
    tab.keyboard.press("ArrowRight")
    tab.get_by_role("button", name="Reject", exact=True).dblclick(delay=120)
    tab.keyboard.press("Shift+A")
    expect(tab.get_by_text("25 of 60")).to_be_visible()
    saved(tab)
    assert names(project) == ["raft", "ship", "ship", "background"] + ["ship"] * 20
    assert boxes(project)[:3] == [places[0], [36, 5, 56, 26], [63, 5, 88, 31]]

    tab.get_by_text("Likely misses").click()
    expect(tab.get_by_text("1 of 1", exact=True).first).to_be_visible()
    tab.keyboard.press("a")
    go_to(tab, "Home")  # At once.
    expect(tab).to_have_url(re.compile(f"project={project.id}"))

    other = tab.context.browser.new_page()
    other.goto(f"{tab.url.split('?')[0]}review?project={project.id}&class=ship")
    expect(other.get_by_text("36 to review · 22 checked · 1 added · 1 rejected")).to_be_visible()
    other.get_by_role("slider", name="Confidence needed").press("End")
    expect(other.get_by_text("0 to review · 22 checked · 1 added")).to_be_visible()
    other.close()
    go_to(tab, "Review")
    expect(tab.get_by_role("slider", name="Confidence needed")).to_have_value("1")
    settle(tab)
    assert project.thresholds.score == 1


def test_the_benchmarks_slider_lives_in_the_url_and_survives_a_page_change(tab):
    tab.goto("/radius?radius=0.05")
    tab.get_by_role("slider", name="Radius threshold").press("PageUp")
    expect(tab).to_have_url(re.compile("radius=0.15"))
    go_to(tab, "Evaluation")
    expect(tab).to_have_url(re.compile(r"/evaluation\?radius=0.15"))
    tab.reload()
    expect(tab.get_by_role("slider", name="Radius threshold")).to_have_value("0.15")
