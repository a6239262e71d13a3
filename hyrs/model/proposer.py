"""The dense proposer: at each cell, a box of a known class and a box of anything at all."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import nms

from hyrs.model.backbone import APPEARANCE, SIMILARITY
from hyrs.model.boxes import around, paired_iou, shift
from hyrs.model.dinov2 import STRIDE

ANCHOR = 4 * STRIDE  # The side of the box that a cell predicts at first.
PRIOR_LOGIT = -4.6  # Scores start at 0.01.
CHANNEL_DROPOUT = 0.15
MIN_SCORE = 0.03
LIKELY = 0.2  # Boxes of a known class with this score are kept, however many there are.
CELLS_PER_PROPOSAL = 19  # Class-agnostic ones: about 150 on an NWPU image.
MIN_PROPOSALS = 60


@dataclass(frozen=True)
class Dense:
    """One tower's output for each cell."""

    boxes_xyxy: Tensor  # [batch, cells, 4]
    logits: Tensor  # [batch, cells, classes], or [batch, cells, 2]: centredness and objectness.


@dataclass(frozen=True)
class Proposals:
    boxes_xyxy: Tensor
    class_scores: Tensor | None = None  # Random boxes come with no opinion.
    objectness: Tensor | None = None

    def where(self, keep: Tensor) -> "Proposals":
        scores = (None if s is None else s[keep] for s in (self.class_scores, self.objectness))
        return Proposals(self.boxes_xyxy[keep], *scores)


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

    def forward(self, features: Tensor, anchors: Tensor) -> Dense:
        hidden = self.reduce(features).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        cells = F.relu(self.norm(hidden)).permute(0, 2, 3, 1).flatten(1, 2)
        deltas = self.box(cells).float() * anchors.new_tensor([0.25, 0.25, 1, 1])
        return Dense(shift(anchors, deltas), self.score(cells).float())


class Proposer(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.known = Tower(APPEARANCE, 96, classes)
        self.by_appearance = Tower(APPEARANCE, 64, 2)
        # Blind to what a thing is, this tower cannot favour the classes that it was trained on.
        self.by_similarity = Tower(SIMILARITY, 64, 2)

    def forward(self, features: Tensor) -> tuple[Dense, Dense, Dense]:
        """From features [batch, rows, columns, channels]: the known and two agnostic outputs."""
        appearance, similarity = features.split([APPEARANCE, SIMILARITY], dim=-1)
        if self.training:
            appearance = appearance * F.dropout(
                torch.ones_like(appearance[:, :1, :1]), CHANNEL_DROPOUT
            )
        points = cell_centres(*features.shape[1:3]).to(features.device)
        anchors = around(points, torch.full_like(points, ANCHOR))
        return (
            self.known(appearance, anchors),
            self.by_appearance(appearance, anchors),
            self.by_similarity(similarity, anchors),
        )

    @torch.no_grad()
    def propose(self, features: Tensor) -> Proposals:
        """The best boxes of one image."""
        known, first, second = self(features[None])
        class_scores = known.logits[0].sigmoid()
        objectness = F.logsigmoid(torch.cat([first.logits[0], second.logits[0]], 1)).mean(1).exp()
        agnostic_boxes = (first.boxes_xyxy[0] + second.boxes_xyxy[0]) / 2
        quota = max(MIN_PROPOSALS, math.ceil(len(objectness) / CELLS_PER_PROPOSAL))
        top_score = class_scores.amax(dim=1)
        of_class = _peaks(known.boxes_xyxy[0], top_score, 6 * quota)
        of_class = of_class[: max(quota // 4, int((top_score[of_class] > LIKELY).sum()))]
        of_any = _peaks(agnostic_boxes, objectness, 12 * quota)[:quota]
        cells = torch.cat([of_class, of_any])
        boxes = torch.cat([known.boxes_xyxy[0, of_class], agnostic_boxes[of_any]])
        # A cell's class scores vouch for its own box, and for another only as far as the two agree.
        agreement = paired_iou(boxes, known.boxes_xyxy[0, cells])[:, None] ** 2
        return Proposals(boxes, agreement * class_scores[cells], objectness[cells])


def cell_centres(rows: int, columns: int) -> Tensor:
    """[rows * columns, 2] as x, y in pixels."""
    yx = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    return (yx.flip(1) + 0.5) * STRIDE


def _peaks(boxes_xyxy: Tensor, scores: Tensor, candidates: int) -> Tensor:
    cells = scores.topk(min(candidates, int((scores > MIN_SCORE).sum()))).indices
    return cells[nms(boxes_xyxy[cells], scores[cells], 0.6)]
