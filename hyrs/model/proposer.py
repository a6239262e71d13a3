"""The dense proposer: at each cell, a box of a known class and a box of anything at all."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from hyrs.data.tiling import STRIDE
from hyrs.model.backbone import APPEARANCE, SIMILARITY
from hyrs.model.boxes import around, paired_iou, shift
from hyrs.model.config import ModelConfig

ANCHOR = 4 * STRIDE  # The side of the box that a cell predicts at first.
PRIOR_LOGIT = -4.6  # Scores start at 0.01.
MIN_SCORE = 0.07  # A score and not a quota, so that no proposal depends on the rest of a scene.


@dataclass(frozen=True)
class Dense:
    """One tower's output for each cell."""

    boxes_xyxy: Tensor  # [batch, cells, 4]
    logits: Tensor  # [batch, cells, classes], or [batch, cells, 2]: centredness and objectness.


@dataclass(frozen=True)
class Proposals:
    boxes_xyxy: Tensor
    origins_xy: Tensor  # The centre of the cell that proposed each.
    class_scores: Tensor | None = None  # Random boxes come with no opinion.
    objectness: Tensor | None = None

    def where(self, keep: Tensor) -> "Proposals":
        scores = (None if s is None else s[keep] for s in (self.class_scores, self.objectness))
        return Proposals(self.boxes_xyxy[keep], self.origins_xy[keep], *scores)


class Tower(nn.Module):
    def __init__(self, channels: int, width: int, outputs: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(channels, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(width),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation),
            )
            for dilation in (1, 2, 4, 1)
        )
        self.norm = nn.BatchNorm2d(width)
        self.box = nn.Linear(width, 4)
        self.score = nn.Linear(width, outputs)
        nn.init.zeros_(self.box.weight)
        nn.init.zeros_(self.box.bias)
        nn.init.constant_(self.score.bias, PRIOR_LOGIT)

    def forward(self, features: Tensor) -> Dense:
        """From [batch, rows, columns, channels]."""
        points = cell_centres(*features.shape[1:3]).to(features.device)
        anchors = around(points, torch.full_like(points, ANCHOR))
        hidden = self.reduce(features).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        cells = F.relu(self.norm(hidden)).permute(0, 2, 3, 1).flatten(1, 2)
        deltas = self.box(cells).float() * anchors.new_tensor([0.25, 0.25, 1, 1])
        return Dense(shift(anchors, deltas), self.score(cells).float())


class Proposer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        # Each lesson adds a tower and leaves the others as they are, so none forgets.
        self.known = nn.ModuleList(Tower(APPEARANCE, 96, len(names)) for names in config.towers)
        self.class_ids = [list(map(config.classes.index, names)) for names in config.towers]
        self.classes = len(config.classes)
        self.by_appearance = Tower(APPEARANCE, 64, 2)
        # Blind to what a thing is, this tower cannot favour the classes that it was trained on.
        self.by_similarity = Tower(SIMILARITY, 64, 2)

    def agnostic(self, features: Tensor) -> tuple[Dense, Dense]:
        return self.by_appearance(features[..., :APPEARANCE]), self.by_similarity(
            features[..., APPEARANCE:]
        )

    @torch.no_grad()
    def propose(self, features: Tensor) -> Proposals:
        """The boxes of one image's features, [rows, columns, channels]."""
        known = [tower(features[None, ..., :APPEARANCE]) for tower in self.known]
        first, second = self.agnostic(features[None])
        objectness = F.logsigmoid(torch.cat([first.logits[0], second.logits[0]], 1)).mean(1).exp()
        sources = [(dense.boxes_xyxy[0], dense.logits[0].amax(dim=1).sigmoid()) for dense in known]
        sources.append(((first.boxes_xyxy[0] + second.boxes_xyxy[0]) / 2, objectness))
        peaks = [_peaks(*source) for source in sources]
        boxes = torch.cat([source[0][cells] for source, cells in zip(sources, peaks, strict=True)])
        cells = torch.cat(peaks)
        class_scores = boxes.new_zeros(len(boxes), self.classes)
        for dense, ids in zip(known, self.class_ids, strict=True):
            # A cell's scores vouch for its own box, and for another as far as the two agree.
            agreement = paired_iou(boxes, dense.boxes_xyxy[0, cells])[:, None] ** 2
            scores = agreement * dense.logits[0, cells].sigmoid()
            class_scores[:, ids] = class_scores[:, ids].maximum(scores)
        origins = cell_centres(*features.shape[:2]).to(cells.device)[cells]
        return Proposals(boxes, origins, class_scores, objectness[cells])


def cell_centres(rows: int, columns: int) -> Tensor:
    """[rows * columns, 2] as x, y in pixels."""
    yx = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    return (yx.flip(1) + 0.5) * STRIDE


def _peaks(boxes_xyxy: Tensor, scores: Tensor) -> Tensor:
    cells = (scores > MIN_SCORE).nonzero()[:, 0]
    return cells[nms(boxes_xyxy[cells], scores[cells], 0.6)]
