"""What a model carries for replay: boxes as its frozen stages describe them, and no pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torchvision.ops import box_iou

from hyrs.config import FULL, REPLAY, damaged
from hyrs.model.network import Network, as_maps, save_tensors
from hyrs.training.examples import jittered
from hyrs.training.features import CachedView
from hyrs.training.views import IGNORED, NO_CLASS, REJECTED

EXEMPLARS = 50  # Boxes of each class.
OTHERS = 2000  # Boxes of no class.
PROPOSALS = 96  # The most that are described in one view.
ON_LABEL, OFF_LABEL = 0.55, 0.4  # IoU. A box between them teaches nothing.


@dataclass(frozen=True)
class Bank:
    features: Tensor  # f, of the full head.
    appearance: Tensor
    classes: Tensor  # A class, REJECTED, or NO_CLASS for a box that is on no label.

    @classmethod
    def of(cls, parts: Sequence["Bank"]) -> "Bank":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, rows: Tensor) -> "Bank":
        return Bank(*(column[rows] for column in vars(self).values()))

    def thinned(self) -> "Bank":
        """A random few of each kind."""
        order, rows = torch.randperm(len(self.classes)).to(self.classes.device), []
        for kind in self.classes.unique().tolist():
            limit = {NO_CLASS: OTHERS, REJECTED: OTHERS // 4}.get(kind, EXEMPLARS)
            rows.append(order[self.classes[order] == kind][:limit])
        return self.where(torch.cat(rows))

    def save(self, folder: Path) -> None:
        save_tensors(vars(self), folder / REPLAY)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Bank":
        try:
            stored = cls(**load_file(folder / REPLAY, str(device)))
        except (OSError, SafetensorError, TypeError) as error:
            raise damaged(folder, error) from error
        return cls(stored.features.float(), stored.appearance.float(), stored.classes)


@torch.no_grad()
def describe(network: Network, view: CachedView) -> Bank:
    """A view's proposals and its jittered labels, less those in an ignored area."""
    maps = as_maps(view.features().to(network.device))
    proposals = network.propose(maps, view.size)
    view = view.where((view.classes >= 0) | (view.classes == IGNORED) | (view.classes == REJECTED))
    labels = view.where(view.classes != IGNORED)
    boxes = torch.cat([proposals.best(PROPOSALS).boxes_xyxy.cpu(), jittered(labels, 0.1)])
    overlap, nearest = F.pad(box_iou(boxes, labels.boxes_xyxy), (0, 1)).max(dim=1)
    classes = torch.where(overlap > ON_LABEL, F.pad(labels.classes, (0, 1))[nearest], NO_CLASS)
    keep = (overlap > ON_LABEL) | ((overlap < OFF_LABEL) & ~view.ignores(boxes))
    boxes = boxes[keep].to(network.device)
    features, _ = network.head(FULL).describe(maps, boxes)[-1]
    return Bank(features.float(), network.appearance(maps, boxes), classes[keep].to(network.device))
