"""The dense proposer: at each cell, a box of a known class and a box of anything at all."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.proposals import DenseConfig
from hyrs.geometry.overlap import iou
from hyrs.model.backbones import Backbone, Features
from hyrs.model.boxes import around, nms, shift, sides
from hyrs.model.proposals.base import PRIOR_LOGIT, Proposals, ProposalSource, copy_rows


@dataclass(frozen=True)
class Dense:
    """One tower's output for each point."""

    boxes_xyxy: Tensor  # [batch, points, 4]
    logits: Tensor  # [batch, points, classes], or [batch, points, 2]: centredness and objectness.


class Tower(nn.Module):
    def __init__(
        self, channels: int, width: int, outputs: int, stride: int, config: DenseConfig
    ) -> None:
        super().__init__()
        self.stride, self.config = stride, config
        self.reduce = nn.Linear(channels, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(width),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation),
            )
            for dilation in config.dilations
        )
        self.norm = nn.BatchNorm2d(width)
        self.box = nn.Linear(width, 4 * 4)
        self.score = nn.Linear(width, 4 * outputs)
        nn.init.zeros_(self.box.weight)
        nn.init.zeros_(self.box.bias)
        nn.init.constant_(self.score.bias, PRIOR_LOGIT)

    def forward(self, features: Tensor) -> Dense:
        """From [batch, rows, columns, channels]."""
        points = cell_points(features.shape[1], features.shape[2], self.stride).to(features.device)
        anchors = around(points, torch.full_like(points, self.config.anchor * self.stride))
        hidden = self.reduce(features).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        cells = F.relu(self.norm(hidden)).permute(0, 2, 3, 1)
        deltas, logits = (
            layer(cells).float().unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(1, 4)
            for layer in (self.box, self.score)
        )
        steps = anchors.new_tensor([self.config.shift_step] * 2 + [1, 1])
        return Dense(shift(anchors, deltas * steps), logits)


class DenseProposer(ProposalSource):
    """Its methods take a backbone's cells, [rows, columns, channels], or a batch of them."""

    def __init__(self, config: DenseConfig, classes: tuple[str, ...], backbone: Backbone) -> None:
        super().__init__()
        self.config, self.stride, self.classes = config, backbone.stride, len(classes)
        self.appearance = appearance = backbone.appearance_channels
        tower = partial(Tower, stride=self.stride, config=config)
        # Each lesson adds a tower and leaves the others as they are, so none forgets.
        self.known = nn.ModuleList(
            tower(appearance, config.known_width, len(names)) for names in config.towers
        )
        self.class_ids = [list(map(classes.index, names)) for names in config.towers]
        self.by_appearance = tower(appearance, config.agnostic_width, 2)
        # Blind to what a thing is, this tower cannot favour the classes that it was trained on.
        self.by_similarity = tower(backbone.channels - appearance, config.agnostic_width, 2)

    def inherit(self, parent: ProposalSource) -> None:
        """A new tower starts as the first, but for its scores."""
        first = parent.get_submodule("known.0").state_dict()
        copy_rows({n: t for n, t in first.items() if not n.startswith("score.")}, self.known[-1])
        super().inherit(parent)

    def agnostic(self, features: Tensor) -> tuple[Dense, Dense]:
        appearance, similarity = features.tensor_split([self.appearance], dim=-1)
        return self.by_appearance(appearance), self.by_similarity(similarity)

    @torch.no_grad()
    def objects(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The class-agnostic boxes of one image, and their objectness."""
        (boxes, objectness), _ = self._anything(features)
        points = self._peaks(boxes, objectness, self.config.min_objectness, features.shape[0])
        return boxes[points], objectness[points]

    @torch.no_grad()
    def newest(self, features: Tensor, least: float) -> tuple[Tensor, Tensor, Tensor]:
        """The boxes, scores and classes that the latest tower finds in one image."""
        dense = self.known[-1](features[None, ..., : self.appearance])
        boxes, (scores, outputs) = dense.boxes_xyxy[0], dense.logits[0].sigmoid().max(dim=1)
        points = self._peaks(boxes, scores, least, features.shape[0])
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
        differ = iou(one, other) <= self.config.same_object
        return [
            (smaller.where(differ[:, None], (one + other) / 2), objectness),
            (larger, self.config.group_discount * objectness * differ),
        ]

    @torch.no_grad()
    def propose(self, features: Features, resting: Collection[int] = ()) -> Proposals:
        rows, columns, _ = features.cells.shape
        known = [tower(features.cells[None, ..., : self.appearance]) for tower in self.known]
        for dense, ids in zip(known[1:], self.class_ids[1:], strict=True):
            dense.logits[..., [n for n, k in enumerate(ids) if k in resting]] = -torch.inf
        anything = self._anything(features.cells)
        named = [(d.boxes_xyxy[0], d.logits[0].amax(dim=1).sigmoid()) for d in known]
        peaks = [self._peaks(*source, self.config.min_class_score, rows) for source in named]
        peaks += [self._peaks(*source, self.config.min_objectness, rows) for source in anything]
        sources = [(boxes, anything[0][1]) for boxes, _ in named] + anything
        boxes, objectness = (
            torch.cat([values[cells] for values, cells in zip(column, peaks, strict=True)])
            for column in zip(*sources, strict=True)
        )
        cells = torch.cat(peaks)
        class_scores = boxes.new_zeros(len(boxes), self.classes)
        for dense, ids in zip(known, self.class_ids, strict=True):
            # A cell's scores vouch for its own box, and for another as far as the two agree.
            agreement = (
                iou(boxes, dense.boxes_xyxy[0, cells])[:, None] ** self.config.agreement_power
            )
            scores = agreement * dense.logits[0, cells].sigmoid()
            class_scores[:, ids] = class_scores[:, ids].maximum(scores)
        origins = cell_points(rows, columns, self.stride).to(cells.device)[cells]
        return Proposals(boxes, origins, class_scores, objectness)

    def _peaks(self, boxes_xyxy: Tensor, scores: Tensor, least: float, rows: int) -> Tensor:
        return peaks(boxes_xyxy, scores, least, rows, self.config.peak_share, self.config.nms)


def peaks(
    boxes_xyxy: Tensor, scores: Tensor, least: float, rows: int, share: float, overlap: float
) -> Tensor:
    """The points that survive NMS, less those that score under a share of their best neighbour."""
    nearby = F.max_pool2d(scores.view(1, 2 * rows, -1), 3, 1, 1).flatten()
    points = ((scores > least) & (scores > share * nearby)).nonzero()[:, 0]
    return points[nms(boxes_xyxy[points], scores[points], overlap)]


def cell_points(rows: int, columns: int, stride: int) -> Tensor:
    """[2 * rows * 2 * columns, 2] as x, y in pixels.

    A cell answers for 2 x 2 points, so that small objects can lie side by side.
    """
    yx = torch.cartesian_prod(torch.arange(2 * rows), torch.arange(2 * columns))
    return (yx.flip(1) + 0.5) * (stride / 2)
