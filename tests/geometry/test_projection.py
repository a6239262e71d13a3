import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hyrs.geometry.projection import layout, recentred, sector_angles, tour_angles

GROUP = np.repeat([0, 1, 2], 20)
POINTS = 8 * np.eye(5)[GROUP] + np.random.default_rng(0).normal(size=(60, 5))


def test_points_fall_in_the_sector_of_their_direction():
    angles, middles = sector_angles(POINTS, GROUP, 2)
    edges = 2 * np.pi * np.array([0.35, 0.7])
    assert np.digitize(angles, edges).tolist() == GROUP.tolist()
    assert np.digitize(middles, edges).tolist() == [0, 1, 2]


def test_the_tour_keeps_each_cluster_of_directions_on_one_arc():
    around = GROUP[np.argsort(tour_angles(POINTS) % (2 * np.pi))]
    assert (around != np.roll(around, 1)).sum() == 3


@pytest.mark.parametrize("points", [np.zeros((0, 4)), np.zeros((3, 4)), np.ones((1, 4)), np.eye(2)])
def test_the_tour_of_few_points(points):
    assert np.isfinite(tour_angles(points)).sum() == len(points)


def test_recentring_keeps_the_boundary_and_poincare_distances():
    points, centre = np.array([0.1 + 0.2j, -0.7j, 0.6 + 0.5j]), 0.6 + 0.5j

    def distances(z):
        return np.arccosh(1 + 2 * abs(z - z[:, None]) ** 2 / np.outer(*[1 - abs(z) ** 2] * 2))

    assert recentred(points, centre)[2] == 0
    assert distances(recentred(points, centre)) == pytest.approx(distances(points))
    assert abs(recentred(np.exp(1j * np.arange(6)), centre)) == pytest.approx(1)


@pytest.mark.parametrize("method", ["t-SNE", "UMAP", "UMAP on a hyperboloid"])
def test_layouts_keep_neighbours(method):
    points = layout(cdist(POINTS, POINTS), method, 10)
    nearest = (cdist(points, points) + 1e9 * np.eye(60)).argmin(axis=1)
    assert (GROUP[nearest] == GROUP).mean() > 0.95
    if "hyperboloid" in method:
        assert np.linalg.norm(points, axis=1).max() <= 1
