"""The settings of one lesson."""

from dataclasses import dataclass

from hyrs.config import FULL
from hyrs.training.loop import Schedule


@dataclass(frozen=True)
class LessonPlan:
    classes: tuple[str, ...]  # Those that the proposer learns: the new ones, and any to improve.
    proposer: Schedule
    head: Schedule
    complete: bool  # Whether every object of those classes is labelled.
    crop: int = 14  # Cells a side of what the proposer trains on.
    variants: tuple[str, ...] = (FULL,)
    seed: int = 0
    even: bool = True  # Or else a class with fewer labels is drawn less often.
