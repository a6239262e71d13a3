"""The head: dynamic stages, each read out through the Poincaré ball."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyrs.geometry import poincare
from hyrs.model.config import HeadConfig, Variant
from hyrs.model.dynamic import DynamicStage, FeatureMaps, sample_boxes
from hyrs.model.memory import ClassMemory
from hyrs.model.proposer import PRIOR_LOGIT


@dataclass(frozen=True)
class HeadOutput:
    boxes_xyxy: Tensor
    class_logits: Tensor
    objectness_logit: Tensor  # Without DOL, the logit of one more class, "unknown".
    tangent: Tensor  # g(f) of Eq. 15
    radius: Tensor  # Normalised (Eq. 17).


class Planes(nn.Module):
    """Logistic regression in the ball."""

    def __init__(self, count: int, config: HeadConfig) -> None:
        super().__init__()
        self.curvature = config.curvature
        self.normals = nn.Parameter(
            0.5 * torch.randn(count, config.embedding) / config.embedding**0.5
        )
        self.offsets = nn.Parameter(torch.zeros(count, config.embedding))
        self.bias = nn.Parameter(torch.full((count,), PRIOR_LOGIT))

    def forward(self, tangent: Tensor) -> Tensor:
        points = poincare.to_ball(tangent, self.curvature)
        return poincare.plane_logits(points, self.normals, self.offsets, self.curvature) + self.bias


class HyperbolicReadout(nn.Module):
    def __init__(self, classes: int, config: HeadConfig, variant: Variant) -> None:
        super().__init__()
        self.project = nn.Linear(config.width, config.embedding)
        self.classifier = Planes(classes, config)
        self.objectness: nn.Module = (
            nn.Sequential(nn.Linear(config.embedding, 64), nn.ReLU(), nn.Linear(64, 1))
            if variant.dol
            else Planes(1, config)
        )
        with torch.no_grad():  # Start near the origin, where the ball is nearly flat.
            self.project.weight *= 0.3

    def forward(self, features: Tensor, boxes_xyxy: Tensor, known_radius: Tensor) -> HeadOutput:
        with torch.autocast(features.device.type, enabled=False):
            tangent = self.project(features.float())
            radius = poincare.normalised_radius(poincare.radius(tangent), known_radius)
            objectness = self.objectness(tangent)[:, 0]
            return HeadOutput(boxes_xyxy, self.classifier(tangent), objectness, tangent, radius)


class Head(nn.Module):
    def __init__(self, channels: int, classes: int, config: HeadConfig, variant: Variant) -> None:
        super().__init__()
        self.config, self.variant = config, variant
        self.reduce = (
            nn.Identity() if channels == config.channels else nn.Linear(channels, config.channels)
        )
        self.first_query = nn.Linear(config.channels, config.width)
        self.stages = nn.ModuleList(DynamicStage(config) for _ in range(config.stages))
        self.readouts = nn.ModuleList(
            HyperbolicReadout(classes, config, variant) for _ in range(config.stages)
        )
        self.memory = ClassMemory(classes, config.embedding)

    def forward(self, maps: FeatureMaps, boxes_xyxy: Tensor) -> list[HeadOutput]:
        """One output a stage, for the boxes of one image."""
        maps = {
            stride: self.reduce(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            for stride, features in maps.items()
        }
        known_radius = self.memory.known_radius()
        outputs: list[HeadOutput] = []
        features = None
        for stage, readout in zip(self.stages, self.readouts, strict=True):
            samples = sample_boxes(maps, boxes_xyxy, self.config.context)
            query = self.first_query(samples.mean(dim=1)) if features is None else features
            features, refined = stage(samples, query, boxes_xyxy)
            outputs.append(readout(features, refined, known_radius))
            boxes_xyxy = refined.detach()
        return outputs
