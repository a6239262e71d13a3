import json

import numpy as np
import pytest

from hyrs.analysis import tables
from hyrs.analysis.comparison import Budget
from hyrs.analysis.decide import decide
from hyrs.analysis.formatting import format_metric
from hyrs.analysis.objects import inspection_table
from hyrs.analysis.trainings import increments, training_of, trainings
from hyrs.paths import ASSETS, home_dir
from hyrs.rules import Thresholds
from tests.helpers import known, make_run, novel, square


@pytest.fixture
def seeded(own_home):
    """Three seeds of two tasks, of which the last seed has finished only the first."""
    root = home_dir() / "models" / "mine"
    for seed, task, score in ((0, 1, 90), (1, 1, 92), (2, 1, 94), (0, 2, 80), (1, 2, 84)):
        (folder := root / f"seed-{seed}" / f"task-{task}").mkdir(parents=True)
        metrics = {"full": {"mAP": score, "AP ship": score}, "base": {"mAP": score - 10}}
        record = {"protocol": "nwpu-8+2", "task": task, "classes": ["ship"], "metrics": metrics}
        (folder / "metrics.json").write_text(json.dumps(record))
    return root


def test_tables_tell_published_measured_and_unmeasured_rows_apart():
    table = tables.benchmark_table(2, trainings().values()).set_index(["Protocol", "Method"])
    recorded = json.loads((ASSETS / "nwpu-10" / "metrics.json").read_text())["metrics"]["full"]
    assert table.loc["nwpu-8+2", "HyRS"]["Task 2 both"] == recorded["mAP"]
    assert table.loc["nwpu-8+2", "HyRS-OWOD"].tolist()[:3] == [tables.PUBLISHED, 58.94, 89.06]
    assert table.loc["dota-8+8", "HyRS"].dropna().tolist() == ["Not measured"]
    assert tables.benchmark_table(3, trainings().values()).iloc[-1].notna().all()


def test_seeds_are_one_row_with_their_mean_and_spread(seeded):
    table = tables.benchmark_table(2, trainings().values())
    assert table.iloc[-1][["Method", "Task 1 mAP", "Task 1 mAP sd", "Seeds"]].tolist() == [
        "HyRS (mine)",
        92,
        2,
        3,
    ]
    printable, note = tables.printable_benchmark(table)
    row = printable.iloc[-1]
    assert row[["Method", "Task 1 mAP", "Task 2 both"]].tolist() == [
        "HyRS (mine), 3 seeds",
        "92.00 ± 2.00",
        "82.00 ± 2.83",
    ]
    assert "standard deviation" in note
    assert increments()["mine"].forgetting().loc["ship"].tolist() == [92, 82]


def test_any_folder_of_a_training_gives_all_its_seeds(seeded):
    assert training_of(seeded / "seed-1" / "task-2") == training_of(seeded)
    assert tables.seed_table(seeded).to_numpy().tolist()[:3] == [
        [1, "HyRS", 3, "92.0 ± 2.0"],
        [1, "Base model", 3, "82.0 ± 2.0"],
        [2, "HyRS", 2, "82.0 ± 2.8"],
    ]


def test_a_budget_gives_a_timid_head_as_many_boxes_as_a_bold_one():
    def head(boldness):
        ships = [known(square(20 * n), boldness - n / 100) for n in range(5)]
        others = [novel(square(20 * n, 50), boldness - n / 100) for n in range(30)]
        return make_run(*[(ships + others, [(square(0), "ship"), (square(300, 50), "car")])] * 2)

    bold, timid = head(0.33), head(0.31)
    budget = Budget.of(bold, Thresholds(score=0.295), 10)
    for run in (bold, timid):
        decision = budget.decide(run)
        assert (decision.known.sum(), np.bincount(run.image[decision.unknown]).tolist()) == (
            8,
            [10, 10],
        )
        assert budget.metrics(run) == {"Known recall": 100, "U-Recall@10": 0}
    assert Budget.of(bold, Thresholds(), 20).metrics(timid)["U-Recall@20"] == 100


def test_an_inspected_row_says_whether_it_is_a_detection():
    run = make_run(([known(square(0), 0.9), known(square(1), 0.8), known(square(50), 0.1)], None))
    table = inspection_table(run, decide(run, Thresholds()), np.arange(3))
    assert table["status"].tolist() == ["detection", "duplicate", "below the threshold"]


def test_no_metric_is_minus_zero():
    assert format_metric("mAP", -0.01) == "0.0"
