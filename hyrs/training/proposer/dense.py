"""Train the dense proposer's towers."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.config import Objective
from hyrs.geometry.overlap import iou
from hyrs.model.boxes import sides
from hyrs.model.network import Network
from hyrs.model.proposals.dense import Dense, DenseProposer
from hyrs.training.loop import Schedule, fit
from hyrs.training.losses import quality_focal_loss, regression_loss
from hyrs.training.proposer.cells import NEAR, CellTargets, Crops
from hyrs.training.proposer.growing import GrowingTrainer
from hyrs.training.proposer.self_training import add_found_objects
from hyrs.training.views.cached import CachedView, drop_channels
from hyrs.training.views.sampling import BalancedSampler, first_task_sampler


class DenseTrainer(GrowingTrainer):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        assert isinstance(network.proposer, DenseProposer)
        self.proposer, self.weights = network.proposer, network.config.losses

    def first_task(
        self,
        views: Sequence[CachedView],
        schedule: Schedule,
        crop: int,
        self_trainings: int,
        seed: int,
        checkpoints: Path,
    ) -> Sequence[CachedView]:
        labelled, device = views, self.network.device
        for turn in range(1 + self_trainings):
            if turn:
                views = add_found_objects(self._objects, labelled)
            sampler = first_task_sampler(views, self.proposer.classes)
            loss = partial(self._every_tower, Crops(views, sampler, schedule.batch, crop, device))
            stage = f"Proposer, self-training {turn}" if turn else "Proposer"
            fit(self.proposer, loss, schedule, seed + turn, checkpoints / f"{stage}.safetensors")
        return views

    def _fit_newest(
        self,
        views: Sequence[CachedView],
        sampler: BalancedSampler,
        schedule: Schedule,
        crop: int,
        seed: int,
        on_step: Callable[[], object],
    ) -> None:
        crops = Crops(views, sampler, schedule.batch, crop, self.network.device)
        loss = partial(self._newest_tower, crops)
        fit(self.proposer.known[-1], loss, schedule, seed, on_step=on_step)

    def _objects(self, view: CachedView) -> tuple[Tensor, Tensor]:
        return self.proposer.objects(view.features(self.network.device).cells)

    def _newest_finds(self, view: CachedView, least: float) -> tuple[Tensor, Tensor, Tensor]:
        return self.proposer.newest(view.features(self.network.device).cells, least)

    def _every_tower(self, crops: Crops, rng: np.random.Generator) -> Tensor:
        features, targets = crops.draw(rng)
        drop_channels(features, self.proposer.appearance)
        by_appearance, by_similarity = self.proposer.agnostic(features)
        return (
            _known_loss(self.proposer, features, targets, self.weights)
            + _agnostic_loss(by_appearance, targets, self.weights)
            + _agnostic_loss(by_similarity, targets.blind_to_large(), self.weights)
        )

    def _newest_tower(self, crops: Crops, rng: np.random.Generator) -> Tensor:
        features, targets = crops.draw(rng)
        drop_channels(features, self.proposer.appearance)
        return _known_loss(self.proposer, features, targets, self.weights)


def _known_loss(
    proposer: DenseProposer, features: Tensor, targets: CellTargets, weights: Objective
) -> Tensor:
    """Of the newest tower. A class's score is trained toward the IoU of the cell's box."""
    tower = proposer.known[-1](features[..., : proposer.appearance])
    is_class = targets.classes[..., None] == targets.classes.new_tensor(proposer.class_ids[-1])
    positive = (targets.weight > 0) & is_class.any(dim=-1)
    boxes, truth = tower.boxes_xyxy[positive], targets.boxes_xyxy[positive]
    weight = targets.weight[positive]
    quality = torch.zeros_like(tower.logits)
    scale = torch.full_like(quality, weights.lambda_background) * ~targets.ignored[..., None]
    where = is_class & positive[..., None]
    quality[where], scale[where] = iou(boxes.detach(), truth), weight
    scores = (scale * quality_focal_loss(tower.logits, quality)).sum()
    errors = regression_loss(boxes, truth, weights.lambda_giou)
    return (scores + (weight * errors).sum()) / weight.sum().clamp_min(4)


def _agnostic_loss(tower: Dense, targets: CellTargets, weights: Objective) -> Tensor:
    """Centredness is trained only near objects, so it never learns that anything is background."""
    positive, near = targets.weight > 0, targets.offset < NEAR
    weight = targets.weight[positive]
    centredness, objectness = tower.logits.unbind(dim=-1)
    boxes = regression_loss(
        tower.boxes_xyxy[positive], targets.boxes_xyxy[positive], weights.lambda_giou
    )

    closeness = (1 - targets.offset[near]).clamp_min(0)
    by_size = sides(targets.boxes_xyxy[near]).prod(dim=1).rsqrt()
    centred = F.binary_cross_entropy_with_logits(centredness[near], closeness, reduction="none")

    background = (targets.offset > 1) & ~targets.ignored & ~targets.likely
    scale = torch.where(positive, targets.weight, weights.lambda_background * background)
    scores = scale * quality_focal_loss(objectness, positive.float())
    total = (scores.sum() + (weight * boxes).sum()) / weight.sum().clamp_min(4)
    return total + weights.lambda_centred * (by_size * centred).sum() / by_size.sum().clamp_min(
        1e-6
    )
