"""What a backbone is to the rest of HyRS."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from hyrs.data.imagery.tiling import Block

FeatureMaps = dict[int, Tensor]  # Stride -> [1, channels, rows, columns], finest first.
Memo = dict[tuple[int, int, Hashable], Tensor]  # By a window's left, its top, and who encoded it.


@dataclass(frozen=True)
class Features:
    """One image, and what a backbone makes of it."""

    pixels: np.ndarray  # uint8 [height, width, 3]
    maps: FeatureMaps

    @classmethod
    def of_cells(cls, pixels: np.ndarray, cells: Tensor, stride: int) -> "Features":
        return cls(pixels, {stride: cells[None].permute(0, 3, 1, 2)})

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def cells(self) -> Tensor:
        """The finest map, as [rows, columns, channels]."""
        return next(iter(self.maps.values()))[0].permute(1, 2, 0)


class Backbone(nn.Module, ABC):
    stride: int  # Of the finest map.
    channels: int  # Of each map.
    appearance_channels: int  # The first so many say what a thing is; the rest, where it ends.
    component_channels: int  # What `components` gives.

    @abstractmethod
    def forward(
        self,
        pixels: np.ndarray,
        low_precision: bool = True,
        block: Block | None = None,
        memo: Memo | None = None,
    ) -> Features:
        """`block` says where the pixels lie in a scene, and `memo` keeps work for later blocks."""

    def prepare(self, images: Iterable[np.ndarray]) -> None:
        """Take on the starting weights of a new model, which will be trained on such images."""

    def components(self, cells: Tensor) -> Tensor:
        """[..., channels] -> [..., component_channels]: a short description of a cell's look."""
        return cells
