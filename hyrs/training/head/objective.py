"""A head's training objective (Eqs. 24 to 26) on a batch of images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config import Objective
from hyrs.geometry.overlap import iou
from hyrs.model.backbones import FeatureMaps
from hyrs.model.boxes import centres, inside_any
from hyrs.model.head import Head, HeadOutput
from hyrs.training import losses, ranks
from hyrs.training.head.matcher import UNMATCHED, match
from hyrs.training.loop import Schedule, fit
from hyrs.training.views.roles import NO_CLASS, Role

T = TypeVar("T")

CANDIDATES = 10  # Unknown candidates an image.
NO_OVERLAP = 0.1  # The IoU below which a proposal overlaps no label.
NEAR_MISS = 0.35  # Boxes above this IoU are corrected too: the matched ones are already the best.
GOOD_FIT = 0.5  # The IoU above which a proposal that was not matched is still not background.


@dataclass(frozen=True)
class Example:
    maps: FeatureMaps
    size: tuple[int, int]
    proposals_xyxy: Tensor
    prior: Tensor  # [proposals]: how much each looks like an object before the head has seen it.
    truth_xyxy: Tensor
    classes: Tensor
    roles: Tensor


Draw = Callable[[np.random.Generator], Example]


@dataclass(frozen=True)
class Assignment:
    """What each proposal is to the losses. All but the last are [proposals]."""

    classes: Tensor  # NO_CLASS unless it is matched to a known object.
    foreground: Tensor
    background: Tensor
    candidate: Tensor
    corrected: Tensor
    truth_xyxy: Tensor  # [corrected, 4]


def fit_head(
    head: Head,
    draw: Draw,
    schedule: Schedule,
    objective: Objective,
    seed: int,
    checkpoint: Path | None = None,
    also: Sequence[nn.Module] = (),
    incremental: bool = False,
) -> None:
    """The modules in `also`, such as the backbone, are trained with it."""

    def loss(rng: np.random.Generator) -> Tensor:
        examples = [draw(rng) for _ in range(ranks.share(schedule.batch))]
        return head_loss(head, examples, objective, incremental)

    fit(nn.ModuleList([head, *also]), loss, schedule, seed, checkpoint)


def head_loss(
    head: Head, examples: Sequence[Example], objective: Objective, incremental: bool
) -> Tensor:
    """The mean of every stage's loss."""
    by_image = [head(example.maps, example.proposals_xyxy) for example in examples]
    stage_losses = []
    with torch.autocast(examples[0].prior.device.type, enabled=False):
        for outputs in zip(*by_image, strict=True):
            output = _concatenate(outputs)
            assigned = _concatenate(list(map(assign, outputs, examples)))
            stage_losses.append(base_loss(output, assigned, head, objective))
        loss = torch.stack(stage_losses).mean()
        return loss + hml_term(head, output, assigned, objective, incremental)


def hml_term(
    head: Head, output: HeadOutput, assigned: Assignment, objective: Objective, incremental: bool
) -> Tensor:
    """Eq. 26's term, where it applies. The known embeddings then join the memory."""
    known = assigned.classes != NO_CLASS
    tangents, classes = output.tangent[known], assigned.classes[known]
    loss = tangents.new_zeros(())
    if incremental and head.variant.hml:
        stored, c = head.memory.contents(), head.config.curvature
        loss = losses.hml_loss(tangents, classes, *stored, c, objective.tau_m, objective.tau_h)
    head.memory.push(tangents, classes)
    return objective.lambda_hml * loss


def base_loss(output: HeadOutput, assigned: Assignment, head: Head, objective: Objective) -> Tensor:
    """Eq. 25, less the parts that the head's variant leaves out."""
    known = assigned.classes != NO_CLASS
    unknown = assigned.candidate | (assigned.foreground & ~known)
    certain = assigned.foreground | assigned.background

    classes = output.class_logits.shape[1]
    scored = certain | assigned.candidate
    of_class = assigned.classes[scored, None] == torch.arange(classes, device=known.device)
    corrected = output.boxes_xyxy[assigned.corrected]
    boxes = losses.regression_loss(corrected, assigned.truth_xyxy, objective.lambda_giou)
    loss = objective.lambda_cls * losses.classification_loss(output.class_logits[scored], of_class)
    loss = loss + objective.lambda_box * boxes.sum() / max(1, len(boxes))  # Eq. 24

    logit = output.objectness_logit
    if head.variant.dol:
        objectness = losses.objectness_loss(logit[certain], assigned.foreground[certain])
        decoupling = losses.decoupling_loss(output.class_logits.sigmoid(), logit.sigmoid())
        loss = loss + objective.lambda_obj * objectness + objective.lambda_dec * decoupling
    else:  # "Unknown" is one more class, and the candidates are its pseudo-labels.
        loss = loss + objective.lambda_cls * losses.classification_loss(
            logit[scored], unknown[scored]
        )

    if head.variant.hul:
        inward = losses.hul_loss(output.radius[unknown], objective.tau_rho, objective.beta)
        outward = losses.outward_loss(output.radius[known], objective.tau_known, objective.beta)
        loss = loss + objective.lambda_hul * (inward + outward)
    boundary = losses.boundary_loss(output.tangent, head.config.curvature)
    return loss + objective.lambda_boundary * boundary


@torch.no_grad()
def assign(output: HeadOutput, example: Example) -> Assignment:
    real = example.roles != Role.IGNORED
    ignored = inside_any(centres(output.boxes_xyxy), example.truth_xyxy[~real])
    truth, truth_classes = example.truth_xyxy[real], example.classes[real]
    # An object of no class is matched by objectness.
    by_class = output.class_logits[:, truth_classes.clamp_min(0)]
    logits = by_class.where(example.roles[real] == Role.KNOWN, output.objectness_logit[:, None])
    matches = match(output.boxes_xyxy, logits, truth, example.size)
    foreground = matches != UNMATCHED
    classes = torch.full_like(matches, NO_CLASS)
    classes[foreground] = truth_classes[matches[foreground]]

    overlap, nearest = F.pad(iou(output.boxes_xyxy[:, None], truth), (0, 1)).max(dim=1)
    free = ~foreground & (overlap < NO_OVERLAP) & ~ignored
    promise = free * example.prior * output.objectness_logit.sigmoid()
    candidate = torch.zeros_like(free)
    candidate[promise.topk(min(CANDIDATES, int((promise > 0).sum()))).indices] = True
    background = ~foreground & ~candidate & (overlap < GOOD_FIT) & ~ignored
    corrected = foreground | (overlap > NEAR_MISS)
    truth = truth[torch.where(foreground, matches, nearest)[corrected]]
    return Assignment(classes, foreground, background, candidate, corrected, truth)


def _concatenate(parts: Sequence[T]) -> T:
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(torch.cat, fields))
