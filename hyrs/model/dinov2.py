"""The first nine blocks of DINOv2 ViT-S/14, on a batch of equal windows."""

import torch
from torch import Tensor, nn

from hyrs.data.imagery.tiling import STRIDE, WINDOW
from hyrs.model.hub import fetch_weights

ARCHITECTURE = "vit_small_patch14_dinov2"
REPOSITORY = f"timm/{ARCHITECTURE}.lvd142m"
REVISION = "4610ca143709d58a633b6397a74412c2c3842454"

TAPS = (3, 6, 9)  # The blocks whose outputs are the features.
WIDTH = 384


class Dinov2(nn.Module):
    positions: Tensor
    class_token: Tensor
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self) -> None:
        super().__init__()
        import timm  # Seconds to import, and not needed once the CPU graph is cached.

        vit = timm.create_model(
            ARCHITECTURE,
            pretrained=True,
            pretrained_cfg_overlay={"file": fetch_weights(REPOSITORY, REVISION)},
            img_size=WINDOW * STRIDE,  # timm resamples the position embedding to fit.
        )
        self.embed = vit.get_submodule("patch_embed.proj")
        self.blocks = nn.ModuleList(list(vit.get_submodule("blocks").children())[: TAPS[-1]])
        self.norm = vit.get_submodule("norm")
        positions = vit.get_parameter("pos_embed").detach()
        class_token = vit.get_parameter("cls_token").detach()
        self.register_buffer("class_token", class_token + positions[:, :1])
        self.register_buffer("positions", positions[:, 1:].reshape(1, WINDOW, WINDOW, WIDTH))
        self.register_buffer("pixel_mean", 255 * torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN))
        self.register_buffer("pixel_std", 255 * torch.tensor(timm.data.IMAGENET_DEFAULT_STD))
        self.eval().requires_grad_(False)

    def forward(self, windows: Tensor) -> Tensor:
        """uint8 [windows, height, width, 3] -> [windows, cells, taps * WIDTH]."""
        pixels = (windows.float() - self.pixel_mean) / self.pixel_std
        cells = self.embed(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        cells = cells + self.positions[:, : cells.shape[1], : cells.shape[2]]
        tokens = torch.cat(
            [self.class_token.expand(cells.shape[0], -1, -1), cells.flatten(1, 2)], 1
        )
        taps = []
        for depth, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if depth in TAPS:
                taps.append(self.norm(tokens[:, 1:]))
        return torch.cat(taps, dim=-1)
