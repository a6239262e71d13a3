"""The head's stages in order, their readouts, and the adapter that a lesson adds."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyrs.config import HeadConfig, ModelConfig, Variant
from hyrs.geometry import poincare
from hyrs.model.backbones import FeatureMaps
from hyrs.model.head.dynamic import DynamicStage, sample_boxes
from hyrs.model.head.memory import ClassMemory
from hyrs.model.proposals.base import PRIOR_LOGIT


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
            radius = poincare.radius(tangent)
            # In use, an object's uncertainty must not depend on what else is in the scene.
            largest = torch.cat([radius.detach(), known_radius.view(1)]).max()
            radius = poincare.normalised_radius(radius, largest if self.training else known_radius)
            objectness = self.objectness(tangent)[:, 0]
            return HeadOutput(boxes_xyxy, self.classifier(tangent), objectness, tangent, radius)


class Adapter(nn.Module):
    """Lets a lesson tell apart what the frozen stages were trained to treat as alike."""

    def __init__(self, width: int, components: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.inner = nn.Linear(width + components, 192)
        self.outer = nn.Linear(192, width, bias=False)
        nn.init.zeros_(self.outer.weight)

    def forward(self, features: Tensor, appearance: Tensor) -> Tensor:
        both = self.dropout(torch.cat([features, appearance], dim=1))
        return features + self.outer(self.inner(both).relu())


class Head(nn.Module):
    def __init__(
        self, channels: int, components: int, model: ModelConfig, variant: Variant
    ) -> None:
        super().__init__()
        config = model.head
        self.config, self.variant = config, variant
        self.reduce = (
            nn.Identity() if channels == config.channels else nn.Linear(channels, config.channels)
        )
        self.first_query = nn.Linear(config.channels, config.width)
        self.stages = nn.ModuleList(DynamicStage(config) for _ in range(config.stages))
        self.readouts = nn.ModuleList(
            HyperbolicReadout(len(model.classes), config, variant) for _ in range(config.stages)
        )
        self.adapter = Adapter(config.width, components) if model.lessons else None
        self.memory = ClassMemory(len(model.classes), config.embedding)

    def forward(
        self, maps: FeatureMaps, boxes_xyxy: Tensor, appearance: Tensor | None = None
    ) -> list[HeadOutput]:
        """One output a stage, for the boxes of one image."""
        stages = enumerate(self.refine(maps, boxes_xyxy))
        return [self.read(*refined, appearance, stage) for stage, refined in stages]

    def refine(self, maps: FeatureMaps, boxes_xyxy: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each stage's features f and refined boxes."""
        maps = {
            stride: self.reduce(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            for stride, features in maps.items()
        }
        refined: list[tuple[Tensor, Tensor]] = []
        for stage in self.stages:
            samples = sample_boxes(maps, boxes_xyxy, self.config.context, self.config)
            query = refined[-1][0] if refined else self.first_query(samples.mean(dim=1))
            refined.append(stage(samples, query, boxes_xyxy))
            boxes_xyxy = refined[-1][1].detach()
        return refined

    def read(
        self, features: Tensor, boxes_xyxy: Tensor, appearance: Tensor | None, stage: int = -1
    ) -> HeadOutput:
        if self.adapter is not None:
            features = self.adapter(features, appearance)
        output: HeadOutput = self.readouts[stage](features, boxes_xyxy, self.memory.known_radius())
        return output
