"""Runs of each format."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from hyrs.analysis.decide import decide
from hyrs.analysis.detections import detection_table
from hyrs.analysis.metrics import measure
from hyrs.analysis.storage import load_runs
from hyrs.rules import FORMAT_1_RULES, Thresholds

STORED = Path(__file__).parent


def only_keys_of(stored, loaded):
    """Without the fields that later formats have added."""
    if not isinstance(stored, dict):
        return loaded
    return {key: only_keys_of(value, loaded[key]) for key, value in stored.items()}


def test_a_run_of_format_1():
    run = load_runs(STORED / "run-1.parquet")["full"]
    table = detection_table(run, decide(run, Thresholds())).set_index("label")
    assert table.loc["ship", ["score", "x2", "width_m"]].tolist() == [0.75, 10, 5]
    assert table.loc["unknown", ["objectness", "true_class"]].tolist() == [0.875, "pool"]
    assert measure(run, Thresholds())["U-Recall@10"] == pytest.approx(100)


@pytest.mark.parametrize("variant", ["full", "no-hml", "before"])
def test_a_models_run_of_format_1(variant):
    run = load_runs(STORED / "run-1-detected.parquet")[variant]
    expected = json.loads((STORED / "run-1-detected.json").read_text())[variant]
    for name in ("classes", "new_classes", "curvature", "uses_radius"):
        assert json.loads(json.dumps(getattr(run, name))) == expected[name]
    for image, stored in zip(run.images, expected["images"], strict=True):
        assert only_keys_of(stored, json.loads(json.dumps(asdict(image)))) == stored
    assert len(run) == expected["rows"]
    assert run.rules == FORMAT_1_RULES
    for name, digest in expected["columns"].items():
        assert hashlib.sha256(getattr(run, name).tobytes()).hexdigest()[:16] == digest, name
    table, stored = detection_table(run, decide(run, Thresholds())), expected["detections"]
    pd.testing.assert_frame_equal(table[list(stored[0])], pd.DataFrame(stored), check_dtype=False)
    metrics = measure(run, Thresholds().ranked())
    assert {name: metrics[name] for name in expected["metrics"]} == pytest.approx(
        expected["metrics"]
    )
