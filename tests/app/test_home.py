"""What is open is what the controls say. Without a browser."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

from hyrs.config import read_config
from hyrs.paths import DEFAULT_MODEL, cache_dir, model_dir
from hyrs.project import Project, background
from hyrs.project.lessons import Lessons
from tests.app.driver import HOME, click, detect_in, opened, searched, shown, start, visit
from tests.data.test_download import served  # noqa: F401
from tests.helpers import UTM, as_dior, known, square, tanks, write_raster, write_toy_set
from tests.project.fabricated import at, labels_of, noise, project_with


@pytest.fixture(autouse=True)
def _own_projects(own_home):
    yield
    background.stop_all()


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(background, "start", lambda *_: None)
    monkeypatch.setattr("ui.status._follow", lambda *_: None)


@pytest.fixture
def project(tmp_path):
    made = project_with(tmp_path / "tiles", [known(square(x, 10, 20), 0.9) for x in (10, 50)], [])
    with made.edit("1 as ship") as edit:
        edit.accept(at(made, 10))
    return made


def follow(**query):
    """A new tab on this link, as after a reload or a restart."""
    app = AppTest.from_file(HOME, default_timeout=180)
    app.query_params.update(query)
    return app.run()


def text(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


def labelled(elements, start):
    return next(e for e in elements if e.label.replace("\\", "").startswith(start))


def upload(app, name, rows=308):
    Image.fromarray(tanks()[:rows]).save(encoded := io.BytesIO(), "PNG")
    return app.file_uploader[0].set_value([(name, encoded.getvalue(), "image/png")]).run()


def test_home_imports_neither_torch_nor_umap():
    code = (
        "import sys; from streamlit.testing.v1 import AppTest; "
        f"app = AppTest.from_file({HOME!r}, default_timeout=60).run(); "
        "sys.exit(not app.metric or bool({'torch', 'umap'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_home_lists_recent_projects_and_the_default_models_classes(project):
    app = start()
    assert app.selectbox(key="model").value == DEFAULT_MODEL
    chips = " ".join(element.proto.body for element in app.get("html"))
    assert all(name in chips for name in read_config(model_dir(DEFAULT_MODEL)).classes)
    assert "2 images · 1 label ·" in text(app.caption)
    assert "NWPU VHR-10 is a benchmark" in text(app.caption)
    assert visit(app, "disk").selectbox(key="model").value == "nwpu-8"
    app.selectbox(key="model").set_value("nwpu-10").run()
    app.selectbox(key="model").set_value("nwpu-8").run()
    assert visit(app, "overview").selectbox(key="model").value == DEFAULT_MODEL
    assert shown(click(app, "**tiles**"))["Reviewed by you"] == "1"
    assert app.query_params == {"project": project.id}


def test_the_analysts_pages_open_on_an_example_with_no_network(monkeypatch):
    monkeypatch.setattr(background, "load_detector", None)
    app = searched(click(start(), "A synthetic scene"))
    assert "drawn by code" in text(app.caption)
    assert "mAP" not in shown(app)
    app = start()
    for page in ("discover", "teach", "review"):
        assert visit(app, page).subheader
    assert visit(app, "discover", discover="Draw boxes").selectbox(key="drawn on")


def test_a_page_has_only_the_controls_that_change_it(project):
    app = follow(project=project.id)

    def controls(page):
        sidebar = visit(app, page).sidebar
        return {c.key for c in (*sidebar.slider, *sidebar.toggle, *sidebar.text_input)}

    assert controls("overview") == {"score", "objectness", "radius", "scales", "bands"}
    assert controls("discover") == {"objectness", "radius"}
    assert app.slider(key="objectness").proto.default == [
        0.55
    ]  # What a slow browser falls back on.
    assert controls("teach") == set()
    assert controls("review") == {"score", "radius"}
    assert controls("geometry") == set()  # Its model has no heads without DOL and HUL.
    assert "on tiles, 2 images" in text(visit(app, "radius").caption)
    app.radio(key="benchmark").set_value(True).run()
    assert "nwpu-8 on NWPU VHR-10 val" in text(app.caption)
    assert controls("geometry") == {"dol", "hul"}
    assert (project.model, project.thresholds.given) == ("nwpu-10", {})


def test_the_researchers_pages_say_when_they_show_a_part_of_a_project(project, monkeypatch):
    monkeypatch.setattr("ui.workspace.MAX_IMAGES", 1)
    assert "1 of its 2 images" in text(visit(follow(project=project.id), "radius").caption)


def test_two_tabs_on_a_project_agree_and_two_projects_stay_apart(project, tmp_path):
    other = project_with(tmp_path / "other", [known(square(10, 10, 20), 0.9)])
    first, second, third = (follow(project=p.id) for p in (project, project, other))
    first.slider(key="score").set_value(1.0).run()
    assert second.run().slider(key="score").value == 1
    assert [shown(app.run())["Known objects"] for app in (first, second, third)] == ["1"] * 3
    click(second, "Reset thresholds")
    assert (shown(first.run())["Known objects"], project.thresholds.given) == ("2", {})
    assert labelled(visit(third, "discover").button, "Undo").disabled

    click(first, "Delete the project")
    assert "has been deleted" in text(second.run().warning)
    assert (tmp_path / "tiles/0.png").exists()


def test_uploads_add_up_and_settings_apply_after_a_page_change_and_a_reload():
    app = searched(upload(start(model="nwpu-8"), "<b>a.png"))
    assert shown(app)["Known objects"] == "9"
    visit(visit(app, "teach"), "overview")
    assert shown(searched(upload(app, "b.png", 110)))["Known objects"] == "12"
    searched(app.text_input(key="scales").set_value("0.5").run())
    again = follow(**app.query_params)
    assert [image.scales for image in opened(again).detections().images] == [(0.5,)] * 2
    assert (again.text_input(key="scales").value, shown(again)) == ("0.5", shown(app))
    assert again.selectbox(key="model").value == "nwpu-8"


def test_labels_in_a_folder_are_offered_and_a_split_stays_chosen(tmp_path, no_search):
    app = start()
    app.text_input(key="path").set_value(str(write_toy_set(tmp_path / "d", as_dior, ["ship"])))
    project = opened(click(app, "Detect"))
    assert (project.model, project.size(), project.imagery.truths()) == (DEFAULT_MODEL, (6, 0), {})
    labelled(app.selectbox, "It has VOC labels of 6 images").set_value("train").run()
    visit(visit(app, "teach"), "overview").text_input(key="scales").set_value("2").run()
    again = follow(**app.query_params)
    assert labelled(again.selectbox, "It has").value == "train"
    assert len(project.imagery.truths()) == 4
    click(again, "Copy them into my labels")
    assert project.size() == (4, 4)


def test_a_link_from_before_projects_opens_its_imagery_with_its_settings(tmp_path, no_search):
    noise(tmp_path / "old/a.png")
    (cache_dir("bookmarks") / "0123abc").write_text(
        json.dumps([str(tmp_path / "old"), "val", [2.0], None])
    )
    link = {"imagery": "0123abc", "model": "nwpu-8", "score": "0.5"}
    project = opened(app := follow(**link))
    assert (project.name, project.model, project.imagery.scales) == ("old", "nwpu-8", (2,))
    assert (app.slider(key="score").value, app.query_params) == (0.5, {"project": project.id})
    project.configure(model="nwpu-10")
    assert opened(follow(**link)).model == "nwpu-10"
    assert opened(follow(imagery="synthetic")).name == "Synthetic scene"
    assert "not known here" in text(follow(imagery="../graphs").warning)
    assert "not on this computer" in text(follow(project="../models").warning)


def test_errors_stand_where_the_result_would_and_a_setting_mends_them(tmp_path):
    assert "Check the path" in text(detect_in("~imagery/tiles").error)
    stack = np.zeros((308, 336, 8), np.uint8)
    stack[..., [4, 2, 1]] = tanks()
    app = detect_in(write_raster(tmp_path / "a.tif", stack, photometric="MINISBLACK", **UTM))
    results = next(column for column in app.main.columns if not column.file_uploader)
    assert "Bands" in text(results.error)
    assert (
        shown(searched(app.text_input(key="bands").set_value("5,3,2").run()))["Known objects"]
        == "9"
    )
    assert "Give bands as numbers" in text(app.text_input(key="bands").set_value("x").run().error)
    assert app.text_input(key="bands").value == "5,3,2"


def test_a_device_that_is_not_there_is_said_and_another_can_be_chosen(tmp_path):
    app = start()
    app.selectbox(key="device").select_index(2).run()
    app = detect_in(write_raster(tmp_path / "a.png", tanks()[:110]), app)
    if app.error:
        assert "Choose from auto" in text(app.error)
    searched(app.selectbox(key="device").set_value("cpu").run())
    assert (shown(app)["Known objects"], opened(app).device) == ("3", "cpu")


def test_what_was_left_out_of_a_folder_is_shown(project, tmp_path):
    (tmp_path / "tiles/plan.pdf").write_text("no image")
    app = click(follow(project=project.id), "Look for new files")
    assert "Left out: 1 .pdf file" in text(app.caption)


def test_images_that_moved_are_reported_on_every_page_and_found_again(project, tmp_path):
    moved = (tmp_path / "tiles").rename(tmp_path / "moved")
    app = follow(project=project.id)
    for page in ("overview", "discover", "review", "disk"):
        app.switch_page(f"../pages/{page}.py").run()
        assert not app.exception
        assert "has moved or is gone: 2 images" in text(app.error)
    assert "1 labelled image moved or changed" in text(visit(app, "teach").warning)
    assert "have moved or changed" in text(click(app, "Teach").error)
    app.text_input(key="moved to").set_value(str(moved))
    assert not click(app, "Find them").warning
    assert shown(searched(visit(app, "overview")))["Reviewed by you"] == "1"


def test_classes_are_renamed_and_deleted_and_an_imports_warning_stays(project):
    app = visit(follow(project=project.id), "teach")
    assert app.dataframe[0].value["Image"].tolist() == ["0.png"]
    app.text_input(key="new name").set_value("boat")
    click(app, "Rename")
    assert set(project.detections().table["label"]) == {"boat"}
    click(app, "Delete the class")
    assert project.detections().table.empty
    labelled(app.button, "Undo: deletion of boat").click().run()

    rows = "image,xmin,ymin,xmax,ymax,label\n1.png,5,5,25,25,buoy\nabsent.png,5,5,25,25,buoy"
    app.file_uploader(key="labels file").set_value(("a.csv", rows.encode(), "text/csv"))
    click(app, "Import")
    assert "absent.png" in text(visit(visit(app, "overview"), "teach").warning)
    assert labels_of(project) == [("boat", 10), ("buoy", 5)]


def test_a_lesson_that_is_cancelled_or_killed_says_so_and_keeps_its_settings(project, monkeypatch):
    monkeypatch.setattr(Lessons, "_launch", lambda self, id_: None)
    app = visit(follow(project=project.id), "teach")
    labelled(app.text_input, "The new model's name").set_value("mine")
    labelled(app.number_input, "Effort").set_value(0.5)
    assert "was cancelled" in text(click(click(app, "Teach"), "Cancel").info)

    app = visit(follow(project=project.id), "teach")
    assert labelled(app.text_input, "The new model's name").value == "mine"
    click(app, "Teach")
    lesson = project.lessons.running()
    assert (lesson.name, lesson.options) == ("mine", {"effort": 0.5})
    project.lessons.update(lesson.id, state="running")  # With no process, as after a kill.
    assert "stopped before it ended" in text(visit(follow(project=project.id), "teach").warning)


def test_nwpu_is_downloaded_with_one_click_and_its_crops_then_appear(served):  # noqa: F811
    app = visit(start(), "disk")
    aside = served.rename(served.with_name("aside"))
    download = "Download NWPU VHR-10 (77 MB)"
    assert "Try again" in text(click(visit(app, "overview"), download).error)
    aside.rename(served)
    assert download not in [button.label for button in click(app, download).button]

    (ticks,) = searched(visit(click(app, "NWPU VHR-10 val"), "review")).get("bidi_component")[1:]
    crops = json.loads(ticks.proto.json)["crops"]
    assert crops and all(crop["picture"].startswith("data:image/jpeg") for crop in crops)
    assert Project.all() == [opened(app)]
