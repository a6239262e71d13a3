import numpy as np
import pytest

from hyrs import HyrsError, Thresholds
from hyrs.project import discovery, review
from hyrs.project.editing import class_name
from hyrs.project.lessons import teachable
from tests.helpers import known, novel, square
from tests.project.fabricated import at, labels_of, layer, project_with, store_run

REST = [("bridge", 170, "unreviewed"), ("unknown", 210, "unreviewed")]


def rule(project):
    """Accept one ship, reject one, correct one, and add one."""
    with project.edit("verdicts") as edit:
        edit.accept(at(project, 10).iloc[:1])
    with project.edit("more") as edit:
        rejected, loose = at(project, 50), at(project, 90)
        edit.reject(rejected)
        edit.accept(loose)
        edit.move("0.png", square(90, 10, 20), square(96, 16, 8))
        edit.add("0.png", square(250, 100, 20), "ship")


def test_each_row_says_whether_it_was_checked_added_or_is_unreviewed(project):
    rule(project)
    ships = [("ship", 10, "checked"), ("ship", 96, "checked")]
    assert layer(project) == [*ships, *REST, ("ship", 250, "added")]
    found = project.detections()
    assert found.table.set_index("x1").loc[10, ["score", "model_score"]].tolist() == pytest.approx(
        [1, 0.9], abs=1e-3
    )
    assert (found.about["model"], found.about["thresholds"]["score"]) == ("nwpu-10", 0.3)
    assert len(project.detections(verdicts=False).table) == 5
    assert review.tally(project).loc["ship"].tolist() == [2, 1, 0, 1]


def test_verdicts_hold_under_other_thresholds_and_another_model(project):
    rule(project)
    mine = [("ship", 10, "checked"), ("ship", 96, "checked"), ("ship", 250, "added")]
    project.configure(thresholds=Thresholds(score=1, objectness=1))
    assert layer(project) == mine

    project.configure(model="nwpu-8", thresholds=Thresholds())
    shifted = [known(square(x, 10, 20), 0.9) for x in (17, 52, 91)]  # The first has IoU 0.48.
    store_run(project, "0.png", [*shifted, known(square(251, 100, 20), 0.9)])
    assert layer(project) == [*mine[:2], ("ship", 250, "checked")]


def test_rejecting_one_class_keeps_another_in_the_same_place(tmp_path):
    box = square(10, 10, 20)
    project = project_with(tmp_path / "a", [known(box, 0.9), known(box, 0.8, "bridge")])
    ship, bridge = (project.detections().table.iloc[[n]] for n in (0, 1))
    with project.edit("no ship") as edit:
        edit.reject(ship)
    assert layer(project) == [("bridge", 10, "unreviewed")]
    with project.edit("no bridge") as edit:
        edit.reject(bridge)
    assert layer(project) == []
    with project.edit("a bridge after all") as edit:
        edit.accept(bridge)
    assert layer(project) == [("bridge", 10, "checked")]
    (sample,) = project.labelled().samples.values()
    assert teachable(sample).labels.names == ("bridge",)


def test_a_close_neighbour_of_a_checked_object_still_counts(tmp_path):
    project = project_with(tmp_path / "a", [known(square(x, 10, 20), 0.9) for x in (10, 18)])
    with project.edit("one") as edit:
        edit.accept(at(project, 10))
    assert layer(project) == [("ship", 10, "checked"), ("ship", 18, "unreviewed")]


def test_review_offers_the_most_doubtful_first_and_misses_below_the_threshold(project):
    assert review.doubtful(project, "ship")["x1"].tolist() == [50, 90, 10]
    misses = review.likely_misses(project, "ship")
    assert misses["x1"].tolist() == [130]
    with project.edit("a miss") as edit:
        edit.accept(misses, missed=True)
        edit.reject(at(project, 50))
    assert ("ship", 130, "added") in layer(project)
    assert review.likely_misses(project, "ship").empty
    assert review.doubtful(project, "ship")["x1"].tolist() == [90, 10]
    assert review.decided(project, "ship")["x1"].tolist() == [50, 130]
    assert review.doubtful(project, "unknown")["x1"].tolist() == [210]


def test_a_class_is_renamed_merged_and_deleted_in_labels_and_detections(project):
    rule(project)
    before = layer(project)
    with project.edit("rename") as edit:
        edit.rename_class("ship", "Boat")
    assert layer(project) == [(n.replace("ship", "Boat"), x, status) for n, x, status in before]
    with project.edit("merge") as edit:
        edit.rename_class("bridge", "boat")
    assert {name for name, _, _ in layer(project)} == {"Boat", "unknown"}
    assert (project.present_name("ship"), project.classes().count("Boat")) == ("Boat", 1)
    with project.edit("delete") as edit:
        edit.delete_class("Boat")
    assert (layer(project), project.present_name("bridge")) == (REST[1:], None)
    assert [project.history.undo().title for _ in range(3)] == ["delete", "merge", "rename"]
    assert layer(project) == before


def test_undo_and_redo_take_labels_and_records_together(project):
    for number, name in enumerate(("Swimming Pool", "swimming-pool")):
        with project.edit(f"step {number}") as edit:
            edit.add("0.png", square(10 + number, 50, 40), name)
            edit.put("cell", "a", number)
    assert (labels_of(project), project.records("cell")) == ([("Swimming Pool", 11)], {"a": 1})
    shown = project.history.last
    assert project.history.undo(shown).title == "step 1"
    assert project.history.undo(shown) is None  # A second click, or another tab's stale button.
    assert (labels_of(project), project.records("cell")) == ([("Swimming Pool", 10)], {"a": 0})
    with project.edit("nothing") as edit:
        edit.remove("0.png", square(200, 100))
    assert project.history.redo().title == "step 1"
    assert labels_of(project) == [("Swimming Pool", 11)]
    project.history.undo()
    with project.edit("another way") as edit:
        edit.remove("0.png", square(10, 50, 40))
    assert (labels_of(project), project.history.next) == ([], None)


def test_a_box_inside_another_is_deleted_alone(project):
    with project.edit("two") as edit:
        edit.add("0.png", square(10, 50, 100), "field")
        edit.add("0.png", square(50, 90, 20), "shed")
    with project.edit("one") as edit:
        edit.remove("0.png", square(50, 90, 20))
    assert labels_of(project) == [("field", 10)]


@pytest.mark.parametrize("name", ["", " ", "Unknown", "-"])
def test_names_that_mean_nothing_are_refused(name):
    with pytest.raises(HyrsError, match="Give the class a name"):
        class_name(name)


def test_not_an_object_is_no_class():
    assert class_name(" Not an  object") == "background"


@pytest.mark.parametrize("box", [square(5, 5, 1), square(400), [0, 0, np.nan, 9]])
def test_a_box_with_no_area_in_the_image_is_refused_and_nothing_is_saved(project, box):
    with pytest.raises(HyrsError, match="too small"), project.edit("two") as edit:
        edit.add("0.png", square(10), "pool")
        edit.add("0.png", box, "pool")
    assert (labels_of(project), project.history.last) == ([], None)


def test_unknowns_are_grouped_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("hyrs.project.results.BATCH_BYTES", 1)
    images = [[novel(square(x, 10, 20), 0.9) for x in xs] for xs in ((10, 50), (), (90,))]
    project = project_with(tmp_path / "a", *images)
    with project.edit("one") as edit:
        edit.accept(at(project, 50), "pool")
    (group,) = discovery.Groups.of(project).remaining(project.labels()).values()
    assert sorted(zip(group["image"], group["x1"], strict=True)) == [("0.png", 10), ("2.png", 90)]
    like = discovery.more_like(project, "2.png", square(90, 10, 20))
    assert sorted(like["x1"]) == [10, 90]
