import numpy as np
import pandas as pd
import pytest
import torch

from hyrs import Thresholds
from hyrs.analysis.decide import decide
from hyrs.data.imagery.files import open_scene
from hyrs.geometry import poincare
from tests.helpers import tanks, write_raster


def test_vectors_come_with_the_detections_and_survive_parquet(detector, tmp_path):
    write_raster(tmp_path / "flat.png", np.full((40, 40, 3), 90, np.uint8))
    path = write_raster(tmp_path / "tanks.png", tanks())
    detector.embed(tmp_path).to_parquet(tmp_path / "objects.parquet")
    table, found = pd.read_parquet(tmp_path / "objects.parquet"), detector.detect(path)
    pd.testing.assert_frame_equal(table[found.columns], found)
    assert set(table["image"]) == {str(path)}

    radii = poincare.radius(torch.from_numpy(np.stack(table["embedding"])))
    radii /= detector.network.head("full").memory.known_radius().cpu()
    assert table["radius"].tolist() == pytest.approx(radii.clamp_max(1).tolist(), abs=0.03)
    looks = np.stack(table.loc[table["label"] == "storage tank", "appearance"])
    assert looks.shape == (9, 64)
    assert np.linalg.norm(looks, axis=1) == pytest.approx(1, abs=0.05)
    run = detector.runs(open_scene(path))["full"]
    rows = decide(run, Thresholds()).best_first
    assert np.array_equal(32 * np.stack(table["appearance"]), run.appearance[rows])


def test_every_proposal_includes_the_detections(detector):
    found, everything = detector.embed(tanks()), detector.embed(tanks(), every_proposal=True)
    assert len(everything) > len(found)
    assert everything.loc[everything["detected"], "score"].tolist() == found["score"].tolist()
