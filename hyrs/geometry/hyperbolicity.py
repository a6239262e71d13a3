"""Gromov's δ: how tree-like a set of points is (Eqs. 8 to 12 of the HyRS-OWOD paper)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

SAMPLE = 450  # Points per estimate, as in the paper.
MIN_POINTS = 100
DRAWS = 5


@dataclass(frozen=True)
class Hyperbolicity:
    paper: float  # Eq. 11: δ over the largest Gromov product.
    khrulkov: float  # 2δ over the diameter, the form on which Eq. 12 rests.

    @property
    def curvature(self) -> float:
        """Eq. 12."""
        return (0.144 / self.khrulkov) ** 2 if self.khrulkov else np.inf


def gromov_products(distances: np.ndarray) -> np.ndarray:
    """Eq. 8, seen from the first point."""
    return np.asarray((distances[:1] + distances[:, :1] - distances) / 2)


def max_min_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Eq. 10."""
    return np.stack([np.minimum(row[:, None], second).max(axis=0) for row in first])


def hyperbolicity(distances: np.ndarray) -> Hyperbolicity:
    """Eqs. 9 and 11, from a matrix of distances."""
    products = gromov_products(distances)
    delta = float((max_min_product(products, products) - products).max())
    if delta <= 0:
        return Hyperbolicity(0, 0)
    return Hyperbolicity(delta / float(products.max()), 2 * delta / float(distances.max()))


def sample_size(points: int) -> int:
    """At most half of them, so that samples differ."""
    return min(SAMPLE, points // 2)


def estimate(points: np.ndarray) -> list[Hyperbolicity]:
    """On the Euclidean distances within random samples of the points, without the far outliers."""
    rng, size, points = np.random.default_rng(0), sample_size(len(points)), _inliers(points)
    samples = (points[rng.permutation(len(points))[:size]] for _ in range(DRAWS))
    return [hyperbolicity(cdist(sample, sample).astype(np.float32)) for sample in samples]


def _inliers(points: np.ndarray) -> np.ndarray:
    """δ is relative to the cloud's size, so one far point would make any cloud look like a tree.

    Far is Tukey's outer fence on the distance from the median.
    """
    distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    low, high = np.percentile(distance, [25, 75])
    return np.asarray(points[distance <= high + 3 * (high - low)])
