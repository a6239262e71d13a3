"""All that decides a model's output, beside its weights."""

from dataclasses import dataclass, field, replace
from typing import Any

from hyrs.config.backbones import DINOV2_SMALL, BackboneConfig
from hyrs.config.proposals import DenseConfig, SourceConfig
from hyrs.config.schema import Count, Positive, Share, Size, Weight
from hyrs.rules import Rules

FULL = "full"
BEFORE = "before"  # The parent model's head, kept as it was.


@dataclass(frozen=True)
class Variant:
    """Which parts of the paper a head was trained with."""

    title: str
    dol: bool = True
    hul: bool = True
    hml: bool = True  # Has an effect only when classes are added.


VARIANTS = {
    "base": Variant("Base model", dol=False, hul=False),
    "dol": Variant("DOL only", hul=False),
    "hul": Variant("HUL only", dol=False),
    BEFORE: Variant("Before the increment"),
    "no-hml": Variant("Without HML", hml=False),
    FULL: Variant("HyRS"),
}


@dataclass(frozen=True)
class HeadConfig:
    stages: Size = 1
    channels: Size = 64  # Of the samples taken inside a box.
    dynamic_channels: Size = 16
    width: Size = 160
    hidden: Size = 320
    attention_heads: Count = 0
    context: Positive = 1.3  # The sampled area, as a multiple of the box's sides.
    embedding: Size = 32
    curvature: Positive = 0.1
    grid: Size = 7  # Samples a side of a box.
    cells_per_box: Positive = 14  # A box is read from the level where it spans about this many.
    box_step: Positive = 0.2  # Scales a stage's correction of a box.

    def __post_init__(self) -> None:
        if self.attention_heads and self.width % self.attention_heads:
            raise ValueError("width must be a multiple of attention_heads")


@dataclass(frozen=True)
class Objective:
    """The weights and temperatures of the losses. Equation numbers are the paper's."""

    lambda_cls: Weight = 2  # Eq. 24.
    lambda_box: Weight = 2
    lambda_giou: Weight = 2  # Against L1, within a box loss.
    lambda_obj: Weight = 1  # Eq. 25.
    lambda_dec: Weight = 1
    lambda_hul: Weight = 2
    lambda_boundary: Weight = 1
    tau_rho: Share = 0.4  # Eq. 19.
    tau_known: Share = 0.8
    beta: Positive = 10
    lambda_hml: Weight = 10  # Eq. 26.
    tau_m: Positive = 2
    tau_h: Positive = 1
    lambda_keep: Weight = 20  # Of the change that a lesson makes to the old outputs.
    lambda_background: Weight = 0.5  # Of the dense proposer's points that lie on no object.
    lambda_centred: Weight = 2  # Of its centredness.


@dataclass(frozen=True)
class OutputConfig:
    """Which proposals a run keeps, and how it describes them."""

    min_side: Weight = 6  # Pixels of a proposal that must lie inside the image, each way.
    min_valid: Share = 0.6  # The share of its pixels that must hold data.
    min_class_score: Share = 0.002  # A lower one is stored as 0.
    appearance_context: Positive = 0.75  # The middle of a box that gives its appearance.
    twin_size: Share = 0.3  # The least ratio of two twins' areas.
    twin_overlap: Share = 0.15  # Their greatest IoU.
    twin_sharpness: Weight = 4  # The power of the cosine between their appearances.


@dataclass(frozen=True)
class ScaleConfig:
    """How a scene's resolution, as a multiple of the model's, sets the scales of its search."""

    familiar: tuple[Positive, Positive] = (0.7, 2.5)  # Between these, its own size is enough.
    finest: Positive = 5  # Pixels finer than the model's by more than this show no further object.
    enlarged: Positive = 2  # The second scale for coarser pixels, and for crowds.

    # Where one scale would do, what it finds may call for another. A 0 switches each off.
    handover: Weight = 0  # Pixels. A coarser scale reports only what is larger at the finer one.
    reduced: Share = 0  # The further scale where something is that large.
    crowd: Count = 0  # So many small objects whose boxes overlap are also searched enlarged.
    crowded_size: Positive = 50  # Pixels.
    likely: Share = 0.3  # The score from which a box counts for these rules.


@dataclass(frozen=True)
class ClassScale:
    """The magnification at which a class was taught."""

    name: str
    scale: Positive
    resolution: Positive | None = None  # Metres a pixel of the images that `scale` is meant for.


@dataclass(frozen=True)
class RejectionConfig:
    """How many boxes the model keeps that a user called no object, and that they did name."""

    rejected: Count = 0
    accepted: Count = 0
    likeness: Share = 0.88  # The cosine of two appearances above which they are the same thing.
    size_ratio: Positive = 1.5


@dataclass(frozen=True, kw_only=True)
class Design:
    """What a recipe chooses, and the model keeps."""

    backbone: BackboneConfig = DINOV2_SMALL
    proposals: SourceConfig = field(default_factory=DenseConfig)
    head: HeadConfig = field(default_factory=HeadConfig)
    losses: Objective = field(default_factory=Objective)
    output: OutputConfig = field(default_factory=OutputConfig)
    scales: ScaleConfig = field(default_factory=ScaleConfig)
    rules: Rules = field(default_factory=Rules)


@dataclass(frozen=True)
class ModelConfig(Design):
    classes: tuple[str, ...]
    recipe: str = "fast"
    variants: tuple[str, ...] = (FULL,)
    new_classes: tuple[str, ...] = ()  # Those that the latest increment added.
    lessons: Count = 0  # From the first lesson on, each head has an adapter.
    resolution: Positive | None = None  # Metres a pixel of the training images, if that is known.
    class_scales: tuple[ClassScale, ...] = ()
    rejections: RejectionConfig = field(default_factory=RejectionConfig)
    training: dict[str, Any] = field(default_factory=dict)  # How it was made, for the record.

    def grown(self, taught: tuple[str, ...], variants: tuple[str, ...]) -> "ModelConfig":
        """With outputs for these classes, of which some may be known already."""
        new = tuple(name for name in taught if name not in self.classes)
        return replace(
            self,
            classes=self.classes + new,
            new_classes=new,
            variants=variants,
            proposals=self.proposals.grown(taught),
        )
