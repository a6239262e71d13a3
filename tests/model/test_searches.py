"""Which passes a scene gets."""

from dataclasses import replace

import numpy as np
import torch

from hyrs.analysis.decide import decide
from hyrs.config import ModelConfig
from hyrs.config.model import ClassScale, RejectionConfig, ScaleConfig
from hyrs.data.imagery.georeference import Georeference
from hyrs.data.imagery.scene import ArrayScene
from hyrs.model.rejections import Rejections, described
from hyrs.model.searches import Search, further_searches, kept_by, searches, superseded
from hyrs.rules import Rules, Thresholds
from tests.helpers import CLASSES, known, make_run, novel, square

CONFIG = ModelConfig(CLASSES, resolution=0.5, scales=ScaleConfig(handover=90, reduced=0.4, crowd=4))
TAUGHT = replace(CONFIG, class_scales=(ClassScale("bridge", 2, 0.5),))
FIRST = Search(1, adapts=True)


def scene(metres=None):
    place = metres and Georeference((metres, 0, 0, 0, -metres, 0), "EPSG:32633", (metres, metres))
    return ArrayScene(np.zeros((8, 8, 3), np.uint8), place)


def run_of(*rows, **settings):
    return make_run((rows, []), **settings)


def test_a_taught_class_has_a_pass_of_its_own_unless_the_user_sets_the_scale():
    assert searches(scene(), TAUGHT) == [
        Search(1, ("bridge",), adapts=True),
        Search(2, only=("bridge",)),
    ]
    assert searches(scene(), TAUGHT, [1]) == [Search(1)]


def test_its_scale_follows_the_resolution_and_joins_a_pass_that_is_near():
    assert searches(scene(1), TAUGHT)[-1] == Search(4, only=("bridge",))
    assert searches(scene(0.26), TAUGHT) == [Search(1), Search(0.52, ("bridge",), smallest=90)]


def test_something_large_calls_for_a_coarser_pass():
    assert further_searches(FIRST, run_of(novel(square(0, side=80), 0.9)), CONFIG) == []
    large = run_of(novel(square(0, side=100), 0.9))
    assert [search for search, _ in further_searches(FIRST, large, CONFIG)] == [
        Search(0.4, smallest=90)
    ]
    assert further_searches(Search(1), large, CONFIG) == []


def test_a_crowd_calls_for_a_finer_pass_and_a_loose_row_does_not():
    def row(pitch):
        return run_of(*[known(square(pitch * n, side=30), 0.8) for n in range(5)])

    assert [search.scale for search, _ in further_searches(FIRST, row(18), CONFIG)] == [2]
    assert further_searches(FIRST, row(40), CONFIG) == []


def test_a_finer_pass_neither_follows_nor_replaces_a_taught_class():
    crowd = run_of(*[known(square(18 * n, side=30), 0.8, "bridge") for n in range(5)])
    assert further_searches(FIRST, crowd, TAUGHT) == []
    rows = known(square(0), 0.8), known(square(50), 0.8, "bridge"), known(square(99, side=60), 0.8)
    finer, coarser = Search(2, ("bridge",)), Search(0.4, ("bridge",))
    assert superseded(run_of(*rows), finer, TAUGHT).tolist() == [True, False, False]
    assert not superseded(run_of(*rows), coarser, TAUGHT).any()


def test_a_pass_keeps_only_what_it_is_for():
    runs = {"full": run_of(known(square(0), 0.9), known(square(50, side=99), 0.8, "bridge"))}
    for search in (Search(1, smallest=90), Search(1, only=("bridge",))):
        assert kept_by(search, runs)["full"].boxes_xyxy.tolist() == [list(square(50, side=99))]


def test_a_part_of_a_known_object_is_not_another():
    rows = (
        known(square(0, side=100), 0.9),
        known(square(9, 9, 30), 0.6),
        known(square(9, 60, 30), 0.6, "bridge"),
    )
    assert decide(run_of(*rows), Thresholds()).known.tolist() == [True] * 3
    assert decide(run_of(*rows, rules=Rules(nested=0.85)), Thresholds()).known.tolist() == [
        True,
        False,
        True,
    ]


def test_a_nameless_box_is_unknown_and_a_taught_one_is_known_whatever_its_radius():
    rows = (
        known(square(0), 0.1),
        known(square(50), 0.6, "bridge", 0.1),
        known(square(99), 0.6, "ship", 0.1),
    )
    run = run_of(*rows, rules=Rules(nameless=0.15, class_scores=(("bridge", 0.5),)))
    assert decide(run, Thresholds().ranked()).unknown.tolist() == [True, False, True]


def test_a_rejection_holds_for_the_same_look_and_size_unless_a_label_is_nearer():
    looks = torch.tensor([[1, 0, 0], [1, 0.3, 0], [1, 0, 0.3], [0, 1, 0], [1, 0, 0.0]])
    boxes = torch.tensor([square(0, side=side) for side in (20, 20, 20, 20, 60)]).float()
    rejections = Rejections(3, RejectionConfig(1, 1))
    rejections.rejected, rejections.accepted = described(looks[:2], boxes[:2]).split(1)
    assert rejections(looks, boxes).tolist() == [True, False, True, False, False]
