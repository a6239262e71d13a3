"""The class-balanced buffer of known embeddings (Q in Eq. 20)."""

import torch
from torch import Tensor, nn

from hyrs.geometry.poincare import radius

CAPACITY = 50  # K_max
PER_BATCH = 4  # Per class, so that a class is not described by one crowded image.


class ClassMemory(nn.Module):
    """HML's extra positives and negatives, and a model's sense of what is known."""

    tangents: Tensor
    seen: Tensor

    def __init__(self, classes: int, embedding: int) -> None:
        super().__init__()
        self.register_buffer("tangents", torch.zeros(classes, CAPACITY, embedding))
        self.register_buffer("seen", torch.zeros(classes, dtype=torch.long))

    @torch.no_grad()
    def push(self, tangents: Tensor, classes: Tensor) -> None:
        """First in, first out, within each class."""
        for class_id in classes.unique():
            members = tangents[classes == class_id]
            fresh = members[torch.randperm(len(members))[:PER_BATCH]]
            slots = self.seen[class_id] + torch.arange(len(fresh), device=fresh.device)
            self.tangents[class_id, slots % CAPACITY] = fresh
            self.seen[class_id] += len(fresh)

    def contents(self) -> tuple[Tensor, Tensor]:
        """The stored tangents and their classes."""
        filled = torch.arange(CAPACITY, device=self.seen.device) < self.seen[:, None]
        return self.tangents[filled], filled.nonzero()[:, 0]

    def known_radius(self) -> Tensor:
        """The largest of any stored object, which stands in for Eq. 17's maximum."""
        return radius(self.tangents).max()

    def mahalanobis(self, tangents: Tensor) -> Tensor:
        """Distance to the nearest class mean, under one covariance for all classes."""
        stored, classes = self.contents()
        if len(stored) == 0:
            return tangents.new_zeros(len(tangents))
        means = self.tangents.sum(dim=1) / self.seen.clamp(1, CAPACITY)[:, None]
        residuals = stored - means[classes]
        covariance = residuals.T @ residuals / len(residuals)
        ridge = 0.01 * covariance.diagonal().mean() + 1e-6
        identity = torch.eye(len(covariance), device=covariance.device)
        whiten = torch.linalg.cholesky(covariance + ridge * identity).inverse().T
        return torch.cdist(tangents @ whiten, means[self.seen > 0] @ whiten).amin(dim=1)
