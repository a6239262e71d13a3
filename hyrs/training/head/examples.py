"""Where a head's training images and proposals come from."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hyrs.config.proposals import RandomConfig
from hyrs.data.labels.dataset import Sample
from hyrs.model.boxes import shift
from hyrs.model.network import Network
from hyrs.model.proposals import Proposals
from hyrs.model.proposals.random_boxes import random_boxes
from hyrs.training.head.objective import Draw, Example
from hyrs.training.views.cached import CachedView, drop_channels
from hyrs.training.views.render import ViewSpec, read_view, render
from hyrs.training.views.roles import Role
from hyrs.training.views.sampling import BalancedSampler

MAX_PROPOSALS = 112
MAX_JITTERED = 64


def from_cached_views(
    network: Network, views: Sequence[CachedView], sampler: BalancedSampler, extra_boxes: int
) -> Draw:
    """The trained source's boxes, with jittered true boxes and a few random ones."""
    device, extras = network.device, RandomConfig(count=extra_boxes)

    @cache
    def mined(index: int) -> Proposals:
        return network.proposer.propose(views[index].features(device)).best(MAX_PROPOSALS)

    def draw(rng: np.random.Generator) -> Example:
        index, _ = sampler.draw(rng.random() < 0.5, rng)
        view, proposals = views[index].where(views[index].roles != Role.LIKELY), mined(index)
        extra = torch.cat([jittered(view, 0.14), random_boxes(extras, view.size)])
        features = view.features(device)
        drop_channels(features.cells, network.backbone.appearance_channels)
        return Example(
            features.maps,
            view.size,
            torch.cat([proposals.boxes_xyxy, extra.to(device)]),
            torch.cat([proposals.objectness, torch.zeros(len(extra), device=device)]),
            *(column.to(device) for column in (view.boxes_xyxy, view.classes, view.roles)),
        )

    return draw


def from_fresh_views(
    network: Network, samples: Sequence[Sample], specs: Sequence[ViewSpec]
) -> Draw:
    """Each view passes through the backbone, which so receives gradients."""

    def draw(rng: np.random.Generator) -> Example:
        source = read_view(samples[int(rng.integers(len(samples)))], network.config.classes)
        view = render(source, specs[int(rng.integers(len(specs)))], rng)
        features = network.backbone(view.pixels)
        proposals = network.proposer.propose(features)
        labels = view.boxes_xyxy, view.classes, view.roles
        return Example(
            features.maps,
            features.size,
            proposals.boxes_xyxy,
            proposals.objectness,
            *(torch.from_numpy(column).to(network.device) for column in labels),
        )

    return draw


def jittered(view: CachedView, spread: float) -> Tensor:
    """The proposer fits its training images too well to show the head its mistakes on new ones."""
    boxes = view.boxes_xyxy.repeat_interleave(torch.where(view.roles == Role.KNOWN, 8, 1), dim=0)
    boxes = boxes[torch.randperm(len(boxes))[:MAX_JITTERED]]
    return shift(boxes, torch.randn_like(boxes) * spread * torch.tensor([1, 1, 2, 2]))
