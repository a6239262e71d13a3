import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hyrs.analysis import storage
from hyrs.analysis.formatting import to_csv, to_latex
from hyrs.analysis.run import ROW_FIELDS
from hyrs.errors import HyrsError
from hyrs.rules import Rules
from tests.helpers import known, make_run, novel, square

RUN = make_run(
    ([known(square(0), 0.9), novel(square(9), 0.3)], [(square(0), "ship", True)]), ([], [])
)


@pytest.mark.parametrize(
    "run",
    [replace(RUN, rules=Rules(radius=0.2, class_scores=(("ship", 0.5),))), make_run(([], None))],
)
def test_round_trip(tmp_path, run):
    storage.save_runs({"full": run, "base": run}, tmp_path / "run.parquet")
    loaded = storage.load_runs(tmp_path / "run.parquet")["base"]
    assert (loaded.images, loaded.classes, loaded.rules) == (run.images, run.classes, run.rules)
    for name in ROW_FIELDS:
        np.testing.assert_allclose(getattr(loaded, name), getattr(run, name), 1e-3, strict=True)


def test_damaged_and_newer_runs_are_named_as_such(tmp_path, monkeypatch):
    path = tmp_path / "run.parquet"
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        storage.save_runs({"full": RUN}, path)
    with pytest.raises(HyrsError, match="Upgrade HyRS"):
        storage.load_runs(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(HyrsError, match="damaged"):
        storage.load_runs(path)


def test_names_stay_text_in_spreadsheets_and_latex():
    table = pd.DataFrame(
        {"image": ["=1+1.png", "a,b"], "label": ["@x_y", "船"], "score": [-1.5, 2]}
    )
    read = pd.read_csv(io.StringIO(to_csv(table)))
    assert read.to_numpy().tolist() == [["./=1+1.png", "'@x_y", -1.5], ["a,b", "船", 2]]
    assert r"@x\_y & -1.5" in to_latex(table)
    latex = to_latex(pd.DataFrame({"A & B": ["x †"], "δ": ["46.30 ± 0.10"]}), "95% of $1")
    assert "{lr}" in latex
    assert r"A \& B & \(\delta\)" in latex
    assert r"x \dag{} & 46.30 \(\pm\) 0.10" in latex
    assert r"95\% of \$1" in latex
