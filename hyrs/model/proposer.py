"""The dense proposer: at each cell, a box of a known class and a box of anything at all."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config import ModelConfig
from hyrs.data.imagery.tiling import STRIDE
from hyrs.model.backbone import APPEARANCE, SIMILARITY
from hyrs.model.boxes import around, nms, paired_iou, shift, sides

ANCHOR = 4 * STRIDE  # The side of the box that a cell predicts at first.
PRIOR_LOGIT = -4.6  # Scores start at 0.01.
PITCH = STRIDE // 2  # A cell answers for 2 x 2 points, so that small objects can lie side by side.
# Scores and not quotas, so that no proposal depends on the rest of a scene.
MIN_CLASS_SCORE = 0.05
MIN_OBJECTNESS = 0.16
SAME_OBJECT = 0.5  # The IoU above which the two class-agnostic towers mean the same thing.
GROUP_DISCOUNT = 0.7  # Of the larger box's objectness, where they do not.


@dataclass(frozen=True)
class Dense:
    """One tower's output for each point."""

    boxes_xyxy: Tensor  # [batch, points, 4]
    logits: Tensor  # [batch, points, classes], or [batch, points, 2]: centredness and objectness.


@dataclass(frozen=True)
class Proposals:
    boxes_xyxy: Tensor
    origins_xy: Tensor  # The centre of the cell that proposed each.
    class_scores: Tensor | None = None  # Random boxes come with no opinion.
    objectness: Tensor | None = None

    def where(self, keep: Tensor) -> "Proposals":
        scores = (None if s is None else s[keep] for s in (self.class_scores, self.objectness))
        return Proposals(self.boxes_xyxy[keep], self.origins_xy[keep], *scores)

    def best(self, count: int) -> "Proposals":
        """Those most like a known class first, then those most like an object."""
        assert self.class_scores is not None and self.objectness is not None
        merit = torch.maximum(3 * self.class_scores.amax(dim=1), self.objectness)
        return self.where(merit.argsort(descending=True, stable=True)[:count])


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
        self.box = nn.Linear(width, 4 * 4)
        self.score = nn.Linear(width, 4 * outputs)
        nn.init.zeros_(self.box.weight)
        nn.init.zeros_(self.box.bias)
        nn.init.constant_(self.score.bias, PRIOR_LOGIT)

    def forward(self, features: Tensor) -> Dense:
        """From [batch, rows, columns, channels]."""
        points = cell_points(*features.shape[1:3]).to(features.device)
        anchors = around(points, torch.full_like(points, ANCHOR))
        hidden = self.reduce(features).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        cells = F.relu(self.norm(hidden)).permute(0, 2, 3, 1)
        deltas, logits = (
            layer(cells).float().unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(1, 4)
            for layer in (self.box, self.score)
        )
        return Dense(shift(anchors, deltas * anchors.new_tensor([0.25, 0.25, 1, 1])), logits)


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
    def objects(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The class-agnostic boxes of one image, and their objectness."""
        (boxes, objectness), _ = self._anything(features)
        points = _peaks(boxes, objectness, MIN_OBJECTNESS, features.shape[0])
        return boxes[points], objectness[points]

    @torch.no_grad()
    def newest(self, features: Tensor, least: float) -> tuple[Tensor, Tensor, Tensor]:
        """The boxes, scores and classes that the latest tower finds in one image."""
        dense = self.known[-1](features[None, ..., :APPEARANCE])
        boxes, (scores, outputs) = dense.boxes_xyxy[0], dense.logits[0].sigmoid().max(dim=1)
        points = _peaks(boxes, scores, least, features.shape[0])
        points = points[nms(boxes[points], scores[points], 0.3)]
        return (
            boxes[points],
            scores[points],
            outputs.new_tensor(self.class_ids[-1])[outputs[points]],
        )

    def _anything(self, features: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Two boxes a point, each with its objectness.

        In a row of things, one tower may box a member and the other the row, and their mean would
        fit neither. There the smaller box comes first, and the larger second.
        """
        towers = self.agnostic(features[None])
        objectness = F.logsigmoid(torch.cat([t.logits[0] for t in towers], 1)).mean(1).exp()
        one, other = (tower.boxes_xyxy[0] for tower in towers)
        in_order = (sides(one).prod(dim=1) < sides(other).prod(dim=1))[:, None]
        smaller, larger = one.where(in_order, other), other.where(in_order, one)
        differ = paired_iou(one, other) <= SAME_OBJECT
        return [
            (smaller.where(differ[:, None], (one + other) / 2), objectness),
            (larger, GROUP_DISCOUNT * objectness * differ),
        ]

    @torch.no_grad()
    def propose(self, features: Tensor) -> Proposals:
        """The boxes of one image's features, [rows, columns, channels]."""
        known = [tower(features[None, ..., :APPEARANCE]) for tower in self.known]
        anything, rows = self._anything(features), features.shape[0]
        named = [(d.boxes_xyxy[0], d.logits[0].amax(dim=1).sigmoid()) for d in known]
        peaks = [_peaks(*source, MIN_CLASS_SCORE, rows) for source in named]
        peaks += [_peaks(*source, MIN_OBJECTNESS, rows) for source in anything]
        sources = [(boxes, anything[0][1]) for boxes, _ in named] + anything
        boxes, objectness = (
            torch.cat([values[cells] for values, cells in zip(column, peaks, strict=True)])
            for column in zip(*sources, strict=True)
        )
        cells = torch.cat(peaks)
        class_scores = boxes.new_zeros(len(boxes), self.classes)
        for dense, ids in zip(known, self.class_ids, strict=True):
            # A cell's scores vouch for its own box, and for another as far as the two agree.
            agreement = paired_iou(boxes, dense.boxes_xyxy[0, cells])[:, None] ** 2
            scores = agreement * dense.logits[0, cells].sigmoid()
            class_scores[:, ids] = class_scores[:, ids].maximum(scores)
        origins = cell_points(*features.shape[:2]).to(cells.device)[cells]
        return Proposals(boxes, origins, class_scores, objectness)


def cell_points(rows: int, columns: int) -> Tensor:
    """[2 * rows * 2 * columns, 2] as x, y in pixels."""
    yx = torch.cartesian_prod(torch.arange(2 * rows), torch.arange(2 * columns))
    return (yx.flip(1) + 0.5) * PITCH


def _peaks(boxes_xyxy: Tensor, scores: Tensor, least: float, rows: int) -> Tensor:
    """Boxes that score well below a neighbour are left out first, which spares NMS most work."""
    nearby = F.max_pool2d(scores.view(1, 2 * rows, -1), 3, 1, 1).flatten()
    points = ((scores > least) & (scores > 0.9 * nearby)).nonzero()[:, 0]
    return points[nms(boxes_xyxy[points], scores[points], 0.5)]
