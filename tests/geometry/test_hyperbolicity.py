import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from hyrs.geometry.hyperbolicity import estimate, gromov_products, hyperbolicity, max_min_product

ROOT2 = 2**0.5
UNIT_SQUARE = np.array([np.roll([0, 1, ROOT2, 1], shift) for shift in range(4)])


def test_eq_8():
    assert gromov_products(UNIT_SQUARE)[1].tolist() == pytest.approx(
        [0, 1, ROOT2 / 2, 1 - ROOT2 / 2]
    )


def test_eq_10():
    product = max_min_product(np.array([[1, 5], [4, 2]]), np.array([[3, 0], [2, 6]]))
    assert product.tolist() == [[2, 5], [3, 2]]


def test_eqs_9_11_and_12_on_a_square():
    # δ is half of (the diagonals - two sides) = √2 - 1. The diameter is √2.
    found = hyperbolicity(UNIT_SQUARE)
    assert found.paper == pytest.approx(0.292893, abs=1e-6)
    assert found.khrulkov == pytest.approx(0.585786, abs=1e-6)
    assert found.curvature == pytest.approx(0.060429, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_scores_zero(seed):
    rng = np.random.default_rng(seed)
    edges = np.zeros((30, 30))
    for node in range(1, 30):
        edges[node, rng.integers(node)] = rng.integers(1, 9)
    assert hyperbolicity(shortest_path(edges, directed=False)).khrulkov == 0


def test_an_outlier_does_not_make_noise_a_tree_and_the_samples_differ():
    noise = np.random.default_rng(0).normal(size=(120, 16))
    clean, spoiled = (
        [found.khrulkov for found in estimate(points)]
        for points in (noise, np.r_[noise, np.full((1, 16), 50.0)])
    )
    assert len(set(clean)) == len(clean) == 5
    assert min(spoiled) > 0.7 * np.mean(clean)
