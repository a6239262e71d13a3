"""The paper's source of proposals: boxes that know nothing of the image."""

from collections.abc import Collection
from dataclasses import replace

import torch
from torch import Tensor

from hyrs.config.proposals import RandomConfig
from hyrs.model.backbones import Backbone, Features
from hyrs.model.boxes import around, centres
from hyrs.model.proposals.base import Proposals, ProposalSource


class RandomBoxes(ProposalSource):
    def __init__(self, config: RandomConfig, classes: tuple[str, ...], backbone: Backbone) -> None:
        super().__init__()
        self.config, self.classes = config, len(classes)

    def propose(self, features: Features, resting: Collection[int] = ()) -> Proposals:
        (width, height), config, same_every_time = features.size, self.config, None
        if not self.training:
            count = round(config.count * max(1, width * height / 800**2))
            config, same_every_time = replace(config, count=count), torch.Generator().manual_seed(0)
        boxes = random_boxes(config, features.size, same_every_time).to(features.cells.device)
        ones = boxes.new_ones(len(boxes), self.classes)
        return Proposals(boxes, centres(boxes), ones, ones[:, 0])


def random_boxes(
    config: RandomConfig, size: tuple[int, int], generator: torch.Generator | None = None
) -> Tensor:
    """Boxes anywhere in an image of this width and height."""
    draw = torch.rand(config.count, 4, generator=generator)
    scale = config.smallest * (config.largest / config.smallest) ** draw[:, 2]
    stretch = config.aspect ** (draw[:, 3] - 0.5)
    extent = torch.stack([scale * stretch, scale / stretch], dim=1)
    return around(draw[:, :2] * torch.tensor(size), extent)
