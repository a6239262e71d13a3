from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.ops import batched_nms

from hyrs.analysis.decide import decide, label_names, pruned, unknown_score
from hyrs.analysis.tuning import suggest_radius
from hyrs.errors import HyrsError
from hyrs.geometry.overlap import iou, overlapping_pairs, suppress
from hyrs.rules import FORMAT_1_RULES, Rules, Thresholds
from tests.helpers import known, make_run, novel, square

CUTS = Thresholds(radius=0.5, objectness=0.5, score=0.4)


def outcome(proposals, thresholds=CUTS, rules=FORMAT_1_RULES, **options):
    run = replace(make_run((proposals, None), **options), rules=rules)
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
    ships = [known(square(20 * n, 50), 0.9, radius=0.71) for n in range(100)]
    assert suggest_radius(make_run((unknowns + ships, None)), CUTS, budget) == expected


@pytest.mark.parametrize("ships", [0, 3])
def test_with_few_known_detections_the_suggested_radius_is_at_most_the_models(ships):
    found = [known(square(20 * n, 50), 0.9, radius=0.99) for n in range(ships)]
    run = make_run(([novel(square(0), 0.9), *found], None))
    assert suggest_radius(run, CUTS, 5) == run.rules.radius


@pytest.mark.parametrize(
    ("changes", "uses_radius", "expected"),
    [
        ({}, True, [0.8 * 0.2**0.5, 0.8 * 0.6**0.5 * 0.5 ** (1 / 3), 0.8 / 6 ** (1 / 3)]),
        ({"twin_power": 0, "novelty_power": 1, "familiarity_limit": 1}, True, [0.8, 0.32, 0]),
        ({"twin_power": 0, "novelty_power": 1, "familiarity_limit": 1}, False, [0.792] * 3),
    ],
)
def test_the_unknown_score(changes, uses_radius, expected):
    proposals = [novel(square(0), 0.8, radius) for radius in (0, 0.6, 1)]
    run = make_run((proposals, None), uses_radius=uses_radius)
    run = replace(run, repeats=np.float32([0, 0.25, 1]), rules=replace(FORMAT_1_RULES, **changes))
    assert unknown_score(run).tolist() == pytest.approx(expected)


def test_a_threshold_that_is_not_given_is_the_models_own():
    rules = Rules(radius=0.6, objectness=0.2, score=0.7, class_scores=(("bridge", 0.1),))
    proposals = [
        novel(square(0), 0.3, radius=0.5),
        known(square(20), 0.5),
        known(square(40), 0.15, "bridge"),
    ]
    assert outcome(proposals, Thresholds(), rules) == ["unknown", None, "bridge"]
    assert outcome(proposals, Thresholds(objectness=0.6), rules) == [None, None, "bridge"]
    assert outcome(proposals, Thresholds(score=0.4), rules) == ["unknown", "ship", None]
    run = replace(make_run((proposals, None)), rules=rules)
    assert decide(pruned(run, Thresholds()), Thresholds()).detected.sum() == 2


@pytest.mark.parametrize(
    ("rule", "pair", "second"),
    [
        ("known_nms", (known, known), "ship"),
        ("unknown_nms", (novel, novel), "unknown"),
        ("cover_iou", (known, novel), "unknown"),
    ],
)
def test_each_overlap_rule_acts_alone(rule, pair, second):
    proposals = [pair[0](square(0), 0.9), pair[1](square(2), 0.8)]  # Their IoU is 2/3.
    for name in ("known_nms", "unknown_nms", "cover_iou"):
        found = outcome(proposals, rules=Rules(**{name: 0.7}))
        assert found[1] == (second if name == rule else None)


def test_rules_are_stored_whole_and_checked():
    rules = Rules(twin_power=0, class_scores=(("pool", 0.45),))
    assert Rules.from_dict(rules.to_dict()) == rules
    with pytest.raises(HyrsError, match="no rule 'nms'"):
        Rules.from_dict({"nms": 0.5})
    with pytest.raises(HyrsError, match="known_nms must be a number from 0 to 1"):
        Rules.from_dict({"known_nms": "0.5"})


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_iou_of_arrays_and_tensors(array):
    boxes = array([square(0.0), square(2.0), square(50.0)])
    assert iou(boxes[:1, None], boxes).tolist() == [pytest.approx([1, 2 / 3, 0])]
