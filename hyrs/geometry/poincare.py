"""The Poincaré ball of curvature -c. Equation numbers are the HyRS-OWOD paper's.

An embedding is kept as its tangent vector at the origin, g(f). That loses nothing, whereas a
float32 point of the ball is clipped at 0.996 of the way to the boundary.
"""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # geoopt uses torch.jit.
    from geoopt.manifolds.stereographic import math as gyro

EPSILON = 1e-6


def to_ball(tangent: Tensor, c: float) -> Tensor:
    """Eq. 15: the exponential map at the origin."""
    k = tangent.new_tensor(-c)
    return gyro.project(gyro.expmap0(tangent, k=k), k=k)


def radius(tangent: Tensor) -> Tensor:
    """Eq. 16. Its arctanh undoes the tanh of Eq. 15, whatever the curvature."""
    return 2 * tangent.norm(dim=-1)


def normalised_radius(radii: Tensor, largest: Tensor) -> Tensor:
    """Eq. 17."""
    return (radii / (largest.detach() + EPSILON)).clamp_max(1)


def pairwise_distance(first: Tensor, second: Tensor, c: float) -> Tensor:
    """Eq. 6 between the points that tangents [n, d] and [m, d] map to: [n, m].

    This is its arcsinh form, by the hyperbolic law of cosines. No term is a difference of nearly
    equal numbers, so it holds for close points and next to the boundary.
    """
    a, b = c**0.5 * radius(first)[:, None], c**0.5 * radius(second)[None]
    chord = torch.cdist(
        F.normalize(first, dim=-1),
        F.normalize(second, dim=-1),
        compute_mode="donot_use_mm_for_euclid_dist",
    )
    squared = torch.sinh((a - b) / 2) ** 2 + torch.sinh(a) * torch.sinh(b) * chord**2 / 4
    return 2 / c**0.5 * torch.asinh(squared.clamp_min(1e-20).sqrt())


def plane_logits(points: Tensor, normals: Tensor, offsets: Tensor, c: float) -> Tensor:
    """Signed distances from points [n, d] to one hyperplane a class, times |normal|: [n, classes].

    Plane k passes through `to_ball(offsets[k])`, at a right angle to `normals[k]`.
    """
    return gyro.dist2plane(
        points[:, None],
        to_ball(offsets, c),
        normals,
        k=points.new_tensor(-c),
        signed=True,
        scaled=True,
    )
