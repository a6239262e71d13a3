"""A head's training objective (Eqs. 24 to 26) on a batch of images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_iou

from hyrs.model.boxes import centres, inside_any
from hyrs.model.dynamic import FeatureMaps
from hyrs.model.head import Head, HeadOutput
from hyrs.training import losses
from hyrs.training.matcher import UNMATCHED, match
from hyrs.training.views import IGNORED, NO_CLASS

T = TypeVar("T")

CANDIDATES = 10  # Unknown candidates an image.
NO_OVERLAP = 0.1  # The IoU below which a proposal overlaps no label.
NEAR_MISS = 0.35  # Boxes above this IoU are corrected too: the matched ones are already the best.
GOOD_FIT = 0.5  # The IoU above which a proposal that was not matched is still not background.


@dataclass(frozen=True)
class Objective:
    lambda_obj: float = 1
    lambda_dec: float = 1
    lambda_hul: float = 2
    lambda_hml: float = 10
    tau_rho: float = 0.4
    tau_known: float = 0.8
    beta: float = 10
    tau_m: float = 2
    tau_h: float = 1

    def used(self, incremental: bool) -> dict[str, float]:
        idle = () if incremental else ("lambda_hml", "tau_m", "tau_h")
        return {name: value for name, value in vars(self).items() if name not in idle}


@dataclass(frozen=True)
class Example:
    maps: FeatureMaps
    size: tuple[int, int]
    proposals_xyxy: Tensor
    prior: Tensor  # [proposals]: how much each looks like an object before the head has seen it.
    truth_xyxy: Tensor
    classes: Tensor


@dataclass(frozen=True)
class Roles:
    """What each proposal is to the losses. All but the last are [proposals]."""

    classes: Tensor  # NO_CLASS unless it is matched to a known object.
    foreground: Tensor
    background: Tensor
    candidate: Tensor
    corrected: Tensor
    truth_xyxy: Tensor  # [corrected, 4]


def head_loss(
    head: Head, examples: Sequence[Example], objective: Objective, incremental: bool
) -> Tensor:
    """The mean of every stage's loss."""
    by_image = [head(example.maps, example.proposals_xyxy) for example in examples]
    stage_losses = []
    with torch.autocast(examples[0].prior.device.type, enabled=False):
        for outputs in zip(*by_image, strict=True):
            output = _concatenate(outputs)
            roles = _concatenate(list(map(assign_roles, outputs, examples)))
            stage_losses.append(base_loss(output, roles, head, objective))
        loss = torch.stack(stage_losses).mean()
        return loss + remember(head, output, roles, objective, incremental)


def remember(
    head: Head, output: HeadOutput, roles: Roles, objective: Objective, incremental: bool
) -> Tensor:
    """Eq. 26's term, where it applies. The known embeddings then join the memory."""
    known = roles.classes != NO_CLASS
    tangents, classes = output.tangent[known], roles.classes[known]
    loss = tangents.new_zeros(())
    if incremental and head.variant.hml:
        stored, c = head.memory.contents(), head.config.curvature
        loss = losses.hml_loss(tangents, classes, *stored, c, objective.tau_m, objective.tau_h)
    head.memory.push(tangents, classes)
    return objective.lambda_hml * loss


def base_loss(output: HeadOutput, roles: Roles, head: Head, objective: Objective) -> Tensor:
    """Eq. 25, less the parts that the head's variant leaves out."""
    known = roles.classes != NO_CLASS
    unknown = roles.candidate | (roles.foreground & ~known)
    certain = roles.foreground | roles.background

    one_hot = F.one_hot(roles.classes + 1, output.class_logits.shape[1] + 1)[:, 1:]
    scored = certain | roles.candidate
    boxes = losses.regression_loss(output.boxes_xyxy[roles.corrected], roles.truth_xyxy)
    loss = 2 * losses.classification_loss(output.class_logits[scored], one_hot[scored])
    loss = loss + 2 * boxes.sum() / max(1, len(boxes))  # Eq. 24

    logit = output.objectness_logit
    if head.variant.dol:
        objectness = losses.objectness_loss(logit[certain], roles.foreground[certain])
        decoupling = losses.decoupling_loss(output.class_logits.sigmoid(), logit.sigmoid())
        loss = loss + objective.lambda_obj * objectness + objective.lambda_dec * decoupling
    else:  # "Unknown" is one more class, and the candidates are its pseudo-labels.
        loss = loss + 2 * losses.classification_loss(logit[scored], unknown[scored])

    if head.variant.hul:
        inward = losses.hul_loss(output.radius[unknown], objective.tau_rho, objective.beta)
        outward = losses.outward_loss(output.radius[known], objective.tau_known, objective.beta)
        loss = loss + objective.lambda_hul * (inward + outward)
    return loss + losses.boundary_loss(output.tangent, head.config.curvature)


@torch.no_grad()
def assign_roles(output: HeadOutput, example: Example) -> Roles:
    real = example.classes != IGNORED
    ignored = inside_any(centres(output.boxes_xyxy), example.truth_xyxy[~real])
    example = replace(example, truth_xyxy=example.truth_xyxy[real], classes=example.classes[real])
    # A pasted shape's class is -1, which picks the objectness column.
    logits = torch.cat([output.class_logits, output.objectness_logit[:, None]], dim=1)
    matches = match(output.boxes_xyxy, logits[:, example.classes], example.truth_xyxy, example.size)
    foreground = matches != UNMATCHED
    classes = torch.full_like(matches, NO_CLASS)
    classes[foreground] = example.classes[matches[foreground]]

    overlap, nearest = F.pad(box_iou(output.boxes_xyxy, example.truth_xyxy), (0, 1)).max(dim=1)
    free = ~foreground & (overlap < NO_OVERLAP) & ~ignored
    promise = free * example.prior * output.objectness_logit.sigmoid()
    candidate = torch.zeros_like(free)
    candidate[promise.topk(min(CANDIDATES, int((promise > 0).sum()))).indices] = True
    background = ~foreground & ~candidate & (overlap < GOOD_FIT) & ~ignored
    corrected = foreground | (overlap > NEAR_MISS)
    truth = example.truth_xyxy[torch.where(foreground, matches, nearest)[corrected]]
    return Roles(classes, foreground, background, candidate, corrected, truth)


def _concatenate(parts: Sequence[T]) -> T:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(torch.cat, fields))
