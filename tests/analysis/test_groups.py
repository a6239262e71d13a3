from dataclasses import replace

import numpy as np
import pytest

from hyrs.analysis.change import changes
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.groups import GROUP_SIZE, groups, more_like
from hyrs.geometry.overlap import iou, overlapping_pairs
from hyrs.model.repeats import repeats
from tests.helpers import known, make_run, novel, square


def looking(run, looks):
    return replace(run, appearance=(30 * np.array(looks)).astype(np.int8))


def test_groups_are_alike_and_the_promising_one_is_first():
    proposals = [novel(square(20 * n), 0.9 if n % 2 else 0.6) for n in range(10)]
    run = make_run(([*proposals, novel(square(500), 0.95), known(square(600), 0.9)], None))
    run = looking(run, [[1, 0, 0], [0, 1, 0]] * 5 + [[0, 0, 1], [0, 1, 0]])
    assert [sorted(rows) for rows in groups(run, Thresholds())] == [
        [1, 3, 5, 7, 9],
        [0, 2, 4, 6, 8],
        [10],
    ]


def test_no_group_is_more_than_a_screen_and_none_is_left_out():
    run = make_run(([novel(square(20 * n), 0.9) for n in range(130)], None))
    found = groups(looking(run, np.random.default_rng(0).normal(1, 0.1, (130, 4))), Thresholds())
    assert max(map(len, found)) <= GROUP_SIZE
    assert sorted(np.concatenate(found)) == list(range(130))


def test_more_like_this_crosses_images_and_thresholds_and_gives_each_object_once():
    first = [novel(square(0), 0.9), novel(square(50), 0.9)]
    run = make_run((first, None), ([novel(square(0), 0.15), novel(square(1), 0.1)], None))
    run = looking(run, [[1, 0], [0, 1], [1, 0], [1, 0]])
    assert more_like(run, np.array([0]), np.ones(4, bool)).tolist() == [0, 2, 1]


def test_changes_count_what_was_gained_and_lost():
    before = make_run(
        ([known(square(0), 0.9), known(square(20), 0.9), novel(square(40), 0.9)], None)
    )
    after = make_run(([known(square(1), 0.9), known(square(40), 0.9, "bridge")], None))
    table = changes(*((run, decide(run, Thresholds())) for run in (before, after)))
    assert table.to_numpy().tolist() == [[2, 1, 0, 1], [0, 1, 1, 0], [1, 0, 0, 1]]


def test_only_a_twin_nearby_is_a_repeat():
    boxes = np.array(
        [square(0), square(30), square(60), square(900), square(0, 40, 90)], np.float32
    )
    looks = np.array([[1, 0], [1, 0], [0, 1], [1, 0], [1, 0]], np.float32)
    found = repeats(boxes, looks, np.array([0.5, 0.8, 0.9, 0.9, 0.9]))
    assert found.tolist() == pytest.approx([0.8, 0.5, 0, 0, 0])


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_pairs_equal_the_plain_comparison(seed, monkeypatch):
    monkeypatch.setattr("hyrs.geometry.overlap.CHUNK", 50)
    rng = np.random.default_rng(seed)
    corners, group = rng.uniform(-300, 600, (400, 2)), rng.integers(0, 3, 400)
    boxes, above = np.hstack([corners, corners + 5 * 80 ** rng.random((400, 2))]), 0.1 * seed
    expected = np.triu((iou(boxes[:, None], boxes) > above) & (group[:, None] == group), 1)
    first, second, _ = overlapping_pairs(group, boxes, above)
    assert sorted(map(sorted, zip(first, second, strict=True))) == np.argwhere(expected).tolist()
