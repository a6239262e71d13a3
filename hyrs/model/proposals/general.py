"""The general proposer: one decoder for known classes and any object, and one a lesson."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyrs.config.proposals import GeneralConfig
from hyrs.geometry.overlap import iou
from hyrs.model.backbones import Backbone, Features
from hyrs.model.boxes import nms
from hyrs.model.proposals.base import Proposals, ProposalSource
from hyrs.model.proposals.decoder import Decoder, Output
from hyrs.model.proposals.dense import Dense, cell_points, peaks


@dataclass(frozen=True)
class Found:
    classes: Dense
    groups: Dense  # Classes that hold other objects, and so need a box of their own at a point.
    objects: Dense  # Like those that people label.
    segments: Dense  # Like anything that SAM outlines.


@dataclass(frozen=True)
class Voice:
    """What one decoder says of its classes at each point of an image."""

    boxes_xyxy: Tensor
    scores: Tensor  # [points, its classes]
    ids: list[int]  # Those classes' numbers in the model.
    at_home: Tensor  # [points, 1]: 1 where the ground looks like that of its lesson, or else 0.


class Specialist(nn.Module):
    """A lesson's own copy of the decoder. The general one stays as it is, so it cannot forget."""

    def __init__(self, classes: int, backbone: Backbone, config: GeneralConfig) -> None:
        super().__init__()
        self.decoder = Decoder(backbone.channels, backbone.stride, config)
        self.output = Output(classes, backbone.stride, config)
        # Its product with a cell averages 1 in the lesson's images, and 0 in the general model's.
        self.home = nn.Buffer(torch.zeros(backbone.channels))

    def forward(self, cells: Tensor, pixels: Tensor) -> Dense:
        dense: Dense = self.output(self.decoder(cells, pixels))
        return dense


class GeneralProposer(ProposalSource):
    def __init__(self, config: GeneralConfig, classes: tuple[str, ...], backbone: Backbone) -> None:
        super().__init__()
        self.config, self.stride, self.classes = config, backbone.stride, len(classes)
        self.class_ids = [list(map(classes.index, names)) for names in config.decoders]
        self.decoder = Decoder(backbone.channels, self.stride, config)
        self.group_ids = [k for k in self.class_ids[0] if classes[k] in config.groups]
        self.single_ids = [k for k in self.class_ids[0] if k not in self.group_ids]
        self.known, self.groups, self.objects, self.segments = (
            Output(max(1, scores), self.stride, config)
            for scores in (len(self.single_ids), len(self.group_ids), 1, 1)
        )
        self.specialists = nn.ModuleList(
            Specialist(len(names), backbone, config) for names in config.decoders[1:]
        )

    @property
    def newest(self) -> Specialist:
        specialist = self.specialists[-1]
        assert isinstance(specialist, Specialist)
        return specialist

    def inherit(self, parent: ProposalSource) -> None:
        """A new specialist starts as a copy of the general decoder."""
        super().inherit(parent)
        assert isinstance(parent, GeneralProposer)
        if len(self.specialists) > len(parent.specialists):
            self.newest.decoder.load_state_dict(self.decoder.state_dict())

    def forward(self, cells: Tensor, pixels: Tensor) -> Found:
        decoded = self.decoder(cells, pixels)
        return Found(
            *(part(decoded) for part in (self.known, self.groups, self.objects, self.segments))
        )

    def inputs(self, features: Features) -> tuple[Tensor, Tensor]:
        """One image as a batch, with pixels for all of its last cells."""
        missing = [(0, -side % self.stride) for side in features.pixels.shape[:2]]
        pixels = torch.from_numpy(np.pad(features.pixels, [*missing, (0, 0)], "edge"))
        return features.cells[None], pixels[None].to(features.cells.device)

    @torch.no_grad()
    def propose(self, features: Features, resting: Collection[int] = ()) -> Proposals:
        config, (rows, columns, _) = self.config, features.cells.shape
        inputs = self.inputs(features)
        found = self(*inputs)
        voices = self._voices(found, inputs, resting)
        anything = found.objects, found.segments
        objectness = (anything[0].logits.sigmoid() * anything[1].logits.sigmoid()).sqrt().flatten()

        sources = [(v.boxes_xyxy, v.scores.amax(dim=1), config.min_class_score) for v in voices]
        sources += [(dense.boxes_xyxy[0], objectness, config.min_objectness) for dense in anything]
        chosen = [peaks(*source, rows, config.peak_share, config.nms) for source in sources]
        boxes = torch.cat([source[0][at] for source, at in zip(sources, chosen, strict=True)])
        points = torch.cat(chosen)
        # The outputs mostly agree, and then a box that was meant for a class is the one to keep.
        merit = torch.cat([source[1][at] for source, at in zip(sources, chosen, strict=True)])
        merit[: sum(map(len, chosen[: len(voices)]))] += 1
        kept = nms(boxes, merit, config.same_box)
        boxes, points = boxes[kept], points[kept]

        class_scores = boxes.new_zeros(len(boxes), self.classes)
        for voice in voices:
            # A point's scores vouch for its own box, and for another as far as the two agree.
            agreement = iou(boxes, voice.boxes_xyxy[points])[:, None] ** config.agreement_power
            vouched = agreement * voice.scores[points]
            # On a lesson's own ground its names come first: a van is not left as a vehicle.
            claim = voice.at_home[points] * vouched.amax(dim=1, keepdim=True) / config.claim
            class_scores *= (1 - claim**2).clamp_min(0)
            class_scores[:, voice.ids] = class_scores[:, voice.ids].maximum(vouched)
        origins = cell_points(rows, columns, self.stride).to(points.device)[points]
        return Proposals(boxes, origins, class_scores, objectness[points])

    def _voices(
        self, found: Found, inputs: tuple[Tensor, Tensor], resting: Collection[int]
    ) -> list[Voice]:
        """The general decoder's, then that of each specialist which has a class to find here.

        Where the ground looks like a lesson's, older decoders leave its classes to that lesson.
        Elsewhere they still find them, so that teaching a known class again forgets nothing.
        """
        nowhere, general = 0 * found.objects.logits[0], (found.classes, found.groups)
        voices = [
            Voice(dense.boxes_xyxy[0], dense.logits[0].sigmoid(), ids, nowhere)
            for dense, ids in zip(general, (self.single_ids, self.group_ids), strict=True)
            if ids
        ]
        for specialist, ids in zip(self.specialists, self.class_ids[1:], strict=True):
            at_home = self._at_home(specialist, inputs[0][0])
            for older in voices:
                older.scores[:, [n for n, k in enumerate(older.ids) if k in ids]] *= 1 - at_home
            if any(awake := [k not in resting for k in ids]):
                dense = specialist(*inputs)
                scores = dense.logits[0].sigmoid() * at_home.new_tensor(awake)
                voices.append(Voice(dense.boxes_xyxy[0], scores, ids, at_home))
        return voices

    def _at_home(self, specialist: nn.Module, cells: Tensor) -> Tensor:
        """[points, 1]: 1 or 0."""
        side = 2 * self.config.home_reach + 1
        likeness = (cells @ specialist.get_buffer("home")).float()[None, None]
        likeness = F.avg_pool2d(likeness, side, 1, side // 2, count_include_pad=False)
        return (F.interpolate(likeness, scale_factor=2) > self.config.home_cut).view(-1, 1).float()
