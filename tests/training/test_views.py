import os

import numpy as np
import pytest
import torch

from hyrs import cache
from hyrs.data.labels.layouts import read_split
from hyrs.model.proposals.dense import cell_points
from hyrs.paths import cache_dir
from hyrs.training.proposer.cells import assign_cells
from hyrs.training.recipes import FAST
from hyrs.training.views.cached import cache_views, render_in_rounds
from hyrs.training.views.render import View, ViewSpec, map_boxes, render
from hyrs.training.views.roles import NO_CLASS, Role
from tests.helpers import as_nwpu, write_toy_set


def marked():
    pixels = np.zeros((300, 400, 3), np.uint8)
    pixels[40:100, 200:320] = 255
    return View(
        pixels, np.array([[200, 40, 320, 100]], np.float32), np.array([3]), np.array([Role.KNOWN])
    )


@pytest.mark.parametrize("seed", range(16))
def test_boxes_follow_their_objects(seed):
    view = render(marked(), ViewSpec((0.5, 1.3), True, 380), np.random.default_rng(seed))
    ys, xs = np.nonzero(view.pixels[..., 0] > 110)
    assert view.boxes_xyxy[0] == pytest.approx(
        [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.5
    )


@pytest.mark.parametrize("seed", range(8))
def test_pasted_shapes_are_inside_the_image_and_visible(seed):
    source = View(
        np.zeros((400, 400, 3), np.uint8), np.zeros((0, 4)), np.zeros(0, int), np.zeros(0, int)
    )
    view = render(source, ViewSpec(shapes_per_megapixel=50), np.random.default_rng(seed))
    assert set(zip(view.classes, view.roles, strict=True)) == {(NO_CLASS, Role.OBJECT)}
    assert 0 <= view.boxes_xyxy.min() < view.boxes_xyxy.max() <= 400
    assert (
        np.mean([view.pixels[b[1] : b[3], b[0] : b[2]].any() for b in view.boxes_xyxy.astype(int)])
        > 0.8
    )


@pytest.mark.parametrize("spec", FAST.views)
def test_pixels_do_not_depend_on_labels(spec):
    unlabelled = View(
        marked().pixels, np.zeros((0, 4), np.float32), np.zeros(0, int), np.zeros(0, int)
    )
    first, second = (render(v, spec, np.random.default_rng(1)) for v in (marked(), unlabelled))
    assert np.array_equal(first.pixels, second.pixels)


def test_a_tiny_box_inside_a_large_one_gets_a_cell():
    boxes = torch.tensor([[0.0, 0, 140, 140], [67, 67, 73, 73]])
    targets = assign_cells(
        cell_points(10, 10, 14), boxes, torch.tensor([0, 1]), torch.full((2,), Role.KNOWN), 14
    )
    assert set(targets.classes[targets.weight > 0].tolist()) == {0, 1}


def test_the_feature_cache_keeps_to_its_budget_and_heals(detector, tmp_path, monkeypatch):
    samples = read_split(write_toy_set(tmp_path, as_nwpu, ["ship"]), "train").samples
    one_view = 10 * 12 * 1299 + 140 * 168 * 3
    monkeypatch.setitem(cache.BUDGETS, "features", 2 * one_view)
    views = cache_views(detector.network, render_in_rounds(samples, ["ship"], [ViewSpec()], 0))
    assert {p.name[:32] for p in views[0].path.parent.iterdir()} == {v.path.stem for v in views}
    assert np.array_equal(views[0].features().pixels, samples[0].open().pixels)
    assert np.array_equal(
        views[0].features(corner=(2, 1), side=3).pixels, samples[0].open().pixels[14:56, 28:70]
    )
    assert len(views) == 2

    before = views[0].features().cells
    views[0].path.write_bytes(b"damaged")
    again = cache_views(detector.network, render_in_rounds(samples[:1], ["ship"], [ViewSpec()], 0))
    assert torch.equal(again[0].features().cells, before)


def test_features_that_another_training_uses_are_not_trimmed(tmp_path, monkeypatch):
    def write(name):
        (path := cache_dir("features") / name).write_bytes(bytes(100))
        cache.account_for(path)
        return sorted(other.name for other in path.parent.iterdir())

    monkeypatch.setenv("HYRS_CACHE", str(tmp_path))
    monkeypatch.setitem(cache.BUDGETS, "features", 150)
    write("old")
    os.utime(cache_dir("features") / "old", (0, 0))
    with cache.lease():
        write("a")
        assert write("b") == ["a", "b"]
    assert write("c") == ["c"]


def test_a_views_matrix_takes_the_images_boxes_to_its_own():
    for seed in range(8):
        view = render(marked(), ViewSpec((0.5, 1.2), augment=True), np.random.default_rng(seed))
        np.testing.assert_allclose(
            map_boxes(marked().boxes_xyxy, view.matrix), view.boxes_xyxy, 1e-5
        )


def test_an_ignored_area_is_not_background_unless_the_user_rejected_it():
    boxes = torch.tensor([[0.0, 0, 70, 140], [0, 0, 70, 70], [70, 0, 140, 140]])
    roles = torch.tensor([Role.IGNORED, Role.REJECTED, Role.LIKELY])
    targets = assign_cells(cell_points(10, 10, 14), boxes, torch.full((3,), NO_CLASS), roles, 14)
    assert (targets.ignored.sum(), targets.likely.sum(), targets.weight.sum()) == (100, 200, 0)


def test_a_large_known_object_is_neither_object_nor_background_to_the_similarity_tower():
    boxes = torch.tensor([[0.0, 0, 140, 140], [40, 40, 60, 60]])
    targets = assign_cells(
        cell_points(10, 10, 14), boxes, torch.tensor([0, 1]), torch.full((2,), Role.KNOWN), 14
    )
    blind = targets.blind_to_large()
    assert set(targets.classes[targets.weight > 0].tolist()) == {0, 1}
    assert set(blind.classes[blind.weight > 0].tolist()) == {1}
    assert blind.ignored[targets.classes == 0].all()
