"""The lesson of a proposer that grows a new part for it. Only that part learns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import torch
from torch import Tensor

from hyrs.training.incremental.lookalikes import ignoring_lookalikes
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.loop import Schedule
from hyrs.training.proposer.base import SourceTrainer
from hyrs.training.proposer.self_training import with_detections
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import Role
from hyrs.training.views.sampling import BalancedSampler


class GrowingTrainer(SourceTrainer, ABC):
    sure, possible = 0.5, 0.2  # The scores at which a find becomes a label, and is ignored.

    def lesson(
        self,
        views: Sequence[CachedView],
        taught: list[int],
        plan: LessonPlan,
        progress: Callable[[float], object],
    ) -> Sequence[CachedView]:
        schedule, steps = plan.proposer, count(1)

        seen = torch.cat([view.classes for view in views])
        numbers = {class_id: int((seen == class_id).sum()) for class_id in taught}
        by_number = {
            k: math.ceil(4 * (n / max(1, *numbers.values())) ** 0.5) for k, n in numbers.items()
        }

        def train(marked: Sequence[CachedView], length: int, seed: int) -> None:
            shares = dict.fromkeys(taught, 4) if plan.even else by_number
            sampler = BalancedSampler(marked, shares, {Role.REJECTED: len(taught)})
            self._fit_newest(
                *(marked, sampler, replace(schedule, steps=length), plan.crop, seed),
                lambda: progress(min(1, next(steps) / schedule.steps)),
            )

        if plan.complete:
            train(views, schedule.steps, plan.seed)
            return views
        half = (schedule.steps + 1) // 2
        train(ignoring_lookalikes(self.network, views, taught), half, plan.seed)
        marked = with_detections(self._newest_finds, views, self.sure, self.possible)
        train(marked, half, plan.seed + 1)
        return marked

    @abstractmethod
    def _fit_newest(
        self,
        views: Sequence[CachedView],
        sampler: BalancedSampler,
        schedule: Schedule,
        crop: int,
        seed: int,
        on_step: Callable[[], object],
    ) -> None: ...

    @abstractmethod
    def _newest_finds(self, view: CachedView, least: float) -> tuple[Tensor, Tensor, Tensor]:
        """The boxes, scores and classes that the new part finds."""
