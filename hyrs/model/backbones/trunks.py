"""Pretrained timm models, cut after their last tap.

Each takes uint8 [windows, height, width, 3] to [windows, cells, the sum of the taps' widths].
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.backbones import FrozenConfig, Pretrained
from hyrs.model.hub import BackboneError, fetch_weights


def timm_model(config: Pretrained, pretrained: bool = True, **options: Any) -> Any:
    import timm  # Seconds to import, and not needed once the CPU graph is cached.

    if not timm.is_model(config.architecture):
        raise BackboneError(f"timm has no architecture {config.architecture}.")
    file = {"file": fetch_weights(config.repository, config.revision)} if pretrained else {}
    tag = config.repository.rpartition("/")[2]
    try:
        return timm.create_model(tag, pretrained, pretrained_cfg_overlay=file, **options)
    except (TypeError, IndexError, RuntimeError) as error:
        raise BackboneError(f"{config.repository} cannot be read as set: {error}") from error


def check_shape(config: Pretrained, **actual: object) -> None:
    for name, value in actual.items():
        if getattr(config, name) != value:
            raise BackboneError(f"With these taps, {config.repository} needs {name} = {value}.")


class Trunk(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.pixel_mean = nn.Buffer(255 * torch.tensor(model.pretrained_cfg["mean"]))
        self.pixel_std = nn.Buffer(255 * torch.tensor(model.pretrained_cfg["std"]))

    def standardised(self, windows: Tensor) -> Tensor:
        return ((windows.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)


class Transformer(Trunk):
    """A ViT with one class token and learned positions, such as DINOv2."""

    def __init__(self, config: FrozenConfig) -> None:
        side = config.window
        vit = timm_model(config, img_size=side * config.stride)  # timm resamples the positions.
        super().__init__(vit)
        widths = (vit.embed_dim,) * len({tap for tap in config.taps if 0 < tap <= len(vit.blocks)})
        check_shape(config, stride=vit.patch_embed.patch_size[0], widths=widths)
        if vit.num_prefix_tokens != 1 or vit.no_embed_class:
            raise BackboneError(f"{config.repository} is not a ViT with just a class token.")
        self.taps = config.taps
        self.embed, self.norm = vit.patch_embed.proj, vit.norm
        self.blocks = nn.ModuleList(vit.blocks[: max(config.taps)])
        positions = vit.pos_embed.detach()
        self.class_token = nn.Buffer(vit.cls_token.detach() + positions[:, :1])
        self.positions = nn.Buffer(positions[:, 1:].reshape(1, side, side, -1))

    def forward(self, windows: Tensor) -> Tensor:
        cells = self.embed(self.standardised(windows)).permute(0, 2, 3, 1)
        cells = cells + self.positions[:, : cells.shape[1], : cells.shape[2]]
        first = self.class_token.expand(cells.shape[0], -1, -1)
        tokens, taps = torch.cat([first, cells.flatten(1, 2)], dim=1), []
        for depth, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if depth in self.taps:
                taps.append(self.norm(tokens[:, 1:]))
        return torch.cat(taps, dim=-1)


class Convolutional(Trunk):
    """Each finer level is averaged down to the stride of the last."""

    def __init__(self, config: FrozenConfig) -> None:
        body = timm_model(config, features_only=True, out_indices=config.taps)
        super().__init__(body)
        strides = body.feature_info.reduction()
        check_shape(config, stride=strides[-1], widths=tuple(body.feature_info.channels()))
        self.body, self.pools = body, [config.stride // stride for stride in strides]

    def forward(self, windows: Tensor) -> Tensor:
        levels = zip(self.body(self.standardised(windows)), self.pools, strict=True)
        cells = torch.cat([F.avg_pool2d(level, pool) for level, pool in levels], dim=1)
        return cells.flatten(2).transpose(1, 2)


def build_trunk(config: FrozenConfig) -> Trunk:
    trunk = {"vit": Transformer, "cnn": Convolutional}[config.kind](config)
    return trunk.eval().requires_grad_(False)
