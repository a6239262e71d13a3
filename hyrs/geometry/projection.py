"""Two-dimensional pictures of the ball."""

import hashlib
import warnings
from contextlib import suppress
from typing import Literal

import numpy as np

from hyrs import cache
from hyrs.paths import atomic, cache_dir

Method = Literal["t-SNE", "UMAP", "UMAP on a hyperboloid"]
OTHER_SHARE = 0.3  # Of the circle, for directions that are nearest no known class.
GAP = 0.06  # The empty share of each sector's two ends.
LANDMARKS = 48
FITTED = 5000  # Embeddings that place the landmarks.


def sector_angles(
    tangents: np.ndarray, exemplar_class: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """An angle for each embedding, and the middle of each sector.

    `exemplar_class` names the class of the embeddings that stand for one, and is `classes` for all
    others. Each of those groups has a sector. A point goes to the sector whose mean direction is
    nearest its own, and is ranked there along the sector's first principal component.
    """
    directions = _unit(tangents)
    members = np.eye(classes + 1, dtype=np.float32)[exemplar_class]
    affinity = directions @ _unit(members.T @ directions).T
    sector = np.where(members.any(axis=0), affinity, -np.inf).argmax(axis=1)
    edges = 2 * np.pi * np.append(np.linspace(0, 1 - OTHER_SHARE, classes + 1), 1)
    angles = np.zeros(len(tangents))
    for index in np.unique(sector):
        inside = sector == index
        centred = directions[inside] - directions[inside].mean(axis=0)
        component = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        position = ((centred @ component).argsort().argsort() + 0.5) / inside.sum()
        angles[inside] = np.interp(GAP + (1 - 2 * GAP) * position, (0, 1), edges[index : index + 2])
    return angles, (edges[:-1] + edges[1:]) / 2


def tour_angles(tangents: np.ndarray) -> np.ndarray:
    """An angle for each embedding, from the directions of the embeddings and nothing else.

    k-means finds landmark directions, and a closed tour visits them so that neighbours are alike.
    A point's angle is how far along the tour its nearest place lies.
    """
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.cluster.vq import kmeans2, vq

    if len(tangents) == 0:
        return np.zeros(0)
    directions, rng = _unit(tangents).astype(np.float32), np.random.default_rng(0)
    # Most proposals are background near the origin, where a direction says little.
    weights = np.square(tangents, dtype=float).sum(axis=1) + 1e-12
    drawn = rng.choice(len(weights), FITTED, p=weights / weights.sum())
    fitted = np.unique(directions[drawn], axis=0)
    if len(fitted) < 2:
        return np.zeros(len(tangents))
    with warnings.catch_warnings(action="ignore"):  # An empty cluster keeps its place.
        landmarks = kmeans2(fitted, min(LANDMARKS, len(fitted)), minit="++", seed=rng)[0]
    landmarks = landmarks[leaves_list(linkage(landmarks, "average", optimal_ordering=True))]
    legs = np.roll(landmarks, -1, axis=0) - landmarks
    lengths = np.linalg.norm(legs, axis=1).clip(1e-9)
    nearest = vq(directions, landmarks)[0]
    offset = directions - landmarks[nearest]
    ahead, behind = (
        (sign * np.einsum("ij,ij->i", offset, legs[leg]) / lengths[leg]).clip(max=lengths[leg] / 2)
        for sign, leg in ((1, nearest), (-1, nearest - 1))
    )
    along = (lengths.cumsum() - lengths)[nearest] + (ahead - behind) / 2
    return np.asarray(2 * np.pi * along / lengths.sum())


def recentred(points: np.ndarray, centre: complex) -> np.ndarray:
    """The Möbius map of the unit disk that takes `centre` to 0. Points are complex numbers.

    It magnifies what lies near `centre`, and keeps angles, circles and the boundary.
    """
    return np.asarray((points - centre) / (1 - np.conj(centre) * points))


def layout(distances: np.ndarray, method: Method, neighbours: int) -> np.ndarray:
    """[points, 2] from a matrix of distances, with a fixed seed, kept on disk.

    `neighbours` is t-SNE's perplexity or UMAP's neighbourhood size.
    """
    neighbours = min(neighbours, len(distances) - 1)
    key = hashlib.sha256(distances.tobytes() + f"{method}{neighbours}".encode()).hexdigest()
    path = cache_dir("layouts") / f"{key[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):  # Missing or damaged: compute it again.
        return np.asarray(np.load(path))
    points = (
        _tsne(distances, neighbours) if method == "t-SNE" else _umap(distances, neighbours, method)
    )
    with atomic(path) as scratch:
        np.save(scratch, points)
    cache.account_for(path)
    return points


def _tsne(distances: np.ndarray, perplexity: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    # Half of the default steps, on a coarser tree, separate the classes as well.
    quick = {"max_iter": 500, "angle": 0.8}
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init="random", random_state=0, **quick)
    return np.asarray(tsne.fit_transform(distances))


def _umap(distances: np.ndarray, neighbours: int, method: Method) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # About features that are not used here.
        from umap import UMAP  # Half a minute to import while numba's cache is cold.

        space = "euclidean" if method == "UMAP" else "hyperboloid"
        umap = UMAP(neighbours, metric="precomputed", output_metric=space, random_state=0)
        points = np.asarray(umap.fit_transform(distances))
    if space == "euclidean":
        return points
    height = np.sqrt(1 + np.square(points).sum(axis=1, keepdims=True))
    return np.asarray(points / (1 + height))  # From the hyperboloid to the Poincaré disk.


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))
