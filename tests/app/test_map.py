"""The Map page, on projects whose runs are written by the test."""

import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from hyrs.figures.colours import LABELLED, NOVEL, box_colour
from hyrs.figures.maps import MOST
from hyrs.project import Project
from tests.app.chromium import download, settle
from tests.app.driver import click, start, visit
from tests.helpers import as_nwpu, known, novel, square, tanks, write_sparse, write_toy_set
from tests.project.fabricated import MODEL, noise, project_with, store_run
from tests.project.harbour import tile

SHIP, BRIDGE = (box_colour(name, ()) for name in ("ship", "bridge"))
IMAGES = "Images, most detections first"


class Tiles(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        Image.new("RGB", (256, 256), "green").save(picture := io.BytesIO(), "PNG")
        self.send_response(200)
        self.send_header("Content-Type", "image/png")
        self.end_headers()
        self.wfile.write(picture.getvalue())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", autouse=True)
def tile_server():
    """Before the app starts, which reads its address."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server,
        pytest.MonkeyPatch.context() as env,
    ):
        server.asked = []
        env.setenv("HYRS_TILES", f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def open_map(tab, folder, runs, query="", split=None):
    project = Project.create(model=MODEL)
    project.imagery.add(folder, split)
    for name in project.imagery.images:
        store_run(project, name, runs(name) if callable(runs) else runs.get(name, []))
    tab.goto(f"/map?project={project.id}{query}")
    frame = tab.frame_locator("iframe[title*=folium]")
    expect(frame.locator("img.leaflet-image-layer").first).to_be_attached()
    settle(tab)
    return project, frame


def outlines(frame, colour):
    return frame.locator(f"path[stroke='{colour}']")


def pick(tab, label, option):
    tab.get_by_role("combobox", name=label).click()
    tab.get_by_role("option", name=option).click()
    tab.keyboard.press("Escape")
    settle(tab)


def export(tab, label):
    tab.get_by_role("button", name="Export").click()
    path = download(tab, label)
    tab.keyboard.press("Escape")
    return path


def test_a_geotiff_fills_the_page_in_place_and_verdicts_reach_the_export(tab, tmp_path):
    name = "<b>{{x}}`.tif"
    tile(tmp_path / name, side=300)
    ships = [known(square(x, 40, 30), 0.9) for x in (20, 80)]
    others = [known(square(140, 40, 30), 0.5, "bridge"), novel(square(200, 40, 30), 0.9)]
    project, frame = open_map(tab, tmp_path, {name: ships + others})
    centre = frame.locator("body").evaluate("() => window.map.getCenter()")
    assert (centre["lng"], centre["lat"]) == pytest.approx((15.00083, 36.14404), abs=1e-4)
    picture = frame.locator("img.leaflet-image-layer").bounding_box()
    assert 0.68 < picture["height"] / 950 < (picture["y"] + picture["height"]) / 950 < 1
    for colour, count in ((SHIP, 2), (BRIDGE, 1), (NOVEL, 1)):
        expect(outlines(frame, colour)).to_have_count(count)
    expect(tab.locator(".legend tr").nth(1)).to_have_text(re.compile(r"ship\s*2\s*0"))

    outlines(frame, BRIDGE).hover()
    expect(frame.locator(".leaflet-tooltip")).to_have_text(f"bridge 0.50, unreviewed in {name}")
    outlines(frame, BRIDGE).click()
    expect(tab.get_by_text("Size 15.0 × 15.0 m")).to_contain_text(name)
    tab.get_by_role("button", name="Reject").click()
    expect(outlines(frame, BRIDGE)).to_have_count(0)
    outlines(frame, SHIP).first.click()
    tab.get_by_role("button", name="Accept").click()
    expect(tab.get_by_test_id("stImageCaption")).to_have_text("ship, checked")
    with project.edit("Drawn") as edit:
        edit.add(name, square(20, 200, 30), "raft")
    tab.reload()
    table = pd.read_csv(export(tab, "CSV · 4 detections"))
    assert sorted(zip(table["label"], table["status"], strict=True)) == [
        *(("raft", "added"), ("ship", "checked"), ("ship", "unreviewed")),
        ("unknown", "unreviewed"),
    ]
    assert set(table["model"]) == {MODEL}
    pick(tab, "Status", "unreviewed")
    expect(outlines(frame, SHIP)).to_have_count(1)
    tab.get_by_role("slider", name="Hide scores").press("End")
    expect(outlines(frame, SHIP)).to_have_count(0)


def test_the_basemap_is_fetched_only_on_request_and_for_this_place(tab, tmp_path, tile_server):
    tile(tmp_path / "a.tif", side=300)
    _, frame = open_map(tab, tmp_path, {})
    assert tile_server.asked == []
    tab.get_by_text("Basemap", exact=True).click()
    expect(frame.locator("img.leaflet-tile-loaded").first).to_be_visible()
    settle(tab)
    # The scene's centre, at 15.00083 E and 36.14404 N, lies in this tile.
    assert "/19/283990/205620.png" in tile_server.asked
    expect(frame.locator("img.leaflet-image-layer")).to_be_visible()


def test_two_years_of_a_tile_are_never_drawn_together(tab, tmp_path):
    for seed, year in enumerate(("2018.tif", "2020.tif")):
        tile(tmp_path / year, seed, 200, objects=[square(0, 0, 200)][:seed])
    tile(tmp_path / "beside.tif", 2, 200, east=200)
    runs = {
        "2018.tif": [known(square(20, 20, 40), 0.9)],
        "2020.tif": [known(square(90, 90, 40), 0.9, "bridge")],
    }
    _, frame = open_map(tab, tmp_path, runs)
    expect(tab.get_by_text("lie under another (1)")).to_be_visible()
    assert [outlines(frame, colour).count() for colour in (SHIP, BRIDGE)] == [1, 0]
    pick(tab, IMAGES, "2020.tif")
    expect(tab).to_have_url(re.compile("image=2020.tif"))
    tab.reload()
    outlines(frame, BRIDGE).click()
    expect(tab.get_by_text("In 2020.tif")).to_be_visible()
    expect(outlines(frame, SHIP)).to_have_count(0)
    shown = Image.open(io.BytesIO(frame.locator("img.leaflet-image-layer").screenshot()))
    assert np.median(shown.convert("L")) > 180  # 2018 is dark.


def test_a_detection_under_a_label_takes_the_click(tab, tmp_path):
    write_toy_set(tmp_path, as_nwpu, ["ship"], train=0, val=1)
    numbers = re.findall(r"\d+", next(tmp_path.rglob("*.txt")).read_text())
    around = np.array(numbers[:4], float) + np.array([-2, -2, 2, 2])
    _, frame = open_map(tab, tmp_path, lambda name: [known(around, 0.9)], split="val")
    expect(outlines(frame, LABELLED)).to_have_count(1)
    label = outlines(frame, LABELLED).bounding_box()
    tab.mouse.click(label["x"] + label["width"] / 2, label["y"] + label["height"] / 2)
    expect(tab.get_by_test_id("stImageCaption")).to_have_text("ship, unreviewed")


def test_sixty_tiles_are_all_drawn_and_a_filter_shows_which_hold_a_class(tab, tmp_path):
    for n in range(60):
        tile(tmp_path / f"{n:02}.tif", n, 64, east=n % 10 * 64, south=n // 10 * 64)

    def runs(name):
        bridge = [known(square(30, 30, 20), 0.9, "bridge")] * (name == "37.tif")
        return bridge or [known(square(x, 5, 20), 0.9) for x in (5, 35)]

    _, frame = open_map(tab, tmp_path, runs)
    expect(frame.locator("img.leaflet-image-layer")).to_have_count(60)
    expect(outlines(frame, MOST.lower())).to_have_count(59)
    pick(tab, "Classes", "bridge")
    expect(outlines(frame, MOST.lower())).to_have_count(1)
    tab.get_by_role("combobox", name=IMAGES).click()
    expect(tab.get_by_role("option").nth(1)).to_have_text("37.tif · 1")
    expect(tab.get_by_role("option").nth(2)).to_have_text("00.tif · 0")


def test_each_export_says_how_many_it_holds_and_a_filter_keeps_the_image(tab, tmp_path):
    tile(tmp_path / "placed.tif", side=200)
    noise(tmp_path / "photo.png")
    runs = {
        "placed.tif": [known(square(20, 20, 30), 0.9)],
        "photo.png": [known(square(x, 20, 30), 0.9, "bridge") for x in (20, 80)],
    }
    open_map(tab, tmp_path, runs)
    expect(tab.get_by_text("Not georeferenced")).to_be_visible()
    assert len(json.loads(export(tab, "GeoJSON · 1 detection").read_text())["features"]) == 1
    assert len(pd.read_csv(export(tab, "CSV · 3 detections"))) == 3
    pick(tab, "Classes", "ship")
    expect(tab.get_by_role("combobox", name=IMAGES)).to_have_value("photo.png · 0")


def test_a_large_scene_sharpens_and_its_boxes_become_clickable_when_zoomed(tab, tmp_path):
    write_sparse(tmp_path / "large.tif", 12_000, {(9000, 9000): tanks()})
    crowd = [known(square(30 * x, 30 * y, 20), 0.9) for x, y in np.ndindex(25, 25)]
    runs = {"large.tif": [*crowd, known(square(9100, 9100, 50), 0.5, "bridge")]}
    project, frame = open_map(tab, tmp_path, runs)
    expect(tab.get_by_text("only the best 500 boxes can be clicked")).to_be_visible()
    expect(outlines(frame, BRIDGE)).to_have_count(0)
    place = project.imagery.scene("large.tif").georeference
    (west, north), (east, south) = place.to_world(np.array([[9000, 9000], [9336, 9308]])).tolist()
    frame.locator("body").evaluate(
        "(_, bounds) => { window.map.fitBounds(bounds) }", [[south, west], [north, east]]
    )
    expect(outlines(frame, BRIDGE)).to_have_count(1)
    stretch = "images => Math.min(...images.map(image => image.width / image.naturalWidth))"
    settle(tab)
    assert 0.5 < frame.locator("img.leaflet-image-layer").evaluate_all(stretch) < 2.5


def test_a_group_from_discover_is_shown_alone_and_a_removed_file_is_reported(tmp_path, own_home):
    ships = [known(square(x, 20, 20), 0.9) for x in (20, 60)]
    project = project_with(tmp_path / "tiles", ships, ships)
    group = project.detections().table.query("image == '1.png' and x1 == 60")
    app = visit(start(project=project.id), "map", spotlight=(project.id, group))
    assert app.selectbox(key="entry").value == "1.png · 1"
    assert (
        click(app, "Showing a group of 1. Show everything").selectbox(key="entry").value
        == "1.png · 2"
    )
    (tmp_path / "tiles" / "1.png").unlink()
    assert "has moved or is gone" in visit(app, "map").warning[0].value
