"""What a model carries for replay: boxes as its frozen stages describe them, and no pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from hyrs.config import FULL, REPLAY
from hyrs.config.card import damaged
from hyrs.geometry.overlap import iou
from hyrs.model.network import Network, load_tensors, save_tensors
from hyrs.training.head.examples import jittered
from hyrs.training.views.cached import CachedView
from hyrs.training.views.roles import NO_CLASS, Role, among

EXEMPLARS = 50  # Boxes of each class.
OTHERS = 2000  # Boxes of no class.
PROPOSALS = 96  # The most that are described in one view.
ON_LABEL, OFF_LABEL = 0.55, 0.4  # IoU. A box between them teaches nothing.
REJECTED_IN_FORMAT_1 = -5  # It kept roles in the class column.


@dataclass(frozen=True)
class Bank:
    features: Tensor  # f, of the full head.
    appearance: Tensor
    classes: Tensor
    roles: Tensor  # KNOWN, REJECTED or BACKGROUND.

    @classmethod
    def of(cls, parts: Sequence["Bank"]) -> "Bank":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, rows: Tensor) -> "Bank":
        return Bank(*(column[rows] for column in vars(self).values()))

    def thinned(self) -> "Bank":
        """A random few of each kind."""
        order = torch.randperm(len(self.classes)).to(self.classes.device)
        classes, roles = self.classes[order], self.roles[order]
        kinds = [(roles == Role.REJECTED, OTHERS // 4), (roles == Role.BACKGROUND, OTHERS)]
        kinds += [(classes == k, EXEMPLARS) for k in classes[roles == Role.KNOWN].unique()]
        return self.where(torch.cat([order[rows][:limit] for rows, limit in kinds]))

    def save(self, folder: Path) -> None:
        save_tensors(vars(self), folder / REPLAY)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Bank":
        stored = load_tensors(folder, REPLAY)
        try:
            features, appearance = stored["features"].float(), stored["appearance"].float()
            classes = stored["classes"]
        except KeyError as error:
            raise damaged(folder, error) from error
        others = torch.where(classes == REJECTED_IN_FORMAT_1, Role.REJECTED, Role.BACKGROUND)
        roles = stored.get("roles", others.where(classes < 0, Role.KNOWN))
        columns = features, appearance, classes.clamp_min(NO_CLASS), roles
        return cls(*(column.to(device) for column in columns))


@torch.no_grad()
def vectors_of(network: Network, view: CachedView) -> Bank:
    """A view's proposals and its jittered labels, less those in an ignored area."""
    features, device = view.features(network.device), network.device
    proposals = network.proposer.propose(features)
    labels = view.where(among(view.roles, Role.KNOWN, Role.REJECTED))
    boxes = torch.cat([proposals.best(PROPOSALS).boxes_xyxy.cpu(), jittered(labels, 0.1)])
    overlap, nearest = F.pad(iou(boxes[:, None], labels.boxes_xyxy), (0, 1)).max(dim=1)
    on_label = overlap > ON_LABEL
    classes = F.pad(labels.classes, (0, 1))[nearest].where(on_label, NO_CLASS)
    roles = F.pad(labels.roles, (0, 1))[nearest].where(on_label, Role.BACKGROUND)
    keep = on_label | ((overlap < OFF_LABEL) & ~view.ignores(boxes))
    boxes, classes, roles = (column[keep].to(device) for column in (boxes, classes, roles))
    described, _ = network.head(FULL).refine(features.maps, boxes)[-1]
    return Bank(described.float(), network.appearance(features, boxes).float(), classes, roles)
