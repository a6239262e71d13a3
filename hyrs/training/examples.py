"""Where a head's training images and proposals come from, in each recipe."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hyrs.data.labels.dataset import Sample
from hyrs.model.boxes import random_boxes, shift
from hyrs.model.network import Network, as_maps
from hyrs.model.proposer import Proposals
from hyrs.training.features import CachedView, drop_channels
from hyrs.training.objective import Example
from hyrs.training.recipes import Recipe
from hyrs.training.sampling import BalancedSampler
from hyrs.training.views import FOUND, LIKELY, NO_CLASS, read_view, render

Draw = Callable[[np.random.Generator], Example]
MAX_PROPOSALS = 112
MAX_JITTERED = 64


def from_proposer(
    network: Network, views: Sequence[CachedView], sampler: BalancedSampler, recipe: Recipe
) -> Draw:
    """The trained proposer's boxes, with jittered true boxes and a few random ones."""
    device = network.device

    @cache
    def mined(index: int) -> Proposals:
        view = views[index]
        return network.propose(as_maps(view.features().to(device)), view.size).best(MAX_PROPOSALS)

    def draw(rng: np.random.Generator) -> Example:
        index, _ = sampler.draw(rng.random() < 0.5, rng)
        view, proposals = views[index].where(views[index].classes != LIKELY), mined(index)
        assert proposals.objectness is not None
        extra = torch.cat([jittered(view, 0.14), random_boxes(recipe.random_boxes, view.size)])
        return Example(
            as_maps(drop_channels(view.features().to(device))),
            view.size,
            torch.cat([proposals.boxes_xyxy, extra.to(device)]),
            torch.cat([proposals.objectness, torch.zeros(len(extra), device=device)]),
            view.boxes_xyxy.to(device),
            view.classes.where(view.classes != FOUND, NO_CLASS).to(device),
        )

    return draw


def from_random_boxes(network: Network, samples: Sequence[Sample], recipe: Recipe) -> Draw:
    """A fresh view through the backbone, which so receives gradients, and random boxes alone."""
    device = network.device

    def draw(rng: np.random.Generator) -> Example:
        source = read_view(samples[int(rng.integers(len(samples)))], network.config.classes)
        view = render(source, recipe.views[rng.integers(len(recipe.views))], rng)
        size = view.pixels.shape[1], view.pixels.shape[0]
        return Example(
            network.feature_maps(view.pixels),
            size,
            random_boxes(recipe.random_boxes, size).to(device),
            torch.ones(recipe.random_boxes, device=device),
            torch.from_numpy(view.boxes_xyxy).to(device),
            torch.from_numpy(view.classes).to(device),
        )

    return draw


def jittered(view: CachedView, spread: float) -> Tensor:
    """The proposer fits its training images too well to show the head its mistakes on new ones."""
    boxes = view.boxes_xyxy.repeat_interleave(torch.where(view.classes < 0, 1, 8), dim=0)
    boxes = boxes[torch.randperm(len(boxes))[:MAX_JITTERED]]
    return shift(boxes, torch.randn_like(boxes) * spread * torch.tensor([1, 1, 2, 2]))
