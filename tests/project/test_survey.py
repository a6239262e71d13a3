import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from hyrs.analysis.estimates import Interval
from hyrs.errors import HyrsError
from hyrs.figures import fonts
from hyrs.project import Project, frozen, report
from hyrs.project.survey import Survey
from hyrs.rules import Thresholds
from tests.helpers import UTM, known, square, write_raster
from tests.project.fabricated import MODEL, noise, project_with, store_run
from tests.project.harbour import DETECTED, check, harbour, tile


@pytest.fixture
def survey(tmp_path):
    return Survey.draw(harbour(tmp_path / "tiles"), ["Ship"], side=100, seed=0)


def text_of(pdf):
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not on PATH")
    command = ["pdftotext", "-layout", "-", "-"]
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()


def test_a_count_goes_from_no_interval_to_one_that_holds_to_the_exact_figures(survey):
    check(survey, 29)
    assert survey.counts()[0].total is None
    assert "at least 1 more" in report.shortfall(survey, survey.counts())
    check(survey, 1)
    (ships,) = survey.counts()
    assert ships.detected == 170
    assert ships.seen < ships.total.low <= 200 <= ships.total.high < 280
    assert ships.precision.low <= 150 / 170 <= ships.precision.high
    assert ships.recall.low <= 0.75 <= ships.recall.high
    assert 0 < ships.cells_to_halve < 34

    check(survey, 34)
    (ships,) = survey.counts()
    assert survey.next_cell() is None
    assert ships.total == Interval(200, 200, 200)
    assert (ships.precision.value, ships.recall.value) == (150 / 170, 0.75)
    statuses = survey.project.detections().table["status"].value_counts().to_dict()
    assert statuses == {"checked": 150, "added": 50}


def test_a_model_that_was_taught_the_checked_cells_or_a_new_threshold_moves_no_figure(survey):
    check(survey, 30)
    project, before = survey.project, survey.counts()
    assert not survey.outdated()
    project.configure(thresholds=Thresholds(score=0.95))
    assert survey.outdated()
    assert survey.counts() == before

    labels = project.labels().query("label == 'ship'")
    project.configure(model="nwpu-8", thresholds=Thresholds())
    with pytest.raises(HyrsError, match="being searched"):
        survey.counts()
    learned = labels[["x1", "y1", "x2", "y2"]].to_numpy()
    store_run(project, "harbour.tif", [known(box, 0.9) for box in learned])
    assert survey.counts() == before
    check(survey, 10)
    assert survey.counts()[0].total.low <= 200 <= survey.counts()[0].total.high


def test_a_count_is_reopened_and_undo_takes_back_a_cell_with_its_labels(survey):
    check(survey, 3)
    before, cell = survey.counts(), survey.next_cell()
    frozen.load.cache_clear()
    again = Survey.of(Project.open(survey.project.id))
    assert (again.counts(), again.next_cell()) == (before, cell)

    labels = len(survey.project.labels())
    again.finish(cell)
    assert (survey.checked(), len(survey.project.labels()) > labels) == (4, True)
    survey.project.history.undo()
    assert (survey.checked(), len(survey.project.labels())) == (3, labels)
    with pytest.raises(HyrsError, match="Check cell 4 first"):
        survey.finish(survey.cell(5))

    assert Survey.draw(survey.project, ["ship"]).checked() == 0
    survey.project.history.undo()
    assert Survey.of(survey.project).counts() == before


def test_a_renamed_class_keeps_its_figures_and_one_merged_with_an_uncounted_has_none(survey):
    check(survey, 30)
    (before,) = survey.counts()
    with survey.project.edit("Renamed") as edit:
        edit.rename_class("ship", "boat")
    assert survey.counts() == [replace(before, name="boat")]
    with survey.project.edit("Merged") as edit:
        edit.rename_class("bridge", "boat")
    assert survey.counts() == []


def test_a_replaced_image_gives_a_message_and_no_figures(survey, tmp_path):
    tile(tmp_path / "tiles" / "harbour.tif", seed=1)
    store_run(survey.project, "harbour.tif", [])
    with pytest.raises(HyrsError, match=r"harbour\.tif changed or left"):
        survey.counts()


def test_shared_ground_counts_once_empty_ground_not_at_all_and_a_year_can_be_chosen(tmp_path):
    tile(tmp_path / "tiles" / "2018.tif", 0, 200)
    half = np.full((200, 200, 3), 90, np.uint8)
    half[:, 100:] = 0
    write_raster(tmp_path / "tiles" / "2020.tif", half, nodata=0, **UTM)
    project = Project.create([tmp_path / "tiles"], model=MODEL)
    store_run(project, "2018.tif", [known(square(20, 20, 20), 0.9)])
    store_run(project, "2020.tif", [known(square(x, 20, 20), 0.9) for x in (20, 50)])
    both = Survey.draw(project, ["ship"], side=64)
    assert (both.counts()[0].detected, both.images, both.plan.overlapped) == (1, ["2018.tif"], 1)
    assert both.plan.square_km == pytest.approx(0.01, rel=0.01)
    assert "in 2018.tif, 0.01 km². Left out as empty, or lying under" in report.extent(both)
    later = Survey.draw(project, ["ship"], ["2020.tif"], side=64)
    assert (later.counts()[0].detected, len(both), len(later)) == (2, 9, 6)


def test_a_draw_that_cannot_be_made_says_why(project, tmp_path):
    for classes, options, cause in (
        ([], {}, "Choose a list"),
        (["unknown"], {}, "no class 'unknown'"),
        (["ship"], {"images": ["x.png"]}, "no searched image"),
        (["ship"], {"side": 1}, "too small"),
    ):
        with pytest.raises(HyrsError, match=cause):
            Survey.draw(project, classes, **options)
    project.imagery.add(noise(tmp_path / "more.png", 5))
    with pytest.raises(HyrsError, match="still being searched"):
        Survey.draw(project, ["ship"])
    assert Survey.of(project) is None


def test_the_report_is_one_page_with_the_figures_and_users_names_as_text(survey):
    check(survey, 30)
    name = r"$\frac{$ <b>лодка</b> 船"
    survey.project.configure(name="Порт $x_1$ " + "long " * 200)
    with survey.project.edit("Renamed") as edit:
        edit.rename_class("ship", name)
    (ships,), text = survey.counts(), text_of(report.pdf(survey))
    assert text.count("\f") == 1
    assert "Порт $x_1$ long" in text
    assert fonts.legible(name)[:12] in text
    for words in (f"{ships.total.low}–{ships.total.high}", str(len(DETECTED)), "30 of 64 cells"):
        assert words in text
    assert "36.14" in text
    assert MODEL in text


def test_a_report_of_too_few_cells_of_plain_photos_gives_no_interval(tmp_path):
    project = project_with(tmp_path / "photos", [known(square(20, 20), 0.9)], [], [])
    text = text_of(report.pdf(Survey.draw(project, project.classes())))
    assert text.count("too few cells") == 10
    assert "side by side" in text
