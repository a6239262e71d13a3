"""The two recipes. They share the head, the matcher, the losses and the loop."""

import math
from dataclasses import dataclass, field, replace

from hyrs.config import HeadConfig
from hyrs.training.loop import Schedule
from hyrs.training.objective import Objective
from hyrs.training.views import ViewSpec


@dataclass(frozen=True)
class Schedules:
    proposer: Schedule | None
    head: Schedule


@dataclass(frozen=True)
class Recipe:
    name: str
    head: HeadConfig
    views: tuple[ViewSpec, ...]
    random_boxes: int
    base: Schedules
    increment: Schedules
    objective: Objective = field(default_factory=Objective)
    epochs: int | None = None  # If set, it decides the head's steps.

    def schedules(self, incremental: bool, images: int, steps: int | None) -> Schedules:
        """`steps` overrides the length of every stage."""
        chosen = self.increment if incremental else self.base
        proposer, head = chosen.proposer, chosen.head
        if self.epochs:
            head = replace(head, steps=math.ceil(self.epochs * images / head.batch))
        if steps:
            proposer, head = proposer and replace(proposer, steps=steps), replace(head, steps=steps)
        return Schedules(proposer, head)


FAST = Recipe(
    "fast",
    HeadConfig(),
    views=(
        ViewSpec(),
        ViewSpec((0.7, 0.9), augment=True, shapes_per_megapixel=16),
        ViewSpec((0.5, 0.7), augment=True, shapes_per_megapixel=16),
        ViewSpec((0.9, 1.3), augment=True, max_side=672, shapes_per_megapixel=36),
        ViewSpec((0.28, 0.45), augment=True, max_side=448, once=True),
        ViewSpec((0.6, 1.0), True, max_side=336, shapes_per_megapixel=60, crowded=True, once=True),
    ),
    random_boxes=16,
    base=Schedules(
        Schedule(2000, 2e-3, 0.05, batch=8, warmup=50), Schedule(2000, 1.5e-3, 0.05, batch=2)
    ),
    increment=Schedules(
        Schedule(2400, 3e-3, 0.05, batch=8, warmup=20), Schedule(600, 2e-3, 0.05, 256, warmup=20)
    ),
)

_PAPER_SCHEDULES = Schedules(None, Schedule(0, 3e-5, 1e-4, batch=8, warmup=33, cosine=False))
PAPER = Recipe(
    "paper",
    HeadConfig(
        stages=6,
        channels=256,
        dynamic_channels=64,
        width=256,
        hidden=2048,
        attention_heads=8,
        context=1,
    ),
    views=(ViewSpec((0.8, 1.2), augment=True, max_side=1024),),
    random_boxes=500,
    base=_PAPER_SCHEDULES,
    increment=_PAPER_SCHEDULES,
    epochs=30,
)

RECIPES = {recipe.name: recipe for recipe in (FAST, PAPER)}
