"""From pixels to one feature map: a frozen trunk on windows, stitched and standardised."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.backbones import FrozenConfig
from hyrs.data.imagery.tiling import Block
from hyrs.model.backbones.base import Backbone, Features, Memo
from hyrs.model.backbones.encoder import encoder

Corner = tuple[int, int]


class FrozenBackbone(Backbone):
    """Only the channel statistics belong to a model. The trunk is shared by all that name it."""

    mean: Tensor
    std: Tensor
    basis: Tensor

    def __init__(self, config: FrozenConfig) -> None:
        super().__init__()
        self.config, self.stride = config, config.stride
        self.appearance_channels = width = sum(config.widths)
        self.channels = width + len(config.taps) * (2 * config.reach + 1) ** 2
        self.component_channels = config.components
        self.mean, self.std = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.basis = nn.Buffer(torch.eye(width, config.components))

    @torch.no_grad()
    def forward(
        self,
        pixels: np.ndarray,
        low_precision: bool = True,
        block: Block | None = None,
        memo: Memo | None = None,
    ) -> Features:
        config, cells = self.config, self._stitch(pixels, low_precision, block, memo)
        appearance, similarity = cells.tensor_split([self.appearance_channels], dim=-1)
        appearance.sub_(self.mean).div_(self.std)
        taps = appearance.split(list(config.widths), -1), similarity.chunk(len(config.taps), -1)
        for tap, target in zip(*taps, strict=True):
            target.copy_(config.similarity_gain * neighbour_similarity(tap, config.reach))
        return Features.of_cells(pixels, cells, self.stride)

    @torch.no_grad()
    def prepare(self, images: Iterable[np.ndarray]) -> None:
        """Set the statistics that give each channel zero mean and unit variance, and the basis."""
        maps = (self._stitch(pixels, True, None, None) for pixels in images)
        cells = torch.cat([m.flatten(0, 1)[::7, : self.appearance_channels].clone() for m in maps])
        self.mean, self.std = cells.mean(dim=0), cells.std(dim=0).clamp_min(1e-3)
        cells = cells.sub_(self.mean).div_(self.std).cpu()
        ascending = torch.linalg.eigh(cells.T @ cells)
        variances, axes = (v.flip(-1)[..., : self.component_channels] for v in ascending)
        # Half whitened: the first components would otherwise drown the finer ones.
        spread = (variances / len(cells)).clamp_min(0.1) ** 0.25
        self.basis = (axes / (1.5 * spread)).to(self.mean.device)

    def components(self, cells: Tensor) -> Tensor:
        return cells[..., : self.appearance_channels] @ self.basis

    def _stitch(
        self, pixels: np.ndarray, low_precision: bool, block: Block | None, memo: Memo | None
    ) -> Tensor:
        """Attention costs the square of a window's cells, so windows are run independently.

        The similarity channels are left unset.
        """
        (height, width), stride = pixels.shape[:2], self.stride
        block = block or Block.whole((width, height), self.config)
        (left, top), (wide, tall) = block.extent[:2], block.window
        padded = np.pad(pixels, ((0, -height % tall), (0, -width % wide), (0, 0)), "edge")
        corners = product(range(0, height, tall), range(0, width, wide))
        windows = {(left + x, top + y): padded[y : y + tall, x : x + wide] for y, x in corners}
        encoded = {} if memo is None else memo
        # Half precision, because a row of a region's windows waits in the memo for the next.
        precision = torch.float32 if memo is None else torch.float16
        self._encode(windows, encoded, low_precision, precision)
        cells = padded.shape[0] // stride, padded.shape[1] // stride
        features = self.mean.new_empty(*cells, self.channels)
        rows, columns = tall // stride, wide // stride
        for x, y in windows:
            corner = features[(y - top) // stride :, (x - left) // stride :]
            taps = encoded[x, y, self.config].view(rows, columns, -1)
            corner[:rows, :columns, : self.appearance_channels] = taps
        return features[: math.ceil(height / stride), : math.ceil(width / stride)]

    def _encode(
        self,
        windows: dict[Corner, np.ndarray],
        memo: Memo,
        low_precision: bool,
        precision: torch.dtype,
    ) -> None:
        """Add the windows that the memo lacks. Equal ones, such as empty ones, are run once."""
        equal: dict[bytes, list[Corner]] = {}
        for corner, window in windows.items():
            if (*corner, self.config) not in memo:
                equal.setdefault(window.tobytes(), []).append(corner)
        distinct = [windows[corners[0]] for corners in equal.values()]
        encoded = encoder(self.config, self.mean.device, low_precision)(distinct, precision)
        for corners, cells in zip(equal.values(), encoded, strict=True):
            memo.update({(*corner, self.config): cells for corner in corners})


def neighbour_similarity(features: Tensor, reach: int) -> Tensor:
    """Cosine of each cell with its neighbours: [rows, columns, (2 * reach + 1) ** 2].

    It shows where things end without showing what they are. Outside the map it is 0.
    """
    rows, columns, channels = features.shape
    side, run = 2 * reach + 1, 16
    # In the padded, flattened map a neighbour lies at a fixed offset, so a run of cells meets
    # one row of its neighbours in a single matrix product.
    pitch = math.ceil((columns + 2 * reach) / run) * run
    padding = (0, 0, reach, pitch - columns - reach, reach, reach + 1)
    flat = F.pad(F.normalize(features, dim=-1), padding).flatten(0, 1)
    cells = flat[reach * pitch + reach :][: rows * pitch].view(-1, run, channels)
    similarity = []
    for row in range(side):
        neighbours = flat[row * pitch :].unfold(0, run + 2 * reach, run)[: len(cells)]
        products = (cells @ neighbours).unfold(2, side, 1)  # [runs, run, run, side]
        similarity.append(products.diagonal(dim1=1, dim2=2).transpose(1, 2))
    return torch.cat(similarity, dim=-1).view(rows, pitch, -1)[:, :columns].float()
