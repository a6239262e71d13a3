"""The Count page."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from hyrs.analysis.detections import CORNERS
from hyrs.project.survey import Survey
from hyrs.rules import Thresholds
from tests.app.chromium import download, drag, go_to, metric, on_stage, saved, settle
from tests.app.conftest import serve
from tests.app.driver import click, shown, start, visit
from tests.project.fabricated import store_run
from tests.project.harbour import SHIPS, check, harbour, tile


def confirm(tab, number):
    tab.wait_for_timeout(600)
    tab.get_by_role("button", name="That is right").dblclick(delay=60)
    expect(tab.get_by_text(f"Cell {number + 1} of")).to_be_visible()
    settle(tab)


def test_a_count_survives_a_reload_a_page_change_and_a_restart(
    browser, tmp_path, own_home, monkeypatch
):
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    project = harbour(tmp_path / "tiles")
    survey = Survey.draw(project, ["ship"], side=100, seed=0)
    ships = pd.DataFrame(SHIPS, columns=CORNERS).assign(image="harbour.tif")
    tab = browser.new_page(viewport={"width": 1400, "height": 950})
    tab.set_default_timeout(60_000)

    def wrong(cell):
        """The boxes to reject, and those to draw."""
        boxes, truth = (
            set(map(tuple, table[CORNERS].to_numpy().tolist()))
            for table in (survey.shown(cell), survey.inside(cell, ships))
        )
        return boxes - truth, truth - boxes

    while not all(wrong(cell := survey.next_cell())):
        check(survey, 1)
    (false, missed), truth = wrong(cell), len(survey.inside(cell, ships))
    with serve(tmp_path) as url:
        tab.goto(f"{url}/count?project={project.id}")
        expect(tab.get_by_text(f"Cell {cell.number} of 64")).to_be_visible()
        expect(tab.get_by_text("Too few cells for an interval")).to_be_visible()
        for x1, y1, x2, y2 in false:
            tab.mouse.click(*on_stage(tab, (x1 + x2) / 2, (y1 + y2) / 2))
            tab.keyboard.press("x")
        for x1, y1, x2, y2 in missed:
            drag(tab, (x1, y1), (x2, y2))
        saved(tab)
        tab.reload()
        expect(tab.get_by_text(f"It now holds {truth} × ship")).to_be_visible()
        confirm(tab, cell.number)
        assert survey.checked() == cell.number
        go_to(tab, "Map")
        go_to(tab, "Count")
        expect(tab.get_by_text(f"Cell {cell.number + 1} of 64")).to_be_visible()
    check(survey, 30)
    (count,) = survey.counts()
    assert count.seen == sum(
        len(survey.inside(survey.cell(n + 1), ships)) for n in range(survey.checked())
    )
    with serve(tmp_path) as url:
        tab.goto(f"{url}/count?project={project.id}")
        expect(metric(tab, "ship")).to_have_text(str(count.total.value))
        assert download(tab, "Report as PDF").read_bytes().startswith(b"%PDF")
        row = pd.read_csv(download(tab, "Figures as CSV")).iloc[0]
        assert row["total_low"] == count.total.low <= 200 <= row["total_high"]
    tab.close()


@pytest.mark.usefixtures("own_home")
def test_the_page_draws_cells_and_says_what_has_changed_since(tmp_path):
    project = harbour(tmp_path / "tiles")
    app = visit(start(project=project.id), "count")
    assert app.multiselect[0].value == ["ship"]
    click(app, "Draw cells")
    assert shown(app) == {}
    assert app.dataframe[0].value["95% interval"].tolist() == ["too few cells"]

    project.configure(thresholds=Thresholds(score=0.9))
    assert "The totals still hold" in app.run().info[0].value
    tile(tmp_path / "tiles" / "harbour.tif", seed=1)
    store_run(project, "harbour.tif", [])
    assert "changed or left the project" in app.run().warning[0].value
    assert click(app, "Draw new cells").dataframe[0].value["Detected"].tolist() == ["0"]
