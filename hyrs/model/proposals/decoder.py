"""A decoder reads the backbone's cells together with the pixels, and gives a box at each point."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.proposals import GeneralConfig
from hyrs.model.boxes import around
from hyrs.model.proposals.dense import Dense, cell_points

GREY = 115  # Of a typical image. It fills what a crop lacks.


@dataclass(frozen=True)
class Decoded:
    cells: Tensor  # [batch, width, rows, columns]: what things are.
    points: Tensor  # [batch, fine width, 2 * rows, 2 * columns]: where they end.


class Convolution(nn.Module):
    """Its kernel is stored as a matrix, which is the form that Muon optimises."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, dilation: int = 1) -> None:
        super().__init__()
        self.side, self.dilation = side, dilation
        self.weight = nn.Linear(side * side * inputs, outputs).weight

    def forward(self, maps: Tensor) -> Tensor:
        kernel = self.weight.unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)
        padding = self.dilation * (self.side // 2)
        return F.conv2d(maps, kernel, padding=padding, dilation=self.dilation)


class Decoder(nn.Module):
    def __init__(self, channels: int, stride: int, config: GeneralConfig) -> None:
        super().__init__()
        width, fine, thin = config.width, config.fine_width, config.fine_width // 2
        self.reduce = nn.Linear(channels, width)
        self.blocks = nn.ModuleList(_block(width, dilation) for dilation in config.dilations)
        self.norm = nn.BatchNorm2d(width)
        self.enlarge = Convolution(width, 4 * fine, side=1)
        # The backbone's cells are too coarse to part objects that lie a few pixels apart.
        self.look = nn.Sequential(
            nn.Conv2d(3, thin, stride // 2 + 4, stride // 2, padding=2, bias=False),
            nn.BatchNorm2d(thin),
            nn.ReLU(),
            Convolution(thin, fine),
        )
        self.fine_blocks = nn.ModuleList(_block(fine) for _ in range(config.fine_blocks))
        self.fine_norm = nn.BatchNorm2d(fine)

    def forward(self, cells: Tensor, pixels: Tensor) -> Decoded:
        """From [batch, rows, columns, channels], and uint8 [batch, height, width, 3]."""
        hidden = self.reduce(cells).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        coarse = F.relu(self.norm(hidden))
        image = pixels.to(coarse.dtype).sub_(GREY).div_(55).permute(0, 3, 1, 2)
        hidden = F.pixel_shuffle(self.enlarge(coarse), 2) + self.look(image)
        for block in self.fine_blocks:
            hidden = hidden + block(hidden)
        return Decoded(coarse, F.relu(self.fine_norm(hidden)))


class Output(nn.Module):
    """A box and some scores at each point. Each is a row of its own, the box's four first."""

    def __init__(self, scores: int, stride: int, config: GeneralConfig) -> None:
        super().__init__()
        self.stride, self.config = stride, config
        self.of_point = nn.Linear(config.fine_width, 4 + scores)
        self.of_cell = nn.Linear(config.width, scores, bias=False)
        with torch.no_grad():
            self.of_point.weight[:4], self.of_point.bias[:4], self.of_point.bias[4:] = 0, 0, -2
            self.of_point.weight *= 0.3
            self.of_cell.weight *= 0.1

    def forward(self, decoded: Decoded) -> Dense:
        of_cell = self.of_cell(decoded.cells.permute(0, 2, 3, 1)).float().permute(0, 3, 1, 2)
        of_cell = F.interpolate(of_cell, scale_factor=2, mode="bilinear").permute(0, 2, 3, 1)
        with torch.autocast(of_cell.device.type, enabled=False):
            of_point = self.of_point(decoded.points.permute(0, 2, 3, 1).float()).flatten(1, 2)
        rows, columns = decoded.cells.shape[2:]
        points = cell_points(rows, columns, self.stride).to(of_point.device)
        size = self.config.anchor * self.stride * of_point[..., 2:4].clamp(-3, 3.5).exp()
        # In units of the box, so that a large object is no harder to centre than a small one.
        centre = points + self.config.shift_step * of_point[..., :2] * size.detach()
        return Dense(around(centre, size), 2 * (of_point[..., 4:] + of_cell.flatten(1, 2)))

    @torch.no_grad()
    def start_as(self, score: int, sources: list[tuple["Output", int]]) -> None:
        """Let one score be the mean of some scores of other outputs, and the box the first's."""
        for name, first in (("of_point.weight", 4), ("of_point.bias", 4), ("of_cell.weight", 0)):
            mine = self.get_parameter(name)
            theirs = [output.get_parameter(name)[first + row] for output, row in sources]
            mine[first + score] = torch.stack(theirs).mean(dim=0)
            mine[:first] = sources[0][0].get_parameter(name)[:first]


def _block(width: int, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), Convolution(width, width, 3, dilation))
