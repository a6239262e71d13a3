"""From pixels to one feature map: frozen DINOv2 on windows, stitched and standardised."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.data.imagery.tiling import STRIDE, Block
from hyrs.model.dinov2 import TAPS, WIDTH
from hyrs.model.encoder import encoder

REACH = 3  # A cell is compared with its neighbours up to this many cells away.
APPEARANCE = len(TAPS) * WIDTH
SIMILARITY = len(TAPS) * (2 * REACH + 1) ** 2
COMPONENTS = 128  # Principal components of the appearance channels.
SIMILARITY_GAIN = 4  # Brings cosines to about the spread of the standardised channels.

Memo = dict[tuple[int, int], Tensor]  # DINOv2's output for the window with this top left pixel.


class Backbone(nn.Module):
    """Only the channel statistics belong to a model; DINOv2 is shared by all of them."""

    mean: Tensor
    std: Tensor
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(APPEARANCE))
        self.register_buffer("std", torch.ones(APPEARANCE))
        self.register_buffer("basis", torch.eye(APPEARANCE, COMPONENTS))

    @torch.no_grad()
    def forward(
        self,
        pixels: np.ndarray,
        tuned: bool = True,
        block: Block | None = None,
        memo: Memo | None = None,
    ) -> Tensor:
        """uint8 [height, width, 3] -> [rows, columns, APPEARANCE + SIMILARITY]."""
        features = self._stitch(pixels, tuned, block, memo)
        appearance, similarity = features.split([APPEARANCE, SIMILARITY], dim=-1)
        appearance.sub_(self.mean).div_(self.std)
        taps = (part.chunk(len(TAPS), dim=-1) for part in (appearance, similarity))
        for tap, target in zip(*taps, strict=True):
            target.copy_(SIMILARITY_GAIN * neighbour_similarity(tap))
        return features

    @torch.no_grad()
    def calibrate(self, images: Iterable[np.ndarray]) -> None:
        """Set the statistics that give each channel zero mean and unit variance, and the basis."""
        maps = (self._stitch(pixels, True, None, None) for pixels in images)
        cells = torch.cat([m.flatten(0, 1)[::7, :APPEARANCE].clone() for m in maps])
        self.mean, self.std = cells.mean(dim=0), cells.std(dim=0).clamp_min(1e-3)
        cells = cells.sub_(self.mean).div_(self.std).cpu()
        variances, axes = (v.flip(-1)[..., :COMPONENTS] for v in torch.linalg.eigh(cells.T @ cells))
        # Half whitened: the first components would otherwise drown the finer ones.
        spread = (variances / len(cells)).clamp_min(0.1) ** 0.25
        self.basis = (axes / (1.5 * spread)).to(self.mean.device)

    def components(self, features: Tensor) -> Tensor:
        """[..., channels] -> [..., COMPONENTS]."""
        return features[..., :APPEARANCE] @ self.basis

    def _stitch(
        self, pixels: np.ndarray, tuned: bool, block: Block | None, memo: Memo | None
    ) -> Tensor:
        """Attention costs the square of a window's cells, so windows are run independently.

        The similarity channels are left unset.
        """
        height, width = pixels.shape[:2]
        block = block or Block.whole((width, height))
        (left, top), (wide, tall) = block.extent[:2], block.window
        padded = np.pad(pixels, ((0, -height % tall), (0, -width % wide), (0, 0)), "edge")
        corners = product(range(0, height, tall), range(0, width, wide))
        windows = {(left + x, top + y): padded[y : y + tall, x : x + wide] for y, x in corners}
        encoded = {} if memo is None else memo
        # Half precision, because a row of a region's windows waits in the memo for the next.
        self._encode(windows, encoded, tuned, torch.float32 if memo is None else torch.float16)
        cells = padded.shape[0] // STRIDE, padded.shape[1] // STRIDE
        features = self.mean.new_empty(*cells, APPEARANCE + SIMILARITY)
        rows, columns = tall // STRIDE, wide // STRIDE
        for x, y in windows:
            corner = features[(y - top) // STRIDE :, (x - left) // STRIDE :]
            corner[:rows, :columns, :APPEARANCE] = encoded[x, y].view(rows, columns, -1)
        return features[: math.ceil(height / STRIDE), : math.ceil(width / STRIDE)]

    def _encode(
        self,
        windows: dict[tuple[int, int], np.ndarray],
        memo: Memo,
        tuned: bool,
        precision: torch.dtype,
    ) -> None:
        """Add the windows that the memo lacks. Equal ones, such as empty ones, are run once."""
        equal: dict[bytes, list[tuple[int, int]]] = {}
        for corner, window in windows.items():
            if corner not in memo:
                equal.setdefault(window.tobytes(), []).append(corner)
        distinct = [windows[corners[0]] for corners in equal.values()]
        encoded = encoder(self.mean.device, tuned)(distinct, precision)
        for corners, cells in zip(equal.values(), encoded, strict=True):
            memo.update(dict.fromkeys(corners, cells))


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
