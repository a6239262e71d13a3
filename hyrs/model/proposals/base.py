"""What a source of proposals is to the rest of HyRS."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyrs.model.backbones import Features

PRIOR_LOGIT = -4.6  # Scores start at 0.01.


@dataclass(frozen=True)
class Proposals:
    boxes_xyxy: Tensor
    origins_xy: Tensor  # The point that proposed each, which decides the block that it belongs to.
    class_scores: Tensor  # [proposals, classes]. A source with no opinion gives ones.
    objectness: Tensor

    def where(self, keep: Tensor) -> "Proposals":
        return Proposals(*(column[keep] for column in vars(self).values()))

    def best(self, count: int) -> "Proposals":
        """Those most like a known class first, then those most like an object."""
        merit = torch.maximum(3 * self.class_scores.amax(dim=1), self.objectness)
        return self.where(merit.argsort(descending=True, stable=True)[:count])


class ProposalSource(nn.Module, ABC):
    """Built from its own settings, the model's classes and the backbone, which it does not keep."""

    @abstractmethod
    def propose(self, features: Features, resting: Collection[int] = ()) -> Proposals:
        """The boxes of one image. In training mode, a source may draw new ones at each call.

        `resting` are the classes whose lessons were given at another scale than this.
        """

    def inherit(self, parent: "ProposalSource") -> None:
        """Start from the source that this one was grown from."""
        copy_rows(parent.state_dict(), self)


def copy_rows(learned: dict[str, Tensor], module: nn.Module) -> None:
    """Copy each tensor that the module has too. One with more rows keeps its further ones."""
    for name, tensor in module.state_dict().items():
        if (source := learned.get(name)) is not None:
            (tensor if tensor.shape == source.shape else tensor[: len(source)]).copy_(source)
