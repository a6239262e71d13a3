"""From pixels to one feature map: frozen DINOv2 on windows, stitched and standardised."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.model.dinov2 import STRIDE, TAPS, WIDTH, WINDOW, Dinov2

REACH = 3  # A cell is compared with its neighbours up to this many cells away.
APPEARANCE = len(TAPS) * WIDTH
SIMILARITY = len(TAPS) * (2 * REACH + 1) ** 2
WINDOWS_PER_BATCH = 8
SIMILARITY_GAIN = 4  # Brings cosines to about the spread of the standardised channels.


class Backbone(nn.Module):
    """Only the channel statistics belong to a model; DINOv2 is shared by all of them."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(APPEARANCE))
        self.register_buffer("std", torch.ones(APPEARANCE))

    @torch.no_grad()
    def forward(self, pixels: np.ndarray, tuned: bool = True) -> Tensor:
        """uint8 [height, width, 3] -> [rows, columns, APPEARANCE + SIMILARITY]."""
        appearance = self._stitch(pixels, tuned).sub_(self.mean).div_(self.std)
        similarity = [neighbour_similarity(tap) for tap in appearance.chunk(len(TAPS), dim=-1)]
        return torch.cat([appearance, SIMILARITY_GAIN * torch.cat(similarity, dim=-1)], dim=-1)

    @torch.no_grad()
    def calibrate(self, images: Iterable[np.ndarray]) -> None:
        """Set the statistics that give each channel zero mean and unit variance."""
        cells = torch.cat([self._stitch(p, True).flatten(0, 1)[::7].clone() for p in images])
        self.mean, self.std = cells.mean(dim=0), cells.std(dim=0).clamp_min(1e-3)

    def _stitch(self, pixels: np.ndarray, tuned: bool) -> Tensor:
        """Attention costs the square of a window's cells, so windows are run independently."""
        rows, columns = (math.ceil(side / STRIDE) for side in pixels.shape[:2])
        down, across = math.ceil(rows / WINDOW), math.ceil(columns / WINDOW)
        tall, wide = math.ceil(rows / down), math.ceil(columns / across)
        below = down * tall * STRIDE - pixels.shape[0]
        beside = across * wide * STRIDE - pixels.shape[1]
        padded = torch.from_numpy(np.pad(pixels, ((0, below), (0, beside), (0, 0)), "edge"))
        windows = padded.reshape(down, tall * STRIDE, across, wide * STRIDE, 3).transpose(1, 2)
        device = self.mean.device
        encode = _encoder(device, tuned)
        batches = windows.flatten(0, 1).contiguous().to(device).split(WINDOWS_PER_BATCH)
        cells = torch.cat([encode(batch).float() for batch in batches])
        grid = cells.view(down, across, tall, wide, -1).transpose(1, 2)
        return grid.reshape(down * tall, across * wide, -1)[:rows, :columns]


def neighbour_similarity(features: Tensor) -> Tensor:
    """Cosine of each cell with its 7 x 7 neighbours: [rows, columns, C] -> [rows, columns, 49].

    It shows where things end without showing what they are. Outside the map it is 0.
    """
    rows, columns, channels = features.shape
    side, run = 2 * REACH + 1, 16
    # In the padded, flattened map a neighbour lies at a fixed offset, so a run of cells meets
    # one row of its neighbours in a single matrix product.
    pitch = math.ceil((columns + 2 * REACH) / run) * run
    padding = (0, 0, REACH, pitch - columns - REACH, REACH, REACH + 1)
    flat = F.pad(F.normalize(features, dim=-1), padding).flatten(0, 1)
    cells = flat[REACH * pitch + REACH :][: rows * pitch].view(-1, run, channels)
    similarity = []
    for row in range(side):
        neighbours = flat[row * pitch :].unfold(0, run + 2 * REACH, run)[: len(cells)]
        products = (cells @ neighbours).unfold(2, side, 1)  # [runs, run, run, side]
        similarity.append(products.diagonal(dim1=1, dim2=2).transpose(1, 2))
    return torch.cat(similarity, dim=-1).view(rows, pitch, -1)[:, :columns].float()


@cache
def _encoder(device: torch.device, tuned: bool) -> Callable[[Tensor], Tensor]:
    if tuned and device.type == "cpu":
        from hyrs.model.cpu_graph import run_dinov2  # A GPU box needs no OpenVINO.

        return run_dinov2
    return Dinov2().to(device)
