"""The settings of each kind of backbone."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hyrs.config.schema import BY_KIND, Count, Positive, Size

Components = Annotated[int, Field(ge=64)]  # A run keeps the first 64 as a box's appearance.


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """A timm model, and the grid on which a scene is cut for it."""

    frozen: ClassVar[bool]  # If so, its features can be cached, and a lesson needs no old image.

    repository: str  # On the Hugging Face Hub, as timm/ARCHITECTURE.TAG.
    revision: str
    taps: tuple[Count, ...]  # The blocks of a transformer, or the levels of a CNN, that are read.
    widths: tuple[Size, ...]  # The channels of each tap.
    stride: Size  # Pixels a side of a cell.
    window: Size  # The most cells a side of a window.
    block: Size = 4  # Windows a side of the part of a scene that is in memory at once.

    def __post_init__(self) -> None:
        if not self.taps or len(self.taps) != len(self.widths):
            raise ValueError("give one or more taps, and a width for each")

    @property
    def architecture(self) -> str:
        return self.repository.rpartition("/")[2].partition(".")[0]


@dataclass(frozen=True, kw_only=True)
class FrozenConfig(Pretrained):
    """One map: the taps side by side, then each cell's similarity to its neighbours in each."""

    frozen: ClassVar[bool] = True

    kind: Literal["vit", "cnn"]
    reach: Count = 3  # A cell is compared with its neighbours up to this many cells away.
    similarity_gain: Positive = 4  # Brings cosines to about the spread of the other channels.
    components: Components = 128  # Principal components of the appearance channels.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.components > sum(self.widths):
            raise ValueError("components must be at most the sum of the widths")


@dataclass(frozen=True, kw_only=True)
class PyramidConfig(Pretrained):
    """A CNN with a feature pyramid, trained end to end."""

    frozen: ClassVar[bool] = False

    kind: Literal["pyramid"] = "pyramid"
    channels: Components = 256


BackboneConfig = Annotated[FrozenConfig | PyramidConfig, BY_KIND]

DINOV2_SMALL = FrozenConfig(
    kind="vit",
    repository="timm/vit_small_patch14_dinov2.lvd142m",
    revision="4610ca143709d58a633b6397a74412c2c3842454",
    taps=(3, 6, 9),
    widths=(384, 384, 384),
    stride=14,
    window=24,
)
RESNET50_PYRAMID = PyramidConfig(
    repository="timm/resnet50.a1_in1k",
    revision="767268603ca0cb0bfe326fa87277f19c419566ef",
    taps=(1, 2, 3, 4),
    widths=(256, 512, 1024, 2048),
    stride=32,
    window=11,
    block=2,  # Its maps are large.
)
BACKBONES: dict[str, BackboneConfig] = {
    "dinov2-small": DINOV2_SMALL,
    "dinov2-base": FrozenConfig(
        kind="vit",
        repository="timm/vit_base_patch14_dinov2.lvd142m",
        revision="4685c99dabffe5affac90bd99dbffd25801ae58d",
        taps=(3, 6, 9),
        widths=(768, 768, 768),
        stride=14,
        window=24,
    ),
    "resnet18": FrozenConfig(
        kind="cnn",
        repository="timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        taps=(2, 3),
        widths=(128, 256),
        stride=16,
        window=21,
    ),
    "resnet50-pyramid": RESNET50_PYRAMID,
}
