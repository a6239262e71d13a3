import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hyrs.geometry.projection import layout, sector_angles

GROUP = np.repeat([0, 1, 2], 20)
POINTS = 8 * np.eye(5)[GROUP] + np.random.default_rng(0).normal(size=(60, 5))


def test_points_fall_in_the_sector_of_their_direction():
    angles, middles = sector_angles(POINTS, GROUP, 2)
    edges = 2 * np.pi * np.array([0.35, 0.7])
    assert np.digitize(angles, edges).tolist() == GROUP.tolist()
    assert np.digitize(middles, edges).tolist() == [0, 1, 2]


@pytest.mark.parametrize("method", ["t-SNE", "UMAP", "UMAP on a hyperboloid"])
def test_layouts_keep_neighbours(method):
    points = layout(cdist(POINTS, POINTS), method, 10)
    nearest = (cdist(points, points) + 1e9 * np.eye(60)).argmin(axis=1)
    assert (GROUP[nearest] == GROUP).mean() > 0.95
    if "hyperboloid" in method:
        assert np.linalg.norm(points, axis=1).max() <= 1
