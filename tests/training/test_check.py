"""How a lesson chooses scales and thresholds, and when it leaves a class alone."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from hyrs.config import ModelConfig
from hyrs.data.labels.boxes import Labels
from hyrs.data.labels.dataset import Sample
from hyrs.training.incremental.check import NOTHING, Checked, Found, halves, in_two
from hyrs.training.incremental.outcomes import judged, threshold
from hyrs.training.incremental.sizes import class_scales
from tests.helpers import UTM, square, write_raster

PARENT = ModelConfig(("ship",))


def sample(path, *labels):
    """Each label is a name, a side and a left edge."""
    boxes = Labels.of((square(x, side=side), name, 0) for name, side, x in labels)
    return Sample(path, boxes, path.name, (1000, 600))


@pytest.fixture
def plain(tmp_path):
    Image.new("RGB", (1000, 600)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def found(hits, misses, labels):
    scores = np.array([*hits, *misses])
    return Found(scores, np.arange(len(scores)) < len(hits), labels)


@pytest.mark.parametrize(
    ("side", "scale"), [(8, 3), (18, 2), (30, 1), (78, 1), (120, 0.5), (480, 0.12)]
)
def test_a_class_is_brought_to_a_comfortable_size(plain, side, scale):
    (chosen,) = class_scales([sample(plain, ("a", side, 0))], ["a"])
    assert (chosen.scale, chosen.resolution) == (scale, None)


def test_classes_share_a_scale_unless_one_is_far_larger(plain):
    labels = [("car", 40, 0)] * 9 + [("bus", 110, 0), ("jet", 320, 0)] * 3 + [("dam", 400, 0)]
    scales = class_scales([sample(plain, *labels)], ["car", "bus", "jet", "dam"])
    assert [chosen.scale for chosen in scales] == [1, 1, 0.25, 1]


def test_a_users_own_scale_is_the_one_that_is_remembered(plain):
    searched = replace(sample(plain, ("a", 18, 0)), scales=(1.5, 0.3))
    assert class_scales([searched], ["a"])[0].scale == 1.5


def test_a_scale_remembers_the_resolution_of_its_images(tmp_path):
    write_raster(path := tmp_path / "a.tif", np.zeros((600, 1000, 3), np.uint8), **UTM)
    assert class_scales([sample(path, ("a", 18, 0))], ["a"])[0].resolution == 0.5


def test_each_class_has_labels_in_both_halves(plain):
    samples = [sample(plain, (name, 30, 0)) for name in "aabbab"]
    sides = halves(samples, ["a", "b"])
    assert {(s.labels.names[0], side) for s, side in zip(samples, sides, strict=True)} == {
        ("a", 0), ("a", 1), ("b", 0), ("b", 1)
    }  # fmt: skip


def test_a_lone_image_is_cut_between_its_labels(plain):
    whole = sample(plain, *[("a", 30, x) for x in (0, 100, 600, 900)])
    assert [(part.window, len(part.labels)) for part in in_two([whole], ["a"])] == [
        ((0, 0, 365, 600), 2),
        ((365, 0, 1000, 600), 2),
    ]
    few = replace(whole, labels=whole.labels.where([True, True, False, False]))
    assert in_two([few], ["a"]) == [few]


def test_average_precision_and_f1():
    some = found([0.9, 0.5], [0.7], labels=4)
    assert some.average_precision == pytest.approx((1 + 2 / 3) / 4)
    assert (some.f1(0.8), some.f1(0.4)) == pytest.approx((2 / 5, 4 / 7))


def test_more_held_out_labels_move_the_threshold_further():
    few, many = (threshold(found([0.3] * n, [0.2] * 3 * n, n), 0.45) for n in (5, 500))
    assert 0.2 < many <= 0.3 < few < 0.45
    assert threshold(found([], [0.9], 5), 0.45) == 0.45


def test_a_known_class_is_taught_again_only_if_the_trial_is_better():
    good, poor = found([0.9] * 9, [0.8], 10), found([0.9] * 4, [0.95] * 4, 10)
    for before, after, taught in ((poor, good, True), (good, poor, False), (good, good, False)):
        (outcome,) = judged(PARENT, {"ship": 10}, {"ship": Checked(before, after)}, 0.45)
        assert outcome.taught == taught
        assert (outcome.threshold == PARENT.rules.score) != taught


def test_a_new_class_is_always_taught_and_an_unchecked_old_one_is_not():
    checks = {"pool": Checked(NOTHING, found([], [], 3))}
    outcomes = judged(PARENT, {"pool": 3, "ship": 1, "van": 1, "background": 2}, checks, 0.45)
    assert [(o.name, o.taught) for o in outcomes] == [
        ("pool", True),
        ("ship", False),
        ("van", True),
    ]
    assert str(outcomes[0]) == (
        "pool: learned, with threshold 0.45. On 3 held-out labels a trial scored 0 AP."
    )
