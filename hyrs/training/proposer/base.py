"""How a source of proposals learns."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from hyrs.model.network import Network
from hyrs.training.incremental.plan import LessonPlan
from hyrs.training.loop import Schedule
from hyrs.training.views.cached import CachedView


class SourceTrainer:
    """Trains `network.proposer` in place. This one suits a source that has nothing to learn.

    Each method returns the views that the head then learns from, with any boxes that it added.
    """

    teaching: ClassVar[Schedule] = Schedule(400, 3e-3, 0.05, batch=8, warmup=10)  # From few labels.
    usual_cut: ClassVar[float] = 0.45  # The best threshold for most classes that it is so taught.

    def __init__(self, network: Network) -> None:
        self.network = network

    def first_task(
        self,
        views: Sequence[CachedView],
        schedule: Schedule,
        crop: int,
        self_trainings: int,
        seed: int,
        checkpoints: Path,
    ) -> Sequence[CachedView]:
        return views

    def lesson(
        self,
        views: Sequence[CachedView],
        taught: list[int],
        plan: LessonPlan,
        progress: Callable[[float], object],
    ) -> Sequence[CachedView]:
        """The source has just been grown for the classes in `taught`."""
        return views
