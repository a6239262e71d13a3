import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from hyrs.analysis.decide import Thresholds, decide, label_names
from hyrs.analysis.tuning import suggest_radius
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import overlapping_pairs, suppress
from tests.helpers import known, make_run, novel, square

CUTS = Thresholds(radius=0.5, objectness=0.5, score=0.4)


def outcome(proposals, thresholds=CUTS, **options):
    run = make_run((proposals, None), **options)
    decision = decide(run, thresholds)
    return np.where(decision.detected, label_names(run)[decision.label], None).tolist()


@pytest.mark.parametrize(
    ("proposal", "expected"),
    [
        (known(square(0), 0.9), "ship"),
        (known(square(0), 0.9, "bridge", radius=0.5), "bridge"),
        (known(square(0), 0.9, radius=0.49), "unknown"),
        (known(square(0), 0.3), None),
        (novel(square(0), 0.5), "unknown"),
        (novel(square(0), 0.4), None),
        (novel(square(0), 0.9, radius=0.6), None),
    ],
)
def test_one_proposal(proposal, expected):
    assert outcome([proposal]) == [expected]


def test_without_hul_the_radius_plays_no_part():
    proposals = [known(square(0), 0.9, radius=0.1), novel(square(50), 0.9, radius=0.9)]
    assert outcome(proposals, uses_radius=False) == ["ship", "unknown"]


def test_duplicates_go_but_other_classes_and_nested_boxes_stay():
    big = square(0, side=100)
    proposals = [known(big, 0.9), known(big, 0.8), known(big, 0.7, "bridge"), novel(big, 0.99)]
    nested = [known(square(40, 40), 0.6), novel(square(70, 70), 0.6)]
    assert outcome(proposals + nested) == ["ship", None, "bridge", None, "ship", "unknown"]


def test_an_empty_run():
    assert outcome([]) == []


def test_thresholds_are_checked():
    with pytest.raises(HyrsError, match="score threshold must be from 0 to 1"):
        Thresholds(score=40)


@pytest.mark.parametrize("seed", range(5))
def test_suppression_agrees_with_torchvision(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 300, (900, 2))
    boxes = np.c_[corners, corners + rng.uniform(10, 70, (900, 2))]
    scores, image = rng.random(900), np.sort(rng.integers(0, 2, 900))
    alive = suppress(scores, *overlapping_pairs(image, boxes, 0.35)[:2])
    expected = batched_nms(*map(torch.from_numpy, (boxes, scores, image)), 0.35)
    assert np.flatnonzero(alive).tolist() == sorted(expected.tolist())


@pytest.mark.parametrize(("budget", "expected"), [(0, 0.1), (2, 0.3), (50, 0.7)])
def test_the_suggested_radius_keeps_to_the_budget_and_spares_the_known(budget, expected):
    unknowns = [novel(square(20 * n), 0.9, radius=0.01 + n / 10) for n in (1, 2, 3, 4)]
    run = make_run(([*unknowns, known(square(500), 0.9, radius=0.71)], None))
    assert suggest_radius(run, CUTS, budget) == expected
