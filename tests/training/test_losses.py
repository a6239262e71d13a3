import math

import pytest
import torch

from hyrs.geometry.overlap import iou
from hyrs.training import losses

tensor = torch.tensor


def test_eq_13():
    loss = losses.objectness_loss(tensor([0.8, 0.4]).logit(), tensor([True, False]))
    assert loss == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)


def test_eq_14_is_the_mean_squared_correlation():
    # Against (1, 2, 3), the three classes correlate -1, 0 and 0.5.
    classes = tensor([[0.3, 0.1, 0.1], [0.2, 0.9, 0.3], [0.1, 0.1, 0.2]], requires_grad=True)
    objectness = tensor([0.3, 0.6, 0.9], requires_grad=True)
    loss = losses.decoupling_loss(classes, objectness)
    loss.backward()
    assert loss.item() == pytest.approx(1.25 / 3, rel=1e-3)
    assert classes.grad is None


def test_eq_14_is_zero_for_constant_scores():
    assert losses.decoupling_loss(torch.ones(4, 2), torch.ones(4)) == 0


def test_eq_19():
    expected = (math.log(2) + math.log(1 + math.e**2)) / 10 / 2
    assert losses.hul_loss(tensor([0.5, 0.7]), 0.5, 10) == pytest.approx(expected)
    assert losses.hul_loss(tensor([0.2, 0.7]), 0.5, 1e4) == pytest.approx(0.1)  # The hard hinge.
    assert losses.hul_loss(tensor([]), 0.5, 10) == 0
    assert losses.outward_loss(tensor([0.2, 0.7]), 0.5, 1e4) == pytest.approx(0.15)


def test_eq_21():
    weights = losses.hard_negative_log_weights(
        tensor([[0.0, 1.0, 1 + 0.5 * math.log(3)]]), tensor([[False, True, True]]), 0.5
    )
    assert weights.exp()[0].tolist() == pytest.approx([0, 0.75, 0.25])


def on_a_line(*positions):
    """Tangents whose points lie on one geodesic, at these signed distances from the origin."""
    return tensor([[position / 2, 0.0] for position in positions]).reshape(-1, 2)


def test_eqs_20_to_23():
    # The anchor at 0 has positives at distances 1 and 2, and negatives at 1 and 3.
    # The anchor at 9 is alone in its class, so it is no anchor, but it is a third negative.
    batch, stored = on_a_line(0, 9), on_a_line(1, 2, -1, -3)
    loss = losses.hml_loss(batch, tensor([0, 2]), stored, tensor([0, 0, 1, 1]), 0.1, 2, 1)
    positive = math.exp(-1 / 2) + math.exp(-2 / 2)
    negative = sum(math.exp(-d - d / 2) for d in (1, 3, 9)) / sum(math.exp(-d) for d in (1, 3, 9))
    assert loss == pytest.approx(-math.log(positive / (positive + negative)), rel=1e-5)


@pytest.mark.parametrize("classes", [[], [0], [0, 0], [0, 1], [0, 0, 1]])
def test_hml_is_finite_with_empty_sets_and_far_points(classes):
    batch = on_a_line(*[30, 30, -30][: len(classes)]).requires_grad_()
    labels = tensor(classes, dtype=torch.long)
    loss = losses.hml_loss(batch, labels, on_a_line(), labels[:0], 0.1, 0.05, 0.05)
    loss.backward()
    assert loss.item() == pytest.approx(0)
    assert batch.grad.isfinite().all()


def test_eq_24_focal_part():
    loss = losses.classification_loss(torch.zeros(5, 2), tensor([[1, 0]] * 5))
    assert loss == pytest.approx((0.25 + 0.75) * 0.5**2 * math.log(2))


def test_eq_24_box_part():
    # Off by half a side both ways: IoU 1/7, and 2/9 of the enclosing box is empty.
    box, truth = tensor([[5.0, 5, 15, 15]]), tensor([[0.0, 0, 10, 10]])
    assert iou(box, truth) == pytest.approx(1 / 7)
    assert losses.regression_loss(box, truth, 2) == pytest.approx(0.5 + 2 * (1 - 1 / 7 + 2 / 9))


def test_the_boundary_loss_is_the_mean_square_excess_of_those_that_pass_the_limit():
    # With c = 0.25 the limit is a norm of 4.4, and these pass it by 0, 1 and 2 scaled units.
    tangents = tensor([[3.0, 0], [0, 6.4], [-8.4, 0]], requires_grad=True)
    loss = losses.boundary_loss(tangents, 0.25)
    loss.backward()
    assert loss.item() == pytest.approx((1 + 4) / 2)
    torch.testing.assert_close(tangents.grad, tensor([[0, 0], [0, 0.5], [-1, 0]]))
    assert losses.boundary_loss(tangents[:1], 0.25) == 0
