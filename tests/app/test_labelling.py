import io
import shutil

import pytest

from hyrs.paths import MODEL_CARD, cache_dir, model_files
from hyrs.project.store import LabelStore, available
from tests.app.driver import click, detect_in, start, visit
from tests.helpers import yard
from ui import lessons

pytestmark = pytest.mark.usefixtures("own_home")


def names():
    return [name for sample in LabelStore().samples().values() for name in sample.labels.names]


def label_group(app, name):
    app.session_state["class name"] = name
    app._run()  # AppTest cannot type a new option into a selectbox.
    app.checkbox[0].uncheck().run()
    count = len(app.checkbox) - 1
    click(app, f"Label {count}")
    return count


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "yards").mkdir()
    for seed in (0, 1):
        yard(seed)[0].save(tmp_path / f"yards/{seed}.png")
    return tmp_path / "yards"


def test_labels_outlive_a_restart_a_cleared_cache_a_new_model_and_a_move(folder):
    count = label_group(visit(detect_in(folder), "discover"), "<b>x</b>")
    assert names() == ["<b>x</b>"] * count != []

    shutil.rmtree(cache_dir("runs"))
    moved = folder.rename(folder.with_name("moved"))
    app = visit(detect_in(moved, start(model="nwpu-10")), "teach")
    assert app.table[0].value["Boxes"].tolist() == [count]
    assert available(LabelStore().samples())[1] == []
    click(visit(app, "discover"), "Undo")
    assert names() == []


def test_a_tab_undoes_its_own_action(folder):
    first, second = (visit(detect_in(folder), "discover") for _ in range(2))
    label_group(first, "mine")
    click(second.run(), "Not an object")
    click(first.run(), "Undo")
    assert set(names()) == {"background"}


def test_a_labelled_upload_is_kept_when_the_upload_is_gone():
    encoded = io.BytesIO()
    yard(0)[0].save(encoded, "PNG")
    app = start().radio(key="source").set_value("Upload").run()
    app.file_uploader[0].set_value([("../x.png", encoded.getvalue(), "image/png")]).run()
    label_group(visit(app, "discover"), "cross")
    app.session_state["imagery"].scratch.cleanup()
    assert list(map(len, available(LabelStore().samples()))) == [1, 0]


def test_a_cancel_writes_no_model_and_bad_names_are_refused(folder):
    app = visit(detect_in(folder), "discover")
    label_group(app, "cross")
    visit(app, "teach")
    for name in ("../x", "nwpu-10"):
        app.text_input[0].set_value(name)
        assert click(app, r"Teach nwpu\-8").error
    app.text_input[0].set_value("mine")
    click(app, r"Teach nwpu\-8")
    assert lessons.running()
    assert "cancelled" in click(app, "Cancel").info[0].value
    assert "mine" not in model_files(MODEL_CARD)
