"""A lesson: the source of proposals grows, and the head's readout is tuned with HML.

The backbone and the head's stages stay as they are, so replay needs only vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from hyrs.config import BEFORE
from hyrs.model.network import Network
from hyrs.training.incremental.bank import Bank
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.incremental.readout import rehearse, train_readout
from hyrs.training.proposer import trainer_for
from hyrs.training.views.cached import CachedView


def learn(
    parent: Network,
    bank: Bank,
    views: Sequence[CachedView],
    plan: LessonPlan,
    progress: Callable[[float], object],
) -> tuple[Network, Bank]:
    """The new model, and what it needs for its own next lesson. `progress` goes from 0 to 1."""
    torch.manual_seed(plan.seed)
    config = parent.config.grown(plan.classes, plan.variants)
    network = parent.grown(replace(config, lessons=config.lessons + 1))
    taught = list(map(config.classes.index, plan.classes))
    if taught:
        views = trainer_for(network).lesson(views, taught, plan, lambda d: progress(0.75 * d))
    rehearsal = rehearse(network, parent, bank, views, taught, lambda d: progress(0.75 + 0.15 * d))
    for variant in plan.variants:
        if variant != BEFORE:
            train_readout(network.head(variant), rehearsal, plan.head, config.losses, plan.seed)
    progress(1)
    return network, rehearsal.rows.thinned()
