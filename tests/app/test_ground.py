"""Mosaics and areas on the Map page, in a browser."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from hyrs.figures.colours import box_colour
from hyrs.figures.shaded import SHADES
from hyrs.project import Project
from tests.app.chromium import download, settle
from tests.helpers import ground_box, in_degrees, tanks, write_area, write_quarters

ON_SCREEN = """(_, [lng, lat]) => {
    const {x, y} = window.map.latLngToContainerPoint([lat, lng]);
    return [x, y];
}"""


def test_tiles_are_joined_and_a_drawn_or_loaded_area_is_counted(tab, tmp_path):
    write_quarters(tmp_path / "tiles", tanks(), (148, 149))
    project = Project.create([tmp_path / "tiles"], model="nwpu-8")
    tab.goto(f"/map?project={project.id}&shown=storage+tank")
    frame = tab.frame_locator("iframe[title*=folium]")
    boxes = frame.locator(f"path[stroke='{box_colour('storage tank', ())}']")
    expect(tab.get_by_role("button", name="Files · 4 joined")).to_be_visible()
    expect(boxes).to_have_count(9)
    expect(tab.get_by_test_id("stProgress")).to_have_count(0)
    settle(tab)

    def draw(*box):
        frame.get_by_role("button", name="Draw an area").click()
        corner = tab.locator("iframe[title*=folium]").bounding_box()
        for point in in_degrees(ground_box(*box)).exterior.coords:
            x, y = frame.locator("body").evaluate(ON_SCREEN, point)
            tab.mouse.click(*np.add((x, y), (corner["x"], corner["y"])))

    draw(35, 40, 100, 270)
    expect(boxes).to_have_count(3)
    settle(tab)
    draw(110, 45, 160, 200)  # A corner on a box must not pick that box.
    expect(tab.get_by_text("Counts in each polygon")).to_be_visible()
    expect(frame.locator(f"path[fill='{SHADES[-1]}']")).to_have_count(1)
    assert project.imagery.area.names == ("Drawn 1", "Drawn 2")

    wards = [ground_box(0, 0, 336, 100), ground_box(200, 100, 336, 200)]
    tab.get_by_role("button", name="Area · 2").click()
    file = write_area(tmp_path / "wards.gpkg", wards, name=["<b>top</b>", "east"])
    tab.locator("input[type=file]").set_input_files(file)
    expect(tab.locator(".legend tr").nth(1)).to_contain_text("4")
    tab.reload()
    counts = pd.read_csv(download(tab, "Counts: CSV"))
    assert counts[["area_name", "total"]].values.tolist() == [["<b>top</b>", 3], ["east", 1]]

    tab.get_by_role("button", name="Area · 2").click()
    tab.get_by_role("button", name="Remove 2 polygons").click()
    expect(boxes).to_have_count(9)
    tab.keyboard.press("Escape")
    tab.get_by_role("button", name="Files · 4 joined").click()
    tab.get_by_text("None: search each alone").click()
    expect(tab.get_by_role("button", name="Files · apart")).to_be_visible()
    assert project.imagery.join == "none"
