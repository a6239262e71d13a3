"""Cut a scene into blocks that fit in memory, so that no result depends on where they meet.

The backbone's windows form one grid over the whole scene. A block is a rectangle of
them, read with a ring of one more window, which is further than anything after the backbone
looks. Each proposal belongs to the one block whose core holds its cell.
"""

import math
from dataclasses import dataclass
from itertools import product

from hyrs.config.backbones import Pretrained
from hyrs.data.imagery.scene import Size, Window

REGION = 5  # Blocks a side of a region: the unit that is cached, or sent to another machine.


@dataclass(frozen=True)
class Block:
    """In the pixels of the rescaled scene."""

    core: Window
    extent: Window  # The core and its ring.
    window: Size  # Of one of the backbone's windows.

    @classmethod
    def whole(cls, size: Size, grid: Pretrained) -> "Block":
        return cls((0, 0, *size), (0, 0, *size), _window(size, grid))


def _window(size: Size, grid: Pretrained) -> Size:
    """Windows are all alike, and as few as possible."""
    cells = (math.ceil(pixels / grid.stride) for pixels in size)
    wide, tall = (grid.stride * math.ceil(n / math.ceil(n / grid.window)) for n in cells)
    return wide, tall


def regions(size: Size, grid: Pretrained) -> list[list[Block]]:
    """Every block, in reading order within its region."""
    window = _window(size, grid)
    columns, rows = (_spans(*axis, grid.block) for axis in zip(size, window, strict=True))
    return [
        [
            Block((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3]), window)
            for y, x in product(rows[top : top + REGION], columns[left : left + REGION])
        ]
        for top, left in product(range(0, len(rows), REGION), range(0, len(columns), REGION))
    ]


def _spans(pixels: int, window: int, block: int) -> list[tuple[int, int, int, int]]:
    """Along one axis: each core's start and end, then those of the core with its ring."""
    step = pixels if pixels <= (block + 2) * window else block * window
    return [
        (at, min(pixels, at + step), max(0, at - window), min(pixels, at + step + window))
        for at in range(0, pixels, step)
    ]
