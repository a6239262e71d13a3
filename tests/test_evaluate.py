"""`hyrs evaluate` and `hyrs figures`, as a researcher runs them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from hyrs import publication
from hyrs.analysis.storage import save_runs
from hyrs.paths import ASSETS, VAL_RUN
from hyrs.rules import Thresholds
from tests.helpers import TANKS, as_dota, known, make_run, run_cli, square, tanks

HEADER = "image,label,score,x1,y1,x2,y2"


def write_set(root, images):
    """`images` gives each (split, stem) its pixels and labels."""
    for (split, stem), (pixels, labels) in images.items():
        image, label, text = as_dota(root, split, stem, labels)
        for path in (image, label):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(image)
        label.write_text(text)
    return root


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Val has two ships, a bridge and a car. Train has an image of the same name as one of val."""
    monkeypatch.chdir(tmp_path)
    first = [(square(0), "ship"), (square(20), "bridge"), (square(40), "car")]
    images = {
        ("val", "007"): (tanks()[:80, :80], first),
        ("val", "008"): (tanks()[:80, 80:160], [(square(0), "ship")]),
        ("train", "007"): (tanks()[80:160, :80], [(square(60), "ship")]),
    }
    return write_set(Path("data"), images)


@pytest.fixture
def evaluate(capfd):
    def run(data, *options):
        capfd.readouterr()
        status = run_cli("evaluate", "--data", data, "--json", *options)
        out, err = capfd.readouterr()
        return (json.loads(out)["full"] if status == 0 else None), err

    return run


def csv(*rows):
    lines = [",".join(map(str, [image, label, score, *box])) for image, label, score, box in rows]
    Path("found.csv").write_text("\n".join([HEADER, *lines]))
    return "--detections", "found.csv"


@pytest.mark.parametrize(
    "name", ["007.png", "007", "7", "007.jpg", "data/val/images/007.png", r"C:\val\images\007.png"]
)
def test_images_are_named_as_tools_name_them(data, evaluate, name):
    metrics, _ = evaluate(data, *csv((name, "Ship", 0.9, square(0))))
    assert (metrics["AP ship"], metrics["Precision"], metrics["Recall"]) == (50, 100, 25)


def test_detections_that_are_not_scored_are_counted(data, evaluate):
    strays = ("data/train/images/007.png", "ship", 1, square(60)), ("x.png", "ship", 1, square(0))
    metrics, notes = evaluate(data, *csv(("008.png", "ship", 0.9, square(0)), *strays))
    assert (metrics["AP ship"], metrics["Precision"]) == (50, 100)
    assert "x.png" in notes or "train/images/007.png" in notes
    assert evaluate(data, *csv(strays[1]))[0] is None


def test_which_classes_were_known(data, evaluate):
    ship, car = ("007", "ship", 0.9, square(0)), ("007", "unknown", 0.5, square(40))
    closed, _ = evaluate(data, *csv(ship))
    assert closed["mAP"] == pytest.approx(50 / 3)
    assert "U-Recall@100" not in closed

    guessed, notes = evaluate(data, *csv(ship, car))
    assert (guessed["mAP"], guessed["U-Recall@100"]) == (50, 50)
    assert "names no bridge, car" in notes

    told, _ = evaluate(data, *csv(ship, car), "--known", "ship", "--new", "Bridge")
    assert (told["mAP"], told["Currently known mAP"], told["U-Recall@100"]) == (25, 0, 100)

    named, notes = evaluate(
        data, *csv(ship, ("007", "van", 1, square(40))), "--known", "ship,bridge"
    )
    assert named["U-Recall@100"] == 100
    assert "Scored as unknown, since they are no known class: van (1)" in notes


def test_classes_that_the_labels_lack_are_named(data, evaluate):
    boat = "007", "boat", 0.9, square(0)
    assert "boat (1)" in evaluate(data, *csv(boat, ("008", "ship", 0.9, square(0))))[1]
    metrics, error = evaluate(data, *csv(boat))
    assert metrics is None
    assert "boat" in error


def test_the_report_has_a_line_for_map_even_with_no_detections(data, capfd):
    assert run_cli("evaluate", "--data", data, *csv()) == 0
    lines = [line.split() for line in capfd.readouterr().out.splitlines()]
    assert ["mAP", "0.0"] in lines
    assert ["F1", "0.0"] in lines


def test_options_that_could_have_no_effect_are_refused(data, evaluate):
    assert "--known" in evaluate(data, "--known", "ship")[1]
    assert "--radius" in evaluate(data, *csv(), "--radius", 0.5)[1]


def test_our_own_exports_score_as_the_model_does(tmp_path, evaluate):
    labels = [(box, "storage-tank") for box in TANKS[:5]] + [(box, "silo") for box in TANKS[6:]]
    images = {("val", "a"): (tanks(), labels), ("val", "b"): (tanks()[:200, :200], labels[:1])}
    data = write_set(tmp_path / "data", images)
    expected, _ = evaluate(data, "--model", "nwpu-8")
    assert 0 < expected["F1"] < 100
    for out in (tmp_path / "all.csv", tmp_path / "all.json"):
        assert run_cli("detect", data, "--all", "--model", "nwpu-8", "--out", out) == 0
        assert evaluate(data, "--detections", out)[0] == pytest.approx(expected)


def test_figures_of_a_users_model_with_one_head_and_no_protocol(tmp_path, capfd):
    model = tmp_path / "mine"
    model.mkdir()
    shutil.copy(ASSETS / "nwpu-8" / "model.json", model)
    assert run_cli("figures", "--model", model, "--out", tmp_path / "out") == 1
    assert "--data" in capfd.readouterr().err

    run = make_run(([known(square(0), 0.9)], [(square(0), "ship")]))
    save_runs({"full": run}, model / VAL_RUN)
    assert run_cli("figures", "--model", model, "--out", tmp_path / "out") == 0
    notes = capfd.readouterr().err
    for what in ("Table I ", "Table II ", "Table V for HML", "Fig. 4", "Fig. 6"):
        assert what in notes
    assert pd.read_csv(tmp_path / "out/results.csv").iloc[0].tolist()[1:3] == ["mAP", 100]
    assert json.loads((tmp_path / "out/settings.json").read_text())["confusion"]["model"] == "mine"

    (tmp_path / "out/results.csv").write_text("my notes")
    assert run_cli("figures", "--model", model, "--out", tmp_path / "out") == 1
    assert (tmp_path / "out/results.csv").read_text() == "my notes"


def test_figures_of_a_training_use_its_first_and_last_task_and_all_its_seeds(tmp_path):
    for seed in (0, 1):
        for task, name in ((1, "nwpu-8"), (2, "nwpu-10")):
            skipped = shutil.ignore_patterns("*.safetensors")
            shutil.copytree(
                ASSETS / name, tmp_path / f"mine/seed-{seed}/task-{task}", ignore=skipped
            )
    models = publication.first_and_last(str(tmp_path / "mine"))
    assert list(models) == ["mine/seed-0/task-1", "mine/seed-0/task-2"]
    made = publication.publish(*(publication.stored(*one) for one in models.items()), Thresholds())
    assert set(made.left_out) == {"Table III", "Table IV"}
    assert rb"HyRS (mine), 2 seeds & 81.58 \(\pm\) 0.00" in made.files["table2-open-world.tex"]()
    assert b"Without HML & 2" in made.files["seeds.tex"]()
    assert "best 10 unknown boxes" in made.settings["fig4-synthetic"]["operating point"]
