"""The paper's backbone: ResNet-50 with a feature pyramid, trained end to end."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from hyrs.model.dynamic import FeatureMaps
from hyrs.model.hub import fetch_weights

REPOSITORY = "timm/resnet50.a1_in1k"
REVISION = "767268603ca0cb0bfe326fa87277f19c419566ef"
STRIDES = (4, 8, 16, 32)
CHANNELS = 256


class ResnetPyramid(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        import timm
        from torchvision.ops import FeaturePyramidNetwork

        self.body = timm.create_model(
            "resnet50",
            pretrained=pretrained,
            pretrained_cfg_overlay={"file": fetch_weights(REPOSITORY, REVISION)}
            if pretrained
            else {},
            features_only=True,
            out_indices=(1, 2, 3, 4),
        )
        # Images pass one at a time, which is too few to estimate batch statistics from.
        timm.layers.norm_act.freeze_batch_norm_2d(self.body)
        self.pyramid = FeaturePyramidNetwork([256, 512, 1024, 2048], CHANNELS)
        self.pixel_mean = nn.Buffer(255 * torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN))
        self.pixel_std = nn.Buffer(255 * torch.tensor(timm.data.IMAGENET_DEFAULT_STD))

    def forward(self, pixels: np.ndarray) -> FeatureMaps:
        image = (
            torch.tensor(pixels, device=self.pixel_mean.device) - self.pixel_mean
        ) / self.pixel_std
        below, beside = (-side % STRIDES[-1] for side in pixels.shape[:2])
        padded = F.pad(image, (0, 0, 0, beside, 0, below))[None].permute(0, 3, 1, 2)
        levels = self.pyramid(dict(zip(map(str, STRIDES), self.body(padded), strict=True)))
        return dict(zip(STRIDES, levels.values(), strict=True))
