"""The settings of each source of proposals."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

from hyrs.config.schema import BY_KIND, Count, Positive, Share, Size, Weight


@dataclass(frozen=True, kw_only=True)
class Source:
    learned: ClassVar[bool] = True  # Whether it has weights to train.

    head_share: Share  # The head's weight, against the source's, in the means of their outputs.
    twin_reach: Count  # Pixels each way in which a box's twin is sought. At most a window.

    def grown(self, taught: tuple[str, ...]) -> Self:
        """With outputs for these classes: those of a first task, or of a lesson."""
        return self

    def untaught(self) -> Self:
        """As it was before it was grown."""
        return self


@dataclass(frozen=True, kw_only=True)
class DenseConfig(Source):
    kind: Literal["dense"] = "dense"
    head_share: Share = 0.3
    twin_reach: Count = 170

    towers: tuple[tuple[str, ...], ...] = ()  # The classes of the first task, then of each lesson.
    known_width: Size = 96
    agnostic_width: Size = 64
    dilations: tuple[Size, ...] = (1, 2, 4, 1)
    anchor: Positive = 4  # Cells a side of the box that a point predicts at first.
    shift_step: Positive = 0.25  # The anchor's sides by which a unit of output moves the box.

    # Scores and not quotas, so that no proposal depends on the rest of a scene.
    min_class_score: Share = 0.05
    min_objectness: Share = 0.16
    peak_share: Share = 0.9  # A point must score this share of its best neighbour.
    nms: Share = 0.5
    same_object: Share = 0.5  # The IoU above which the class-agnostic towers mean the same thing.
    group_discount: Share = 0.7  # Of the larger box's objectness, where they do not.
    agreement_power: Weight = 2  # Of the IoU by which a point's scores count for another box.

    def grown(self, taught: tuple[str, ...]) -> Self:
        return replace(self, towers=(*self.towers, taught)) if taught else self

    def untaught(self) -> Self:
        return replace(self, towers=())


@dataclass(frozen=True, kw_only=True)
class RandomConfig(Source):
    learned: ClassVar[bool] = False

    kind: Literal["random"] = "random"
    head_share: Share = 1
    twin_reach: Count = 0

    count: Size = 500  # For each 800 x 800 px.
    smallest: Positive = 16  # Pixels, as the root of a box's area.
    largest: Positive = 400
    aspect: Positive = 3  # The most that one side may be of the other.


SourceConfig = Annotated[DenseConfig | RandomConfig, BY_KIND]
