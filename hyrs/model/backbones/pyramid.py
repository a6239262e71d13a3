"""The paper's backbone: a CNN with a feature pyramid, trained end to end."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from hyrs.config.backbones import PyramidConfig
from hyrs.data.imagery.tiling import Block
from hyrs.model.backbones.base import Backbone, Features, Memo
from hyrs.model.backbones.trunks import check_shape, timm_model


class Pyramid(Backbone):
    def __init__(self, config: PyramidConfig) -> None:
        super().__init__()
        from torchvision.ops import FeaturePyramidNetwork

        self.config = config
        self.body = body = self._body(pretrained=False)
        self.strides: list[int] = body.feature_info.reduction()
        check_shape(config, widths=tuple(body.feature_info.channels()))
        self.pyramid = FeaturePyramidNetwork(list(config.widths), config.channels)
        self.pixel_mean = nn.Buffer(255 * torch.tensor(body.pretrained_cfg["mean"]))
        self.pixel_std = nn.Buffer(255 * torch.tensor(body.pretrained_cfg["std"]))
        self.stride = self.strides[0]
        self.channels = self.appearance_channels = self.component_channels = config.channels

    def forward(
        self,
        pixels: np.ndarray,
        low_precision: bool = True,
        block: Block | None = None,
        memo: Memo | None = None,
    ) -> Features:
        image = torch.tensor(pixels, device=self.pixel_mean.device)
        image = (image - self.pixel_mean) / self.pixel_std
        below, beside = (-side % self.strides[-1] for side in pixels.shape[:2])
        padded = F.pad(image, (0, 0, 0, beside, 0, below))[None].permute(0, 3, 1, 2)
        levels = self.pyramid(dict(zip(map(str, self.strides), self.body(padded), strict=True)))
        return Features(pixels, dict(zip(self.strides, levels.values(), strict=True)))

    def prepare(self, images: Iterable[np.ndarray]) -> None:
        self.body.load_state_dict(self._body(pretrained=True).state_dict())

    def _body(self, pretrained: bool) -> Any:
        from timm.layers.norm_act import freeze_batch_norm_2d

        body = timm_model(self.config, pretrained, features_only=True, out_indices=self.config.taps)
        # Images pass one at a time, which is too few to estimate batch statistics from.
        return freeze_batch_norm_2d(body)
