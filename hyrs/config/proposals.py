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
class GeneralConfig(Source):
    kind: Literal["general"] = "general"
    head_share: Share = 0.2
    twin_reach: Count = 0

    decoders: tuple[
        tuple[str, ...], ...
    ] = ()  # The classes of the first task, then of each lesson.
    groups: tuple[str, ...] = ()  # Classes whose boxes hold other objects, which have no labels.
    width: Size = 128
    dilations: tuple[Size, ...] = (1, 2, 4, 1)
    fine_width: Size = 64  # Of the branch that reads the pixels, at half the backbone's stride.
    fine_blocks: Count = 2
    anchor: Positive = 3  # Cells a side of the box that a point predicts at first.
    shift_step: Positive = 0.3  # The box's sides by which a unit of output moves it.

    min_class_score: Share = 0.08
    min_objectness: Share = 0.2
    peak_share: Share = 0.9  # A point must score this share of its best neighbour.
    nms: Share = 0.5
    same_box: Share = 0.7  # Above this IoU, the boxes of two outputs are one proposal.
    agreement_power: Weight = 2  # Of the IoU by which a point's scores count for another box.
    home_reach: Size = 10  # Cells each way over which the ground is compared with a lesson's.
    home_cut: Share = 0.35  # From 0, the general model's images, to 1, the lesson's.
    claim: Positive = 0.35  # There, this score of a lesson's class silences the older classes.

    def grown(self, taught: tuple[str, ...]) -> Self:
        return replace(self, decoders=(*self.decoders, taught)) if taught else self

    def untaught(self) -> Self:
        return replace(self, decoders=())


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


SourceConfig = Annotated[DenseConfig | GeneralConfig | RandomConfig, BY_KIND]
