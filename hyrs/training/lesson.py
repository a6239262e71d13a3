"""The incremental step of the fast recipe: a new tower, and the head's readout tuned with HML.

The backbone, the earlier towers and the head's stages stay as they are. So the old classes keep
their boxes, and replay needs only vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from hyrs.config import BEFORE, FULL
from hyrs.model.network import Network
from hyrs.training import unlabelled
from hyrs.training.bank import Bank
from hyrs.training.dense import Crops, lesson_loss
from hyrs.training.features import CachedView
from hyrs.training.loop import Schedule, fit
from hyrs.training.objective import Objective
from hyrs.training.readout import rehearse, train_readout
from hyrs.training.sampling import BalancedSampler
from hyrs.training.views import REJECTED


@dataclass(frozen=True)
class Lesson:
    classes: tuple[str, ...]  # Those that get a tower: the new ones, and any old one to improve.
    tower: Schedule
    head: Schedule
    objective: Objective
    complete: bool  # Whether every object of those classes is labelled.
    crop: int = 14  # Cells a side of what the tower trains on.
    variants: tuple[str, ...] = (FULL,)
    seed: int = 0


def learn(
    parent: Network,
    bank: Bank,
    views: Sequence[CachedView],
    lesson: Lesson,
    progress: Callable[[float], object],
) -> tuple[Network, Bank]:
    """The new model, and what it needs for its own next lesson. `progress` goes from 0 to 1."""
    torch.manual_seed(lesson.seed)
    network = parent.grown(lesson.classes, lesson.variants)
    taught = list(map(network.config.classes.index, lesson.classes))
    if taught:
        views = _train_tower(network, views, taught, lesson, lambda done: progress(0.75 * done))
    rehearsal = rehearse(
        network, parent, bank, views, taught, lambda done: progress(0.75 + 0.15 * done)
    )
    for variant in lesson.variants:
        if variant != BEFORE:
            train_readout(
                network.head(variant), rehearsal, lesson.head, lesson.objective, lesson.seed
            )
    progress(1)
    return network, rehearsal.rows.thinned()


def _train_tower(
    network: Network,
    views: Sequence[CachedView],
    taught: list[int],
    lesson: Lesson,
    progress: Callable[[float], object],
) -> Sequence[CachedView]:
    """Returns the views, with whatever may be an unlabelled object of a taught class marked."""
    assert network.proposer
    shares = dict.fromkeys(taught, 4) | {REJECTED: len(taught)}
    steps = iter(range(1, lesson.tower.steps + 2))

    def train(marked: Sequence[CachedView], schedule: Schedule, seed: int) -> None:
        assert network.proposer
        sampler = BalancedSampler((view.classes.tolist() for view in marked), shares)
        crops = Crops(marked, sampler, schedule.batch, lesson.crop, network.device)
        loss = partial(lesson_loss, network.proposer, crops)
        tower = network.proposer.known[-1]
        fit(tower, loss, schedule, seed, on_step=lambda: progress(next(steps) / lesson.tower.steps))

    if lesson.complete:
        train(views, lesson.tower, lesson.seed)
        return views
    half = replace(lesson.tower, steps=(lesson.tower.steps + 1) // 2)
    train(unlabelled.ignoring_lookalikes(network, views, taught), half, lesson.seed)
    marked = unlabelled.with_detections(network, views)
    train(marked, half, lesson.seed + 1)
    return marked
