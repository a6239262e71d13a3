"""The fast recipe: on cached features of a frozen backbone, the proposer and then each head."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from hyrs.config.schema import Count, Size
from hyrs.model.network import Network, load_network
from hyrs.training.head import examples
from hyrs.training.head.objective import fit_head
from hyrs.training.incremental.bank import Bank, vectors_of
from hyrs.training.incremental.lesson import learn
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.loop import Schedule
from hyrs.training.proposer import trainer_for
from hyrs.training.recipes.base import Recipe, Schedules, Task
from hyrs.training.views.cached import CachedView, cache_views, render_in_rounds
from hyrs.training.views.render import ViewSpec
from hyrs.training.views.sampling import BalancedSampler, first_task_sampler

BANK_VIEWS = 240


@dataclass(frozen=True, kw_only=True)
class Staged(Recipe):
    name = "fast"
    trains_variants = True

    crop: Size = 22  # Cells a side of what the proposer trains on.
    self_trainings: Count = 2
    extra_boxes: Count = 16  # Random ones, beside the proposals of each of the head's images.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.backbone.frozen:
            raise ValueError(f"the {self.name} recipe caches features: give it a frozen backbone")

    def train(self, task: Task, device: torch.device, checkpoints: Path) -> tuple[Network, Bank]:
        schedules, seed = task.schedules, task.seed
        assert schedules.proposer
        if task.parent:
            plan = LessonPlan(
                task.classes,
                schedules.proposer,
                schedules.head,
                True,
                self.crop,
                task.variants,
                seed,
            )
            return self._increment(task, task.parent, plan, device)
        network = task.new_network(device)
        views = trainer_for(network).first_task(
            self._views(network, task, task.classes),
            *(schedules.proposer, self.crop, self.self_trainings, seed, checkpoints),
        )
        sampler = first_task_sampler(views, len(task.classes))
        draw = examples.from_cached_views(network, views, sampler, self.extra_boxes)
        for variant in task.variants:
            checkpoint = checkpoints / f"Head ({variant}).safetensors"
            fit_head(network.head(variant), draw, schedules.head, self.losses, seed, checkpoint)
        return network, first_bank(network, views, sampler, seed)

    def _increment(
        self, task: Task, folder: Path, plan: LessonPlan, device: torch.device
    ) -> tuple[Network, Bank]:
        parent, bank = load_network(folder, device), Bank.load(folder, device)
        views = self._views(parent, task, parent.config.classes + task.classes)
        with tqdm(desc="Lesson", total=100) as bar:
            return learn(parent, bank, views, plan, lambda d: bar.update(int(100 * d) - bar.n))

    def _views(self, network: Network, task: Task, classes: Sequence[str]) -> list[CachedView]:
        return cache_views(network, render_in_rounds(task.samples, classes, self.views, task.seed))


def first_bank(
    network: Network, views: Sequence[CachedView], sampler: BalancedSampler, seed: int
) -> Bank:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    drawn = {sampler.draw(number % 2 == 0, rng)[0] for number in range(BANK_VIEWS)}
    return Bank.of([vectors_of(network, views[index]) for index in sorted(drawn)]).thinned()


FAST = Staged(
    views=(
        ViewSpec(),
        ViewSpec((0.7, 0.9), augment=True, shapes_per_megapixel=16),
        ViewSpec((0.5, 0.7), augment=True, shapes_per_megapixel=16),
        ViewSpec((0.9, 1.3), augment=True, max_side=672, shapes_per_megapixel=36),
        ViewSpec((0.28, 0.45), augment=True, max_side=448, once=True),
        ViewSpec((0.6, 1.0), True, max_side=336, shapes_per_megapixel=60, crowded=True, once=True),
    ),
    first=Schedules(
        proposer=Schedule(2000, 2e-3, 0.05, batch=8, warmup=50),
        head=Schedule(2000, 1.5e-3, 0.05, batch=2),
    ),
    increment=Schedules(
        proposer=Schedule(2400, 3e-3, 0.05, batch=8, warmup=20),
        head=Schedule(600, 2e-3, 0.05, batch=256, warmup=20),
    ),
)
