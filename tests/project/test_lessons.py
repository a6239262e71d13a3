import time

import pytest

from hyrs import HyrsError
from hyrs.paths import MODEL_CARD, model_files
from hyrs.project import Project
from hyrs.project.lessons import Lessons
from tests.project.fabricated import at


@pytest.fixture
def labelled(project):
    with project.edit("verdicts") as edit:
        edit.accept(at(project, 210), "buoy")
        edit.reject(at(project, 50))
    return project


def test_a_lesson_takes_the_verdicts_and_its_result_is_kept(labelled):
    lessons = labelled.lessons
    started = lessons.start("mine", effort=0.01)
    labelled.history.undo()  # It is taught the labels as they were when it started.
    lesson = lessons.wait(started)
    assert (lesson.state, lesson.notes) == ("done", [])
    assert Project.open(labelled.id).lessons.all() == [lesson]
    assert (lesson.result["images"], lesson.result["new_classes"]) == (["0.png"], ["buoy"])
    assert lesson.result["changes"]["ship"]["Before"] == 3

    assert lessons.taught_on().empty
    labelled.configure(model="mine")
    assert lessons.taught_on()["label"].tolist() == ["buoy", "background"]
    assert labelled.progress().finished


def test_a_cancel_writes_no_model_and_bad_names_are_refused(labelled):
    lessons = labelled.lessons
    for name in ("../x", "nwpu-10"):
        with pytest.raises(HyrsError, match=r"Name the model|already a model"):
            lessons.start(name)
    lesson = lessons.start("mine", ["buoy"])
    with pytest.raises(HyrsError, match="still being taught"):
        lessons.start()
    while lessons.get(lesson.id).state == "starting":
        time.sleep(0.1)
    lessons.cancel(lesson)
    with lessons.lock(lesson.id).acquire(timeout=30):  # Free once its process has ended.
        assert "mine" not in model_files(MODEL_CARD)
    assert (lessons.all()[0].state, lessons.all()[0].classes) == ("cancelled", ["buoy"])


def test_a_lesson_whose_process_is_gone_says_so(labelled, monkeypatch):
    monkeypatch.setattr(Lessons, "_launch", lambda self, id_: self.update(id_, state="running"))
    lesson = labelled.lessons.start()
    with labelled.lessons.lock(lesson.id):
        assert labelled.lessons.running() == lesson
    assert labelled.lessons.all()[0].state == "interrupted"
