"""The loss terms. Equation numbers are the HyRS-OWOD paper's."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

from hyrs.geometry.poincare import pairwise_distance
from hyrs.model.boxes import sides


def objectness_loss(logits: Tensor, foreground: Tensor) -> Tensor:
    """Eq. 13, as a mean over the proposals."""
    losses = F.binary_cross_entropy_with_logits(logits, foreground.float(), reduction="none")
    return _mean(losses)


def decoupling_loss(class_probabilities: Tensor, objectness: Tensor) -> Tensor:
    """Eq. 14, as a mean over the classes. Only the objectness gives way."""
    p = class_probabilities.detach() - class_probabilities.detach().mean(dim=0)
    o = (objectness - objectness.mean())[:, None]
    covariance = (p * o).mean(dim=0)
    return (covariance**2 / (p.square().mean(dim=0) * o.square().mean() + 1e-8)).mean()


def hul_loss(radii: Tensor, tau: float, beta: float) -> Tensor:
    """Eq. 19: a smooth hinge that draws the normalised radii of unknowns below tau."""
    return _mean(F.softplus(radii - tau, beta))


def outward_loss(radii: Tensor, tau: float, beta: float) -> Tensor:
    """Eq. 19 mirrored: it holds the normalised radii of known objects above tau."""
    return hul_loss(-radii, -tau, beta)


def boundary_loss(tangents: Tensor, c: float) -> Tensor:
    """Keep embeddings short of where float32 clips the ball, at sqrt(c) * |g(f)| = 3.1.

    Eq. 17 ignores scale, so nothing else stops the outward term from inflating every radius.
    """
    excess = F.relu(c**0.5 * tangents.norm(dim=1) - 2.2)
    return excess.square().sum() / excess.count_nonzero().clamp_min(1)


def hard_negative_log_weights(distances: Tensor, negative: Tensor, tau_h: float) -> Tensor:
    """Eq. 21, in log space. Every row needs a negative."""
    return (-distances / tau_h).masked_fill(~negative, -torch.inf).log_softmax(dim=1)


def hml_loss(
    tangents: Tensor,
    classes: Tensor,
    stored: Tensor,
    stored_classes: Tensor,
    c: float,
    tau_m: float,
    tau_h: float,
) -> Tensor:
    """Eqs. 20, 22 and 23, in log space, with the batch as anchors."""
    distances = pairwise_distance(tangents, torch.cat([tangents, stored]), c)
    negative = classes[:, None] != torch.cat([classes, stored_classes])
    positive = (~negative).fill_diagonal_(False)
    anchors = positive.any(dim=1)
    contested = anchors & negative.any(dim=1)  # Any other anchor's loss is -log(1).
    distances, positive, negative = distances[contested], positive[contested], negative[contested]
    log_positive = (-distances / tau_m).masked_fill(~positive, -torch.inf).logsumexp(dim=1)
    log_weights = hard_negative_log_weights(distances, negative, tau_h)
    log_negative = (log_weights - distances / tau_m).logsumexp(dim=1)
    return F.softplus(log_negative - log_positive).sum() / anchors.sum().clamp_min(1)


def classification_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The focal loss of Eq. 24, per positive."""
    total = sigmoid_focal_loss(logits, targets.float(), alpha=0.25, gamma=2, reduction="sum")
    return total / targets.sum().clamp_min(4)


def regression_loss(boxes_xyxy: Tensor, truth_xyxy: Tensor, lambda_giou: float) -> Tensor:
    """The box loss of Eq. 24 for each pair: GIoU, plus L1 in units of the true box's sides."""
    error = (boxes_xyxy - truth_xyxy).abs() / sides(truth_xyxy).clamp_min(4).repeat(1, 2)
    return error.mean(dim=1) + lambda_giou * generalized_box_iou_loss(boxes_xyxy, truth_xyxy)


def quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    """The focal loss for targets anywhere between 0 and 1."""
    entropy = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return entropy * (logits.sigmoid() - quality).square()


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(1, len(values))
