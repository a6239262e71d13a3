import math

import pytest
import torch

from hyrs.geometry import poincare
from hyrs.geometry.poincare import gyro

everywhere = pytest.mark.parametrize("c", [0.01, 0.1, 1.0])
seeded = pytest.mark.parametrize("seed", range(4))


def tangents(seed, c, depth, count=30):
    """sqrt(c) * |v| is up to `depth`. At 3, a point is 0.995 of the way to the boundary."""
    generator = torch.Generator().manual_seed(seed)
    direction = torch.randn(count, 8, generator=generator, dtype=torch.float64)
    length = depth * torch.rand(count, 1, generator=generator, dtype=torch.float64)
    return direction / direction.norm(dim=1, keepdim=True) * length / c**0.5


def test_eq_15_on_a_worked_example():
    # |v| = 5 and sqrt(c) = 0.2, so the point is tanh(1) * v.
    point = poincare.to_ball(torch.tensor([3.0, 4.0]), 0.04)
    assert point.tolist() == pytest.approx([2.284782, 3.046377])


def test_the_origin_has_finite_gradients():
    tangent = torch.zeros(2, 3, requires_grad=True)
    outputs = poincare.to_ball(tangent, 0.1), poincare.pairwise_distance(tangent, tangent, 0.1)
    sum(output.sum() for output in (*outputs, poincare.radius(tangent))).backward()
    assert outputs[0].abs().max() == 0
    assert tangent.grad.isfinite().all()


@seeded
@everywhere
def test_eq_16_is_the_arctanh_formula(seed, c):
    v = tangents(seed, c, 5)
    expected = 2 / c**0.5 * torch.atanh(c**0.5 * poincare.to_ball(v, c).norm(dim=1))
    torch.testing.assert_close(poincare.radius(v), expected)


@seeded
@everywhere
def test_points_stay_inside_and_radii_distinct_far_out(seed, c):
    v = tangents(seed, c, 1000).float()
    assert (c * poincare.to_ball(v, c).square().sum(dim=1) < 1).all()
    assert len(poincare.radius(v).unique()) == len(v)


def test_eq_17_divides_by_the_largest_radius_and_stays_within_1():
    radii = poincare.normalised_radius(torch.tensor([1.0, 2, 5]), torch.tensor(4.0))
    assert radii.tolist() == pytest.approx([0.25, 0.5, 1])


def test_eq_6_on_a_worked_example():
    # (0.5, 0) and (0, 0.5) in the unit ball: arccosh(1 + 2 * 0.5 / 0.75^2).
    v = math.atanh(0.5) * torch.eye(2)
    assert poincare.pairwise_distance(v, v, 1)[0, 1] == pytest.approx(math.acosh(25 / 9))


@seeded
@everywhere
def test_distance_agrees_with_geoopt(seed, c):
    v, w = tangents(seed, c, 3), tangents(seed + 9, c, 3)
    k = torch.tensor(-c, dtype=torch.float64)
    expected = gyro.dist(poincare.to_ball(v, c)[:, None], poincare.to_ball(w, c), k=k)
    torch.testing.assert_close(poincare.pairwise_distance(v, w, c), expected, rtol=1e-5, atol=1e-6)


@seeded
@everywhere
@pytest.mark.parametrize("depth", [0.01, 3, 15])
def test_float32_distance_is_an_accurate_metric_up_to_the_boundary(seed, c, depth):
    v = tangents(seed, c, depth).float()
    d = poincare.pairwise_distance(v, v, c)
    torch.testing.assert_close(d, d.T)
    torch.testing.assert_close(d, poincare.pairwise_distance(v.double(), v.double(), c).float())
    assert d.diagonal().max() < 1e-6
    assert (d[:, None] <= (d[:, :, None] + d[None]) * 1.0001).all()
    to_origin = poincare.pairwise_distance(v, torch.zeros(1, 8), c)[:, 0]
    torch.testing.assert_close(to_origin, poincare.radius(v))


def test_a_logit_is_the_signed_distance_to_its_plane():
    # Along the normal's axis, points at radius 2 and -4 face a plane that lies at radius 1.
    points = poincare.to_ball(torch.tensor([[1.0, 0], [-2.0, 0]]), 0.1)
    logits = poincare.plane_logits(points, torch.tensor([[3.0, 0]]), torch.tensor([[0.5, 0]]), 0.1)
    assert logits[:, 0].tolist() == pytest.approx([3, -15], rel=1e-4)
