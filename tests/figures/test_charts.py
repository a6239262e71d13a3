import json

import numpy as np
import pytest

from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.storage import load_runs
from hyrs.analysis.tables import benchmark_table
from hyrs.figures.embedding import disk_chart
from hyrs.paths import ASSETS, VAL_RUN


@pytest.mark.parametrize("colouring", ["Prediction", "True class", "Uncertainty"])
def test_inside_the_circle_means_below_tau(colouring):
    run = load_runs(ASSETS / "nwpu-8" / VAL_RUN)["full"]
    rows = np.arange(len(run))
    chart = disk_chart(run, decide(run, Thresholds(0.3)), 0.3, rows, colouring, "", 2000)
    *points, _, ring = chart.series
    assert np.hypot(ring.x, ring.y) == pytest.approx(0.3)
    assert sum(len(series.ids) for series in points) == 2000
    inside = chart.enclosed(ring.x, ring.y)
    assert run.radius[inside].max() < 0.3 < np.delete(run.radius, inside).min() + 0.001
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
