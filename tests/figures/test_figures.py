import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.storage import load_runs
from hyrs.analysis.tables import benchmark_table
from hyrs.figures.embedding import disk_chart
from hyrs.paths import ASSETS, VAL_RUN
from tests.helpers import as_dior, run_cli, write_toy_set


@pytest.mark.parametrize("colouring", ["Prediction", "True class", "Uncertainty"])
def test_inside_the_circle_means_below_tau(colouring):
    run = load_runs(ASSETS / "nwpu-8" / VAL_RUN)["full"]
    chart = disk_chart(run, decide(run, Thresholds(0.3)), 0.3, np.arange(len(run)), colouring, "")
    *points, _, ring = chart.series
    assert np.hypot(ring.x, ring.y) == pytest.approx(0.3)
    assert sum(len(series.ids) for series in points) == len(run)
    for series in points:
        np.testing.assert_allclose(np.hypot(series.x, series.y), run.radius[series.ids], atol=1e-6)


def test_tables_tell_published_measured_and_unmeasured_rows_apart():
    table = benchmark_table(2).set_index(["Protocol", "Method"])
    recorded = json.loads((ASSETS / "nwpu-10" / "metrics.json").read_text())["metrics"]["full"]
    assert table.loc["nwpu-8+2", "HyRS"]["Task 2 both"] == recorded["mAP"]
    assert table.loc["nwpu-8+2", "HyRS-OWOD"].tolist()[:3] == [
        "Published, on another split",
        58.94,
        89.06,
    ]
    assert table.loc["dota-8+8", "HyRS"].dropna().tolist() == ["Not measured"]
    assert benchmark_table(3).iloc[-1].notna().all()


def test_the_figures_command(tmp_path):
    examples = write_toy_set(tmp_path / "data", as_dior, ["ship"], train=2, val=0)
    assert run_cli("figures", "--out", tmp_path, "--radius", 0.45, "--examples", examples) == 0
    for name in ("fig3-disk", "fig4-synthetic", "fig5-examples", "fig6-tsne", "confusion"):
        with Image.open(tmp_path / f"{name}.png") as image:
            assert image.width / 300 in (3.5, 7.16, 7.0)
            assert json.loads(image.text["Description"])["thresholds"]["radius"] == 0.45
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert "<svg" in (tmp_path / f"{name}.svg").read_text()
    assert pd.read_csv(tmp_path / "fig6-tsne.csv").groupby("panel").size().nunique() == 1
    assert r"\toprule" in (tmp_path / "table2-open-world.tex").read_text()
