"""The researcher's pages."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from hyrs.analysis.comparison import Budget
from hyrs.analysis.decide import decide
from hyrs.analysis.storage import load_runs, save_runs
from hyrs.config.card import read_config, write_config
from hyrs.data.labels.layouts import read_split
from hyrs.data.labels.record import write_record
from hyrs.detector import Detector
from hyrs.paths import ASSETS, VAL_RUN
from hyrs.rules import Thresholds
from tests.app.driver import click, detect_in, opened, searched, shown, start, visit
from tests.helpers import UTM, as_dior, tanks, toy_image, write_raster, write_toy_set
from ui import charts, gallery

ABLATIONS = "Detections", "Disk", "Radius", "Found by one only", "Table V"
EVALUATIONS = "Beside another method", "Precision and recall", "Confusion", "Forgetting"
VIEWS = [
    *[(page, {}) for page in ("disk", "radius", "hml", "evaluation", "geometry")],
    ("disk", {"colour": "Uncertainty", "angles": "Class sectors", "crops": True}),
    *[("ablation", {"ablation": view}) for view in (*ABLATIONS, "Is the radius the best cue?")],
    ("hml", {"hml": "Table V"}),
    ("evaluation", {"table": "III: NWPU 7+1+1+1"}),
    ("evaluation", {"table": "IV: DIOR increments"}),
    *[("evaluation", {"evaluation": view}) for view in EVALUATIONS],
]
VAL = load_runs(ASSETS / "nwpu-8" / VAL_RUN)


def visit_all(app):
    for page, view in VIEWS:
        assert visit(app, page, **view).subheader
    return app


def text(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


@pytest.fixture
def exports(monkeypatch):
    """The panels and settings that each Export menu would write, by its name."""
    found = {}
    monkeypatch.setattr(
        charts,
        "export_menu",
        lambda render, name, _: found.update({name: getattr(render, "args", ())}),
    )
    return found


@pytest.mark.parametrize(
    "state",
    [{}, {"model": "nwpu-10"}, {"dol": False, "hul": False, "radius": 0.0, "score": 1.0}],
    ids=str,
)
def test_every_view_opens_from_the_shipped_runs_alone(state, monkeypatch):
    monkeypatch.setattr(Detector, "__init__", None)
    visit_all(start(**state))


def test_every_view_opens_with_nwpu(real_data):
    visit_all(start())


def test_every_view_opens_for_a_model_with_one_head_and_no_protocol(tmp_path):
    folder = shutil.copytree(ASSETS / "nwpu-8", tmp_path / "plain")
    write_config(replace(read_config(folder), variants=("full",), training={}), folder)
    (folder / "metrics.json").unlink()
    save_runs({"full": VAL["full"]}, folder / VAL_RUN)
    app = visit_all(start(model=str(folder)))
    assert "no heads without DOL and HUL" in text(visit(app, "ablation", ablation="Disk").info)
    assert "AUROC" in text(visit(app, "ablation", ablation="Is the radius the best cue?").caption)
    assert "so this is nwpu-10" in text(visit(app, "hml").caption)


@pytest.mark.parametrize(
    ("dol", "hul", "variant"),
    [(True, True, "full"), (True, False, "dol"), (False, True, "hul"), (False, False, "base")],
)
def test_toggles_show_the_metrics_of_their_head(dol, hul, variant):
    app = visit(start(), "ablation", ablation="Radius")
    app.toggle(key="dol").set_value(dol)
    app.toggle(key="hul").set_value(hul).run()
    expected = Budget.of(VAL["full"], Thresholds()).metrics(VAL[variant])
    assert [(metric.label, metric.value) for metric in app.metric[:2]] == [
        (name, f"{value:.1f}") for name, value in expected.items()
    ]


def test_gains_and_losses_are_at_the_operating_point_of_the_metrics_and_all_can_be_seen():
    app = visit(start(), "ablation", ablation="Found by one only", boxes=100)
    assert "Equal budget: each head's best 100 unknown boxes an image" in text(app.caption)
    ours, base = (float(m.value) for m in app.metric if m.label == "U-Recall@100")
    gained, lost = (int(m.value.split()[4]) for m in app.markdown if "Only this" in m.value)
    assert 100 * (gained - lost) / 266 == pytest.approx(ours - base, abs=0.1)
    app.button(key="found-only-1: Next").click().run()
    assert "13 to " in text(app.caption)


def test_exports_are_whole_figures_with_the_settings_of_their_numbers(exports):
    app = start(radius=0.45)
    for page, view in (
        ("ablation", {"ablation": "Radius"}),
        ("evaluation", {"evaluation": "Forgetting"}),
        ("geometry", {}),
        ("hml", {}),
    ):
        visit(app, page, **view)
    panels, settings = exports["fig3-radius"]
    assert (len(panels), panels[0].y_range) == (2, panels[1].y_range)
    assert (settings["variant"], settings["thresholds"]["radius"]) == (["full", "base"], 0.45)
    assert len(exports["fig6"][0]) == 3
    assert exports["geometry"][1]["thresholds"]["radius"] == 0.3
    assert exports["forgetting"][1]["training"] == "nwpu-7+1+1+1"
    assert "0.45" not in str(exports["forgetting"][1])


def test_a_selection_on_the_disk_narrows_with_the_filters_moves_to_the_centre_and_clears(
    exports, monkeypatch
):
    spaces = []
    monkeypatch.setattr(charts, "subject", lambda space: spaces.append(space) or "")
    app, run = visit(start(), "disk", colour="True class"), VAL["full"]
    app.session_state["disk: selection"] = spaces[-1].detected, np.arange(len(run))
    assert f"{len(run):,} selected" in text(app.run().markdown)

    app.multiselect(key="classes").set_value(["unknown"]).run()
    on_unknown = np.isin(run.truth.best, np.flatnonzero(run.truth.class_id == len(run.classes)))
    assert f"{on_unknown.sum():,} selected" in text(app.markdown)
    assert "Möbius map has moved" in text(click(app, "Move to the centre").caption)
    assert exports["disk"][1]["centre"] != [0, 0]
    assert "Möbius map has moved" not in text(click(app, "Back to the origin").caption)
    assert "selected" not in text(click(app, "Clear").markdown)


def test_crops_ranked_by_a_cue_are_captioned_with_it(monkeypatch):
    boxes = []
    monkeypatch.setattr(gallery, "show_boxes", lambda _, own, width: boxes.extend(own))
    visit(start(), "ablation", ablation="Is the radius the best cue?", cue="Energy")
    energy = np.sort(VAL["full"].energy[decide(VAL["full"], Thresholds()).unknown])[::-1]
    assert [box.detail.split(",")[0] for _, box in boxes] == [f"{e:.2f}" for e in energy[:12]]


def test_the_hml_page_has_one_legend():
    app = visit(start(), "hml")
    assert sum(html.proto.body.count("tennis court") for html in app.get("html")) == 1
    assert not any('"showlegend":true' in chart.proto.spec for chart in app.get("plotly_chart"))


def test_the_suggested_threshold_meets_the_budget():
    app = visit(start(), "radius")
    assert float(shown(app)["Unknown boxes an image"]) > 1
    app.number_input(key="budget").set_value(1.0).run()
    click(app, "Suggest τρ")
    assert 0 < app.slider(key="radius").value < VAL["full"].rules.radius
    assert float(shown(app)["Unknown boxes an image"]) <= 1


def test_the_papers_tables_lead_with_map_and_mark_published_rows_once():
    app = visit(start(), "evaluation")
    table = app.table[0].value
    assert "ours @100" in table.columns[0].replace("\\", "")
    assert [name.endswith("†") for name in table.index].count(False) >= 1
    assert {len(cell.split(".")[1]) for cell in table.to_numpy().ravel()} == {2}
    assert visit(app, "evaluation", table="IV: DIOR increments").table[0].value.columns[0] == "mAP"


def test_every_view_opens_on_unlabelled_imagery(tmp_path):
    write_raster(tmp_path / "<b>x<b> {{7*7}}.tif", tanks(), **UTM)
    app = visit_all(detect_in(tmp_path))
    assert "too few for an estimate" in text(visit(app, "geometry").info)


def test_every_view_opens_on_imagery_with_no_proposals(tmp_path):
    visit_all(detect_in(write_raster(tmp_path / "flat.png", tanks()[:20, :20] * 0)))


@pytest.mark.parametrize(
    ("names", "page", "message"),
    [([], "ablation", "no labelled objects to score"), (["dam"], "hml", "of the model's classes")],
)
def test_table_five_says_what_the_labels_lack(tmp_path, names, page, message):
    app = visit_all(detect_in(write_toy_set(tmp_path, as_dior, names, train=0), split="val"))
    assert message in text(visit(app, page, **{page: "Table V"}).info)


def test_another_methods_file_is_a_row_and_a_curve_beside_ours(tmp_path, exports):
    data = write_toy_set(tmp_path, as_dior, ["storagetank", "dam"], train=0)
    app = visit_all(detect_in(data, split="val"))
    rows = [
        ",".join(map(str, [path.stem, label, 0.9, *box]))
        for path in data.rglob("*.jpg")
        for label, box in zip(
            ["Storage-Tank", "unknown"], toy_image(int(path.stem))[1], strict=False
        )
    ]
    perfect = "\n".join(["image,label,score,x1,y1,x2,y2", *rows]).encode()
    visit(app, "evaluation", evaluation="Beside another method")
    app.file_uploader[0].set_value([("perfect.csv", perfect, "text/csv")]).run()
    visit(app, "geometry")
    table = visit(app, "evaluation", evaluation="Beside another method").table[0].value
    assert table.iloc[1][["mAP", "Unknown AP", "F1"]].tolist() == [r"100\.0"] * 3
    _, theirs = exports["methods-curve"][0][0].series
    assert (theirs.name, theirs.y.min()) == ("perfect.csv", 100)

    app.file_uploader[0].set_value([("bad.csv", b"a,b\n1,2", "text/csv")]).run()
    assert "bad.csv" in text(app.error)
    assert len(click(app, r"Remove perfect\.csv").table[0].value) == 1


@pytest.mark.parametrize(("taught", "message"), [(1, "1 of 2 images"), (2, "none is scored")])
def test_images_that_the_model_learned_from_are_not_scored(tmp_path, taught, message):
    data = write_toy_set(tmp_path / "data", as_dior, ["storagetank", "dam"], train=0)
    model = shutil.copytree(ASSETS / "nwpu-8", tmp_path / "taught")
    write_record(model, read_split(data, "val").samples[:taught])
    app = detect_in(data, split="val")
    opened(app).configure(model=str(model))
    visit(searched(app.run()), "evaluation", evaluation="Precision and recall")
    assert message in text(app.warning)
    assert ("1 of its 2 images" in text(app.caption)) == (taught == 1)
    assert len(app.table) == 2 * (taught == 1)
